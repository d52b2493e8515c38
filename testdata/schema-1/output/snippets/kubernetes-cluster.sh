# Paths are relative to the output folder.
bash ./submit.sh --master k8s://https://KUBERNETES-API:443 --deploy-mode cluster \
  --conf spark.kubernetes.container.image=REGISTRY/IMAGE \
  --conf spark.kubernetes.file.upload.path=s3a://BUCKET/uploads \
  ./job-54daf848a8f7.py
