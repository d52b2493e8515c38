# Publish to a store that the cluster can read first: the release's snippets hold the real URLs.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: "billing"
spec:
  type: Python
  mode: cluster
  sparkVersion: "4.1.2"
  image: "REGISTRY/IMAGE"
  mainApplicationFile: "s3a://BUCKET/job-54daf848a8f7.py"
  deps:
    archives:
      - "s3a://BUCKET/billing-amd64-883f0799d5f6.tar.gz#environment"
    pyFiles:
      - "s3a://BUCKET/billing-code-631c2669127c.zip"
  sparkConf:
    spark.pyspark.python: "./environment/bin/python"
    spark.pyspark.driver.python: "./environment/bin/python"
  driver:
    serviceAccount: spark-operator-spark
  executor:
    instances: 2
