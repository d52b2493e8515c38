# shellcheck shell=bash
# Added by sparkpack. For trying the environment in bash: source bin/activate. Spark jobs do not need it.

_sparkpack_prefix=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
export PATH="$_sparkpack_prefix/bin:$PATH"

# The environment's files name its folder and its CA certificates by these descriptors.
exec 97<"$_sparkpack_prefix"
if [ -e "$_sparkpack_prefix/ssl/cacert.pem" ]; then
  exec 98<"$_sparkpack_prefix/ssl/cacert.pem"
fi

if [ -d "$_sparkpack_prefix/conda-meta" ]; then
  export CONDA_PREFIX="$_sparkpack_prefix"
else
  export VIRTUAL_ENV="$_sparkpack_prefix"
fi
for _sparkpack_script in "$_sparkpack_prefix"/etc/conda/activate.d/*.sh; do
  if [ -e "$_sparkpack_script" ]; then
    # shellcheck source=/dev/null
    . "$_sparkpack_script"
  fi
done
unset _sparkpack_prefix _sparkpack_script
hash -r
