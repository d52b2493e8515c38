"""Has Spark load what a smoke test will need, so that it can be cached. It sees none of the job's files."""

from __future__ import annotations

import contextlib
import glob
import os
import threading
import zipfile
import zipimport

from sparkpack_compile import remember_compiled

UNUSED = {"tests", "testing", "connect", "ml", "mllib", "pipelines"}


def compile_pyspark() -> None:
    """Compiles without importing, since much of pyspark needs packages that the image lacks."""
    for library in glob.glob(os.path.join(glob.escape(os.environ["SPARK_HOME"]), "python", "lib", "*.zip")):
        with zipfile.ZipFile(library) as contents:
            names = contents.namelist()
        for name in names:
            if name.endswith(".py") and UNUSED.isdisjoint(name.split("/")):
                with contextlib.suppress(SyntaxError, ImportError):
                    folder, module = os.path.split(name[:-3])
                    zipimport.zipimporter(os.path.join(library, folder)).get_code(module)


def use_spark() -> None:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession
    from pyspark.sql.functions import udf

    context = SparkContext.getOrCreate()
    context.addPyFile(__file__)
    context.parallelize([0], 1).mapPartitions(lambda rows: rows).collect()
    frame = SparkSession(context).sql("select * from values ('a', 1.5d), (null, 6d) as rows(word, v)")
    query = frame.select("word", udf(lambda value: value * 2, "double")("v").alias("v"))
    query.collect()
    with contextlib.suppress(Exception):  # Arrow's classes, by a private method, since there may be no pyarrow
        query._jdf.toArrowBatchRdd().count()


if __name__ == "__main__":
    remember_compiled()
    compiling = threading.Thread(target=compile_pyspark)
    compiling.start()
    use_spark()
    compiling.join()
