# Paths are relative to the output folder.
bash ./submit.sh --master spark://SPARK-MASTER:7077 ./job-54daf848a8f7.py
