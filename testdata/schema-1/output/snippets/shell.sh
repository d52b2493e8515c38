# Paths are relative to the output folder.
bash ./submit.sh --shell --master 'local[*]'
