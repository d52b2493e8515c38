# Paths are relative to the output folder.
bash ./submit.sh --master 'local[*]' ./job-54daf848a8f7.py
