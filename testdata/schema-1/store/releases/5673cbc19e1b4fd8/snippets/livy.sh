# Publish to a store that the cluster can read first: the release's snippets hold the real URLs.
# Livy must start its drivers on the cluster: livy.spark.deploy-mode = cluster.
curl --fail "${LIVY_URL:?}/batches" --header 'Content-Type: application/json' --header 'X-Requested-By: sparkpack' \
  --data '{
  "conf": {
    "spark.archives": "s3a://BUCKET/billing-amd64-883f0799d5f6.tar.gz#environment",
    "spark.pyspark.driver.python": "./environment/bin/python",
    "spark.pyspark.python": "./environment/bin/python"
  },
  "file": "s3a://BUCKET/job-54daf848a8f7.py",
  "pyFiles": [
    "s3a://BUCKET/billing-code-631c2669127c.zip"
  ]
}'
