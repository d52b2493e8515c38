# --- Copies files to a driver's pod, on Kubernetes with no store.

is_local() { [[ $1 == file:* || $1 && ! $1 =~ ^[a-z][a-z0-9+.-]*: ]]; }

# Succeeds when a driver on Kubernetes needs files of this machine, and Spark has no store to upload them to.
needs_copy_to_pod() {
  local key item items
  [[ $master == k8s:* && $deploy_mode == cluster ]] || return 1
  [[ -z $SPARKPACK_POD_FOLDER ]] || return 0
  ! setting spark.kubernetes.file.upload.path || return 1
  ! is_local "${application[0]}" || return 0
  for key in "${lists[@]}"; do
    setting "${key#*=}" || continue
    IFS=, read -r -a items <<<"$REPLY"
    for item in "${items[@]}"; do
      ! is_local "$item" || return 0
    done
  done
  return 1
}

# stage ITEM: links a file of this machine into the folder that is copied to the pod, and gives the item as the pod names it.
stage() {
  local path=${1%%#*} folder name
  REPLY=$1
  is_local "$1" || return 0
  if [[ $path == file:* ]]; then unescape "${path#file:}" && path=$REPLY; fi
  [[ -f $path ]] || fail "$path is not a file, so it cannot be copied to the driver's pod" \
    "name each file, or set spark.kubernetes.file.upload.path"
  folder=$(mktemp -d "$partial/XXXXXX") name=${path##*/}
  resolve "$path"
  ln -s "$REPLY" "$folder/$name"
  name=${name//[%]/%25}
  REPLY=file://$in_pod/${folder##*/}/${name// /%20}
  [[ $1 != *#* ]] || REPLY+=#${1#*#}
}

# pod_field PATH: a field of the driver's pod.
pod_field() {
  REPLY=$("${kubectl[@]}" get pod "$pod" --output "jsonpath=$1") || fail "kubectl cannot see the driver's pod, $pod" "$kubectl_fix"
}

delete_pod() { "${kubectl[@]}" delete pod "$pod" --wait=false >&2; }

wait_for_pod() {
  local seconds=0
  while pod_field '{.status.phase} {..waiting.reason}' && [[ $REPLY != Running* ]]; do
    case $REPLY in
      Failed* | Succeeded* | *BackOff* | *InvalidImageName* | *ErrImageNeverPull* | *CreateContainer*)
        "${kubectl[@]}" describe pod "$pod" >&2 && "${kubectl[@]}" logs "$pod" --all-containers >&2 || true
        fail "the driver's pod did not start: $REPLY" "its events and its log are above"
        ;;
    esac
    ((++seconds % 30)) || echo "submit.sh: waiting for the pod $pod: $REPLY" >&2
    sleep 1
  done
}

# Cluster mode with no store: Spark makes the driver's pod, where a shell waits in the place of Python. The files are
# copied in, and that shell then submits the job as the image's entrypoint would have. Executors get them from the driver.
# `sparkpack verify` adds a folder, SPARKPACK_POD_FOLDER, and shell text to run first, SPARKPACK_POD_PROLOGUE.
submit_through_pod() {
  local key item items list driver=() emptied=() server=${master#k8s://} container
  command -v kubectl >/dev/null || fail "a driver on Kubernetes cannot read this machine's files, and there is no kubectl to copy them" \
    "install kubectl; or publish the build and use its snippet; or set spark.kubernetes.file.upload.path to a store that the image can read"
  [[ $server == *://* ]] || server=https://$server
  setting spark.kubernetes.namespace || REPLY=default
  kubectl=(kubectl --server "$server" --namespace "$REPLY")
  if setting spark.kubernetes.context; then kubectl+=(--context "$REPLY"); fi
  setting spark.kubernetes.driver.pod.name || REPLY=sparkpack-$(date +%s)-$RANDOM-driver
  pod=$REPLY

  temporary_folder
  begin_partial "$REPLY"
  for key in "${lists[@]}"; do
    setting "${key#*=}" || continue
    list=
    IFS=, read -r -a items <<<"$REPLY"
    for item in "${items[@]}"; do
      stage "$item"
      list+=,$REPLY
    done
    driver+=("${key%%=*}" "${list#,}") emptied+=("${key%%=*}" "")
  done
  default_conf spark.app.name "${application[0]##*/}"
  stage "${application[0]}"
  driver+=("${pythons[@]}" "$REPLY" "${application[@]:1}")
  [[ -z $SPARKPACK_POD_FOLDER ]] || ln -s "$SPARKPACK_POD_FOLDER" "$partial/folder"

  # Spark runs PYTHON SCRIPT ARGUMENTS. With env as the Python, a script whose name holds "=" is only a variable.
  "$launcher" "${options[@]}" "${added[@]}" "${emptied[@]}" --conf "spark.kubernetes.driver.pod.name=$pod" \
    --conf spark.kubernetes.submission.waitAppCompletion=false --conf spark.pyspark.driver.python=env local:///sparkpack=wait.py \
    bash -c "for _ in {1..3600}; do [[ -e $in_pod/start.sh ]] && exec bash $in_pod/start.sh; sleep 1; done; exit 1"
  trap 'delete_pod; end_partial' EXIT
  wait_for_pod
  pod_field '{.spec.containers[-1:].name}' # Spark puts its own after any sidecars
  container=$REPLY
  echo "submit.sh: copying the files to the pod $pod" >&2
  {
    tar -chf - -C "$partial" . | "${kubectl[@]}" exec --stdin "$pod" --container "$container" -- \
      bash -ec "mkdir -p $in_pod && tar -xof - -C $in_pod && chmod -R a+rwX $in_pod" &&
      pod_script "${driver[@]}" | "${kubectl[@]}" exec --stdin "$pod" --container "$container" -- \
        bash -ec "cat >$in_pod/start.new && mv $in_pod/start.new $in_pod/start.sh"
  } || fail "cannot copy the files to the driver's pod" "$kubectl_fix; and the pod needs room in /tmp"
  end_partial
  [[ -z $SPARKPACK_POD_FOLDER ]] || trap delete_pod EXIT

  if setting spark.kubernetes.submission.waitAppCompletion && [[ $REPLY == false ]]; then exit 0; fi
  "${kubectl[@]}" logs --follow "$pod" --container "$container" || true
  while pod_field "{.status.containerStatuses[?(@.name=='$container')].state.terminated.exitCode}" && [[ -z $REPLY ]]; do sleep 2; done
  exit "$REPLY"
}

# pod_script ARGUMENT...: prints the script that starts the driver in its pod.
# shellcheck disable=SC2016 # the pod's variables
pod_script() {
  printf 'rm -f "$0"\n%s\n' "$SPARKPACK_POD_PROLOGUE"
  printf '%s ' '"$SPARK_HOME/bin/spark-submit" --deploy-mode client --properties-file "$SPARK_CONF_DIR/spark.properties"' \
    '--conf "spark.driver.bindAddress=$SPARK_DRIVER_BIND_ADDRESS" --conf "spark.executorEnv.SPARK_DRIVER_POD_IP=$SPARK_DRIVER_BIND_ADDRESS"'
  printf '%q ' "$@"
}
