bash ./submit.sh --master k8s://https://KUBERNETES-API:443 --deploy-mode client \
  --conf spark.kubernetes.container.image=REGISTRY/IMAGE \
  file:///srv/releases/files/job-54daf848a8f7.py
