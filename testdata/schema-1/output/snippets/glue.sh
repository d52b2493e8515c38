# Publish to S3 first: the release's snippets hold the real URLs.
# Nothing of Glue's own Python is inherited: boto3 and AWSGlueDataplanePython must be among the dependencies.
aws glue start-job-run --job-name "${JOB_NAME:?}" --arguments '{
  "--extra-py-files": "s3://BUCKET/billing-code-631c2669127c.zip",
  "--python-virtual-env": "s3://BUCKET/billing-amd64-883f0799d5f6.tar.gz",
  "--scriptLocation": "s3://BUCKET/job-54daf848a8f7.py"
}'
