"""Has Spark's waiting JVM load its classes while the archive unpacks: sparkpack_warm.py DONE_FILE [sql].

The image's own Python runs this, with py4j alone. It proves nothing, and leaves no context behind.
"""

import os
import sys

from py4j.clientserver import ClientServer, JavaParameters, PythonParameters


def main(done: str, sql: str = "") -> None:
    java = JavaParameters(port=int(os.environ["PYSPARK_GATEWAY_PORT"]), auth_token=os.environ["PYSPARK_GATEWAY_SECRET"])
    spark = ClientServer(java, PythonParameters(port=0, eager_load=False)).jvm.org.apache.spark
    if os.path.exists(done):
        return
    context = spark.SparkContext()
    try:
        if sql:
            session = spark.sql.SparkSession.builder().getOrCreate()
            session.range(2).selectExpr("id * 2").collectAsList()
            spark.sql.SparkSession.clearDefaultSession()
            spark.sql.SparkSession.clearActiveSession()
    finally:
        context.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
