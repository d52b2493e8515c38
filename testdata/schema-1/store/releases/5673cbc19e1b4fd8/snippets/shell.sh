bash ./submit.sh --shell --master 'local[*]'
