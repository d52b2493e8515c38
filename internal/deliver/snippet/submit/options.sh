# --- Adds the build to spark-submit's options.

# add FLAG KEY ITEM: appends to the user's own list, which a repeated flag would replace.
add() {
  setting "$2" || true
  settings+=("$2=${REPLY:+$REPLY,}$3")
  added+=("$1" "${REPLY:+$REPLY,}$3")
}

# add_files FLAG KEY NAME URL SHA256...
add_files() {
  local flag=$1 key=$2 list=
  shift 2
  while [[ $# -gt 0 ]]; do
    address "$1" "$2" "$3"
    list+=,$REPLY
    shift 3
  done
  [[ -z $list ]] || add "$flag" "$key" "${list#,}"
}

default_conf() { setting "$1" || added+=(--conf "$1=$2"); }

# The job's settings come before the site's defaults, and after those of the command line.
add_job_settings() {
  local pair given
  for pair in "${job_settings[@]}"; do
    for given in "${confs[@]}"; do
      [[ $given != "${pair%%=*}="* ]] || continue 2
    done
    added+=(--conf "$pair")
  done
}

# A Kubernetes driver gets --files without the exec bit, but archives keep theirs: start the PEX from one.
add_pex_launcher() {
  local folder
  [[ $spark_minor != 3.3 ]] || fail "a Kubernetes driver of Spark 3.3 does not get the PEX in its work folder" "build with format uv, venv or conda, or use --deploy-mode client"
  temporary_folder
  folder=$(mktemp -d "$REPLY/launcher.XXXXXX")
  printf '#!/bin/sh\nchmod +x %s\nexec %s "$@"\n' "$worker_python" "$worker_python" >"$folder/python"
  chmod 755 "$folder/python"
  tar -czf "$folder/launcher.tar.gz" -C "$folder" python
  add --archives spark.archives "file://$folder/launcher.tar.gz#sparkpack-launcher"
  driver_python=./sparkpack-launcher/python
}

add_environment() {
  local pair
  [[ $carrier_option ]] || return 0
  if [[ $unpacked_as ]] && setting "$carrier_setting" && [[ $REPLY, == *"#$unpacked_as,"* ]]; then
    fail "your own archives include one named #$unpacked_as, which is the shipped one's name" "remove or rename it"
  fi
  if [[ $compression ]] && setting spark.python.use.daemon && [[ $REPLY == [Ff]* ]]; then
    fail "with spark.python.use.daemon=false, a worker may not live to unpack a zstd archive" "remove that setting, or build with gzip"
  fi
  address "${environment[@]}"
  [[ $unpacked_as ]] || worker_python=./${REPLY##*/}
  add "$carrier_option" "$carrier_setting" "$REPLY${unpacked_as:+#$unpacked_as}"
  for pair in "${variables[@]}"; do
    default_conf "spark.executorEnv.${pair%%=*}" "${pair#*=}"
    case $master:$deploy_mode in
      yarn:cluster) default_conf "spark.yarn.appMasterEnv.${pair%%=*}" "${pair#*=}" ;;
      k8s:*:cluster) default_conf "spark.kubernetes.driverEnv.${pair%%=*}" "${pair#*=}" ;;
    esac
  done
  [[ $transport:$master:$deploy_mode != pex:k8s:*:cluster ]] || add_pex_launcher
}

# Spark 4 also starts the workers' Python on the driver, to plan data sources, table functions and stateful
# streams. So the workers get a relative name that is a script both in their folders and in this one.
share_python_with_driver() {
  local name folder
  [[ $spark_minor != 3.* && ! $(command -v "$worker_python") -ef $driver_python ]] || return 0
  if ! name=$(mktemp .sparkpack-python.XXXXXX 2>/dev/null); then
    echo "submit.sh: cannot write to $PWD, so Python data sources and table functions with analyze() will fail. Submit from a writable folder to use them." >&2
    return
  fi
  temporary_folder
  folder=$(mktemp -d "$REPLY/launcher.XXXXXX")
  # The launcher takes over this process, so another one tidies up after it.
  (trap '' HUP && while kill -0 $$; do sleep 1; done; rm -rf "$name" "$folder") </dev/null >/dev/null 2>&1 &
  printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$worker_python" >"$folder/$name"
  printf '#!/usr/bin/env bash\nPEX_ROOT=%q exec %q "$@"\n' "$PEX_ROOT" "$driver_python" >"$name"
  chmod 755 "$name" "$folder/$name"
  add --files spark.files "file://$folder/$name"
  worker_python=./$name
}

choose_image() {
  if [[ $image ]]; then
    default_conf spark.kubernetes.container.image "$image"
  elif ! setting spark.kubernetes.container.image && ! setting spark.kubernetes.executor.container.image; then
    [[ $transport != image ]] || fail "the built image is in no registry yet" "run: sparkpack publish --to oci://REGISTRY/NAME, and pass the image as spark.kubernetes.container.image"
  fi
}

# A shipped script is named as the other shipped files are.
address_application() {
  set -- "${apps[@]}"
  while [[ $# -gt 0 ]]; do
    if [[ $2 && (${application[0]} == "$2" || ${application[0]} -ef $here/$1) ]]; then
      address "$1" "$2" "$3"
      application[0]=$REPLY
      return
    fi
    shift 3
  done
}
