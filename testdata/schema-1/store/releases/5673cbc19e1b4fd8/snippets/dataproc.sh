# Publish to Google Cloud Storage first: the release's snippets hold the real URLs.
gcloud dataproc jobs submit pyspark gs://BUCKET/job-54daf848a8f7.py \
  --cluster="${CLUSTER:?}" --region="${REGION:?}" \
  '--archives=gs://BUCKET/billing-amd64-883f0799d5f6.tar.gz#environment' \
  --py-files=gs://BUCKET/billing-code-631c2669127c.zip \
  --properties=spark.submit.deployMode=cluster,spark.pyspark.driver.python=./environment/bin/python,spark.pyspark.python=./environment/bin/python
