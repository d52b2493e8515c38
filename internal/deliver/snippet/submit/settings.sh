# --- Reads the command line and Spark's settings.

# Sets launcher, and SPARK_HOME where it can be told.
find_spark() {
  if [[ $SPARK_HOME ]]; then
    launcher=$SPARK_HOME/bin/$1
    [[ -x $launcher ]] || fail "SPARK_HOME is $SPARK_HOME, which has no bin/$1" "set it to Spark's folder, or unset it"
    return
  fi
  launcher=$(command -v "$1") || fail "$1 is not on PATH" "install Spark, or set SPARK_HOME to its folder"
  resolve "$launcher"
  if [[ -d ${REPLY%/*/*}/jars ]]; then
    export SPARK_HOME=${REPLY%/*/*}
  elif [[ -x ${REPLY%/*}/find_spark_home.py ]]; then
    # pip's launcher would put this question to the driver's Python, which has no pyspark.
    SPARK_HOME=$("${REPLY%/*}/find_spark_home.py")
    export SPARK_HOME
  fi
}

# Splits the command line into options, the application and its arguments, and settings (key=value).
read_arguments() {
  local flag value
  while [[ $1 == -* ]]; do
    case $1 in
      --help | -h | --version | --kill | --kill=* | --status | --status=*) exec "$launcher" "${options[@]}" "$@" ;;
      --verbose | -v | --supervise | --load-spark-defaults)
        [[ $1 != --load-spark-defaults ]] || load_defaults=yes
        options+=("$1") && shift && continue
        ;;
      --*=*) flag=${1%%=*} value=${1#*=} && shift ;;
      *)
        [[ $# -gt 1 ]] || fail "$1 needs a value"
        flag=$1 value=$2 && shift 2
        ;;
    esac
    options+=("$flag" "$value")
    case $flag in
      --master | --remote | --archives | --files | --jars) flags+=("spark.${flag#--}=$value") ;;
      --deploy-mode) flags+=("spark.submit.deployMode=$value") ;;
      --py-files) flags+=("spark.submit.pyFiles=$value") ;;
      --name) flags+=("spark.app.name=$value") ;;
      --driver-class-path) flags+=("spark.driver.extraClassPath=$value") ;;
      --conf | -c) confs+=("$value") ;;
      --properties-file) properties=$value ;;
      --extra-properties-file) extra_properties+=("$value") ;;
    esac
  done
  application=("$@")
}

# read_properties FILE: adds a Java properties file to settings.
read_properties() {
  local line text='' pair='^([^=:[:space:]]+)[[:space:]]*[=:]?[[:space:]]*(.*[^[:space:]])?' value
  while IFS=$' \t' read -r line || [[ $line ]]; do
    line=${line%$'\r'}
    [[ $text || $line != [\#!]* ]] || continue
    text+=${line%\\}
    [[ $line != *\\ ]] || continue
    if [[ $text =~ $pair ]]; then
      value=${BASH_REMATCH[2]}
      # shellcheck disable=SC2162 # without -r, read takes out the backslashes that escape
      [[ $value != *\\* ]] || IFS= read value <<<"$value"
      settings+=("${BASH_REMATCH[1]}=$value")
    fi
    text=
  done <"$1"
}

# Fills settings in Spark's order of precedence, weakest first, and sets master and deploy_mode.
read_settings() {
  # A distribution's wrapper hides Spark's folder; all of them keep the configuration in /etc/spark/conf.
  local conf_dir=${SPARK_CONF_DIR:-${SPARK_HOME:-/etc/spark}/conf} file
  if [[ -f $conf_dir/spark-defaults.conf && (-z $properties || $load_defaults) ]]; then
    read_properties "$conf_dir/spark-defaults.conf"
  fi
  for file in "${extra_properties[@]}" ${properties:+"$properties"}; do
    [[ -f $file ]] || fail "the properties file $file does not exist"
    read_properties "$file"
  done
  settings+=("${job_settings[@]}" "${confs[@]}" "${flags[@]}")
  if setting spark.remote || [[ $SPARK_REMOTE ]]; then
    fail "Spark Connect takes no files from a command line" "add them from the job, as snippets/connect.py does"
  fi
  if [[ -f $conf_dir/spark-env.sh && -z $SPARK_ENV_LOADED ]] && grep -Eq '^[^#]*(\bMASTER|DEPLOY_MODE)=' "$conf_dir/spark-env.sh"; then
    # shellcheck disable=SC1091 # the site's own file
    REPLY=$(set +e && . "$conf_dir/spark-env.sh" >/dev/null; echo "$DEPLOY_MODE $MASTER")
    local DEPLOY_MODE=${REPLY%% *} MASTER=${REPLY#* }
  fi
  setting spark.submit.deployMode || REPLY=${DEPLOY_MODE:-client}
  deploy_mode=$REPLY
  setting spark.master || REPLY=$MASTER
  master=$REPLY
  [[ -z $master ]] || return 0
  [[ $SPARK_HOME || -d $conf_dir ]] || fail "cannot tell which master $launcher would use" "pass --master, or set SPARK_HOME"
  master='local[*]'
  echo "submit.sh: no master is set, so the job runs on this machine. If its code names a master, pass that as --master too." >&2
}

# setting KEY: the value that Spark will use. Fails when there is none.
setting() {
  local pair
  REPLY=
  for pair in "${settings[@]}"; do
    [[ $pair != "$1="* ]] || REPLY=${pair#*=}
  done
  [[ $REPLY ]]
}
