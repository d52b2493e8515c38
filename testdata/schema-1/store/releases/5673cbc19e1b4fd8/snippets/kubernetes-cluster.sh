spark-submit --master k8s://https://KUBERNETES-API:443 --deploy-mode cluster \
  --archives 'file:///srv/releases/files/billing-amd64-883f0799d5f6.tar.gz#environment' \
  --py-files file:///srv/releases/files/billing-code-631c2669127c.zip \
  --conf spark.kubernetes.container.image=REGISTRY/IMAGE \
  --conf spark.pyspark.driver.python=./environment/bin/python \
  --conf spark.pyspark.python=./environment/bin/python \
  file:///srv/releases/files/job-54daf848a8f7.py
