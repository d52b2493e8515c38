bash ./submit.sh --master yarn --deploy-mode client file:///srv/releases/files/job-54daf848a8f7.py
