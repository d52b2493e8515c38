#!/usr/bin/env bash
# spark-submit, with this build's environment, code and jars added to whatever you pass.
#
#   submit.sh [spark-submit options] app.py [arguments]
#   submit.sh --shell [pyspark options]    the pyspark shell
#   submit.sh --python [arguments]         the driver's Python, with this machine's pyspark
#   submit.sh --print-python               unpack the driver's Python and print its path
#
# SPARK_HOME                 Spark's folder; otherwise spark-submit is looked up on PATH
# SPARKPACK_UNPACK_DIR       where a driver on this machine keeps the unpacked environment
# SPARKPACK_DRIVER_PYTHON    your own Python for the driver, where the shipped one cannot run
#
# It runs on bash 3.2. Functions answer in REPLY, because a subshell would swallow their exits.
set -eo pipefail +uC # the caller may have passed -u or -C

# --- this build
transport=       # archive, pex, py-files or image
carrier_option=  # the option that carries the environment, such as --archives
carrier_setting= # the same as a setting, such as spark.archives
unpacked_as=     # the folder that Spark unpacks it into
compression=     # zstd, if the archive's Python unpacks the rest
worker_python=   # as an executor starts it
image=           # for Kubernetes
platform=        # such as linux/amd64
python_minor=    # such as 3.12
spark_minor=     # such as 4.1
image_lacks_connector=
connector=()     # the starts of the names of the jars that can read the release's store
store_client=()  # the command that copies from that store without them
job_settings=()  # key=value, which the job needs
variables=()     # NAME=value, for wherever the Python starts
environment=()   # name, URL, sha256
py_files=()      # the same for each file in turn
jars=()
apps=()
# --- end of this build

fail() {
  printf 'submit.sh: %s\n' "$1" >&2
  [[ -z $2 ]] || printf '  fix: %s\n' "$2" >&2
  exit 1
}

# resolve PATH: the file itself, past every symbolic link.
resolve() {
  local path=$1 target
  [[ $path == /* ]] || path=$PWD/$path
  while [[ -L $path ]]; do
    target=$(readlink "$path")
    if [[ $target == /* ]]; then path=$target; else path=${path%/*}/$target; fi
  done
  REPLY=$(cd -P "${path%/*}/" && pwd)/${path##*/}
}

. settings.sh

. files.sh

. driver.sh

. options.sh

. pod.sh

submit() {
  find_spark "$1"
  shift
  read_arguments "$@"
  read_settings
  [[ $master != local && $master != local\[* ]] || in_process=yes
  for REPLY in "${confs[@]}"; do
    case $transport:$REPLY in
      py-files:spark.pyspark.python=*) worker_python=${REPLY#*=} ;;
      *:spark.pyspark.python=* | *:spark.pyspark.driver.python=*) echo "submit.sh: ignoring $REPLY: this build chooses the Python." >&2 ;;
    esac
  done
  [[ $deploy_mode == cluster ]] || find_driver_python
  # Local workers start in the launch folder, where Spark unpacks nothing: they share the driver's copy.
  if [[ $in_process && $driver_python ]]; then worker_python=$driver_python; else add_environment; fi
  [[ $deploy_mode == cluster ]] || share_python_with_driver
  add_files --py-files spark.submit.pyFiles "${py_files[@]}"
  add_files --jars spark.jars "${jars[@]}"
  address_application
  [[ $master != k8s:* ]] || choose_image
  [[ $deploy_mode == cluster ]] || export PYSPARK_PYTHON=$worker_python PYSPARK_DRIVER_PYTHON=$driver_python
  add_job_settings
  pythons=(--conf "spark.pyspark.python=$worker_python" --conf "spark.pyspark.driver.python=${driver_python:-$worker_python}")
  if needs_copy_to_pod; then submit_through_pod; fi
  exec "$launcher" "${options[@]}" "${added[@]}" "${pythons[@]}" "${application[@]}"
}

# The shipped Python has no pyspark, and only spark-submit adds this machine's by itself.
add_pyspark_to_path() {
  local zip
  if [[ $SPARK_HOME ]] || command -v spark-submit >/dev/null; then find_spark spark-submit; fi
  for zip in "${SPARK_HOME:-/usr/lib/spark}"/python/lib/*.zip; do
    [[ ! -f $zip ]] || export PYTHONPATH=$zip${PYTHONPATH:+:$PYTHONPATH}
  done
}

plain=/0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-
lists=(--archives=spark.archives --files=spark.files --py-files=spark.submit.pyFiles --jars=spark.jars)
in_pod=/tmp/sparkpack
kubectl_fix="kubectl's user must be allowed to get pods and pods/log, and to create pods/exec, in the job's namespace"
options=() flags=() confs=() settings=() extra_properties=() added=()
launcher='' properties='' load_defaults='' in_process='' master='' driver_python=''
unset PYSPARK_PYTHON PYSPARK_DRIVER_PYTHON PYSPARK_DRIVER_PYTHON_OPTS PYTHONHOME
resolve "${BASH_SOURCE[0]}"
here=${REPLY%/*}

case $1 in
  "") sed -n '2,11s/^# \{0,1\}//p' "${BASH_SOURCE[0]}" >&2 && exit 2 ;;
  --print-python)
    find_driver_python
    printf '%s\n' "$driver_python"
    ;;
  --python)
    find_driver_python
    add_pyspark_to_path
    # That Python may give itself another home, where a submit.sh that it starts would unpack again.
    copies_folder
    export SPARKPACK_UNPACK_DIR=$REPLY
    exec "$driver_python" "${@:2}"
    ;;
  --shell)
    add_pyspark_to_path
    submit pyspark "${@:2}"
    ;;
  *) submit spark-submit "$@" ;;
esac
