# Publish to S3 first: the release's snippets hold the real URLs.
aws emr-serverless start-job-run --application-id "${APPLICATION_ID:?}" \
  --execution-role-arn "${EXECUTION_ROLE_ARN:?}" --name billing \
  --job-driver '{
  "sparkSubmit": {
    "entryPoint": "s3://BUCKET/job-54daf848a8f7.py",
    "sparkSubmitParameters": "--conf spark.emr-serverless.driverEnv.PYSPARK_DRIVER_PYTHON=./environment/bin/python --conf spark.emr-serverless.driverEnv.PYSPARK_PYTHON=./environment/bin/python --conf spark.executorEnv.PYSPARK_PYTHON=./environment/bin/python --conf spark.archives=s3://BUCKET/billing-amd64-883f0799d5f6.tar.gz#environment --conf spark.submit.pyFiles=s3://BUCKET/billing-code-631c2669127c.zip"
  }
}'
