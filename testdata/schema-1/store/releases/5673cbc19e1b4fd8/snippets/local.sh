bash ./submit.sh --master 'local[*]' file:///srv/releases/files/job-54daf848a8f7.py
