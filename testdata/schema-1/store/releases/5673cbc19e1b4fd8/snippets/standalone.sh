bash ./submit.sh --master spark://SPARK-MASTER:7077 file:///srv/releases/files/job-54daf848a8f7.py
