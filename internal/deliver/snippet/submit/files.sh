# --- Finds, downloads and unpacks the shipped files.

# private_folder PATH: makes PATH a folder that nobody else can have planted or can write to.
private_folder() {
  [[ -d $1 ]] || (umask 077 && mkdir -p "$1") 2>/dev/null || return 1
  [[ -O $1 && -w $1 && ! -L $1 ]] && chmod 700 "$1" && REPLY=$1
}

temporary_folder() {
  local parent=${TMPDIR:-/tmp}
  [[ $parent == /* && $parent != *[^$plain]* ]] || parent=/tmp
  private_folder "${parent%/}/sparkpack-$EUID" || fail "${parent%/}/sparkpack-$EUID is not a folder of your own" "set TMPDIR to one"
}

unescape() { printf -v REPLY %b "${1//[%]/\\x}"; }

# local_copy NAME URL: the shipped file on this machine. Fails when it is not here.
local_copy() {
  REPLY=$here/$1
  [[ -f $REPLY || $2 != file://* ]] || unescape "${2#file://}"
  [[ -f $REPLY ]]
}

missing() { fail "$here/$1 is missing" "keep submit.sh in the output folder, or download the whole folder again"; }

# Fails only when this machine's Spark surely cannot read the release's store: it has its own jars and no others.
has_connector() {
  local name conf_dir=${SPARK_CONF_DIR:-$SPARK_HOME/conf} hadoop=("$SPARK_HOME"/jars/hadoop-client-api*)
  [[ ${connector[0]} && -f ${hadoop[0]} && -z $SPARK_DIST_CLASSPATH ]] || return 0
  if setting spark.driver.extraClassPath || grep -Eqsi '^[^#]*classpath' "$conf_dir"/spark-{defaults.conf,env.sh}; then return 0; fi
  for name in "${connector[@]}"; do
    for REPLY in "$SPARK_HOME/jars/$name"*; do
      [[ ! -f $REPLY ]] || return 0
    done
  done
  return 1
}

# readable URL: Spark can read it, both here and on the cluster. YARN's nodes read with a Hadoop of their own.
readable() {
  case $1 in
    "" | file:*) return 1 ;;
    local:*) [[ $master == k8s:* ]] ;;
    *) [[ -z $image_lacks_connector || $master == yarn ]] && has_connector ;;
  esac
}

# address NAME URL SHA256: where Spark should get the shipped file.
address() {
  if readable "$2" && { [[ -z $in_process ]] || ! local_copy "$@"; }; then REPLY=$2 && return; fi
  local_copy "$@" || keep_download "$@"
  if [[ $REPLY == *[^$plain]* ]]; then
    # Spark splits its lists at commas, expands globs, and loses the #name after a space: give it a plain path.
    local path=$REPLY sum
    sum=$(cksum <<<"$path")
    temporary_folder
    mkdir -p "$REPLY/links/${sum%% *}"
    REPLY=$REPLY/links/${sum%% *}/${1//[^$plain]/_}
    [[ $REPLY -ef $path ]] || ln -sf "$path" "$REPLY"
  fi
  REPLY=file://$REPLY
}

# download NAME URL SHA256 FOLDER: fetches a published file with Spark's file systems or, failing those, the store's own client.
download() {
  local sum fix="give Spark access to that store, or copy the file into $here"
  [[ $2 && $2 != file:* && $2 != local:* ]] || missing "$1"
  echo "submit.sh: downloading $2" >&2
  [[ $launcher ]] || find_spark spark-submit
  if has_connector; then
    # Spark downloads --py-files and starts the driver with them first on PYTHONPATH. This driver is one cp.
    # shellcheck disable=SC2016 # expanded by that driver
    echo 'cp "${PYTHONPATH%%:*}" "$1"' >"$4/fetch.py"
    "${launcher%/*}/spark-submit" "${options[@]}" --master local --deploy-mode client --py-files "$2" \
      --conf "spark.pyspark.driver.python=$BASH" "$4/fetch.py" "$4/download" >&2
  elif [[ ${store_client[0]} ]] && command -v "${store_client[0]}" >/dev/null; then
    fix="give ${store_client[0]} access to that store, or copy the file into $here"
    unescape "${2/#s3a:/s3:}"
    "${store_client[@]}" "$REPLY" "$4/download" >&2
  else
    fail "the Spark in $SPARK_HOME has no connector for $2" \
      "${store_client[0]:+install the ${store_client[0]} command, or }add ${connector[0]} to Spark's jars, or copy the file into $here"
  fi || fail "cannot download $2" "$fix"
  sum=$({ sha256sum || shasum -a 256; } <"$4/download" 2>/dev/null)
  [[ ${sum%% *} == "$3" ]] || fail "$2 is not the file that was built" "publish it again"
  REPLY=$4/download
}

# Gives the folder that holds this machine's copies.
copies_folder() {
  REPLY=$SPARKPACK_UNPACK_DIR
  [[ $REPLY ]] || private_folder "${XDG_CACHE_HOME:-${HOME:-/dev/null}/.cache}/sparkpack-environments" || temporary_folder
  [[ $REPLY == /* ]] || REPLY=$PWD/$REPLY
}

# begin_partial FOLDER: sets partial to a new folder in it, which is removed by end_partial or at exit.
begin_partial() {
  { mkdir -p "$1" && partial=$(mktemp -d "$1/partial.XXXXXX"); } || fail "cannot write to $1" "set SPARKPACK_UNPACK_DIR"
  trap end_partial EXIT
}

end_partial() {
  trap - EXIT
  chmod -R u+w "$partial" && rm -rf "$partial"
}

# keep_download NAME URL SHA256: a lasting copy of a published file, for Spark to send from this machine.
keep_download() {
  copies_folder
  local folder=$REPLY/files/${3:0:12}
  if [[ ! -f $folder/$1 ]]; then
    begin_partial "$folder"
    download "$@" "$partial"
    mv -f "$REPLY" "$folder/$1"
    end_partial
  fi
  REPLY=$folder/$1
}

# Gives the folder of the unpacked environment, which appears whole or not at all.
unpack() {
  copies_folder
  local root=$REPLY id=${environment[2]:0:12} source=
  if [[ ! -d $root/$id ]]; then
    if local_copy "${environment[@]}"; then
      source=$REPLY
    elif ! readable "${environment[1]}"; then # the executors will need this copy too
      keep_download "${environment[@]}"
      source=$REPLY
    fi
    begin_partial "$root"
    if [[ -z $source ]]; then
      download "${environment[@]}" "$partial"
      source=$REPLY
    fi
    mkdir "$partial/$id"
    if [[ $transport == pex ]]; then
      cp "$source" "$partial/$id/environment.pex" && chmod +x "$partial/$id/environment.pex"
    else
      gzip -dc <"$source" | (cd "$partial/$id" && tar -xof -)
    fi || fail "cannot unpack ${environment[0]} into $root" "it must be a whole .tar.gz, and that folder needs room for it"
    chmod u+w "$partial/$id"
    # The move fails if another submit got there first, and then its copy serves.
    mv "$partial/$id" "$root/" 2>/dev/null || [[ -d $root/$id ]] || fail "cannot write to $root" "set SPARKPACK_UNPACK_DIR"
    end_partial
  fi
  REPLY=$root/$id
}
