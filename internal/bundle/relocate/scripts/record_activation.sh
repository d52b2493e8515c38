# shellcheck shell=bash
# Runs the activation scripts of $CONDA_PREFIX, and prints the variables that they leave, NUL-separated.

exec 3>&1 >&2 </dev/null
trap 'command -p env -0 >&3; exit' EXIT
export PATH="$CONDA_PREFIX/bin:$PATH"

# Some scripts, such as libarrow's, also write into the prefix. Only their variables are wanted.
for _program in chmod cp install ln mkdir mv rm rmdir touch; do
  eval "$_program() { :; }"
done

for _script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
  # shellcheck source=/dev/null
  . "$_script"
done
true
