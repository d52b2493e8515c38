# Publish to S3 first: the release's snippets hold the real URLs.
aws emr-containers start-job-run --virtual-cluster-id "${VIRTUAL_CLUSTER_ID:?}" \
  --execution-role-arn "${EXECUTION_ROLE_ARN:?}" --release-label "${RELEASE_LABEL:?}" --name billing \
  --job-driver '{
  "sparkSubmitJobDriver": {
    "entryPoint": "s3://BUCKET/job-54daf848a8f7.py",
    "sparkSubmitParameters": "--archives s3://BUCKET/billing-amd64-883f0799d5f6.tar.gz#environment --py-files s3://BUCKET/billing-code-631c2669127c.zip --conf spark.pyspark.driver.python=./environment/bin/python --conf spark.pyspark.python=./environment/bin/python"
  }
}'
