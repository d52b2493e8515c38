# Publish to a store that the cluster can read first: the release's snippets hold the real URLs.
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

task = SparkSubmitOperator(
    task_id="billing",
    conn_id="spark_default",
    deploy_mode="cluster",
    application="s3a://BUCKET/job-54daf848a8f7.py",
    archives="s3a://BUCKET/billing-amd64-883f0799d5f6.tar.gz#environment",
    py_files="s3a://BUCKET/billing-code-631c2669127c.zip",
    conf={
        "spark.pyspark.driver.python": "./environment/bin/python",
        "spark.pyspark.python": "./environment/bin/python",
    },
)
