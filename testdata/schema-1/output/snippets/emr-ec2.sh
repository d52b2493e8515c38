# Publish to S3 first: the release's snippets hold the real URLs.
aws emr add-steps --cluster-id "${CLUSTER_ID:?}" --steps '[
  {
    "ActionOnFailure": "CONTINUE",
    "Args": [
      "spark-submit",
      "--deploy-mode",
      "cluster",
      "--archives",
      "s3://BUCKET/billing-amd64-883f0799d5f6.tar.gz#environment",
      "--py-files",
      "s3://BUCKET/billing-code-631c2669127c.zip",
      "--conf",
      "spark.pyspark.driver.python=./environment/bin/python",
      "--conf",
      "spark.pyspark.python=./environment/bin/python",
      "s3://BUCKET/job-54daf848a8f7.py"
    ],
    "Jar": "command-runner.jar",
    "Name": "billing",
    "Type": "CUSTOM_JAR"
  }
]'
