# --- Chooses the Python of a driver on this machine.

# runs PYTHON: it starts, and has the minor version that the executors insist on.
runs() {
  "$1" -c 'import sys; sys.exit(sys.argv[1] not in ("", "%d.%d" % sys.version_info[:2]))' "$python_minor" >&2 </dev/null
}

no_driver() {
  fail "the driver cannot run on this machine: $1" "use --deploy-mode cluster on YARN or Kubernetes; or submit from ${image:-a machine like the executors}; or set SPARKPACK_DRIVER_PYTHON to a Python $python_minor of your own that has the job's packages"
}

# Sets driver_python for a driver on this machine.
find_driver_python() {
  local machine
  if [[ $SPARKPACK_DRIVER_PYTHON ]]; then
    driver_python=$SPARKPACK_DRIVER_PYTHON
    runs "$driver_python" || fail "SPARKPACK_DRIVER_PYTHON is $driver_python, which is not Python $python_minor"
    return
  fi
  case $transport in
    py-files)
      for REPLY in "$worker_python" "python$python_minor" python3 python; do
        if driver_python=$(command -v "$REPLY") && runs "$driver_python" 2>/dev/null; then return; fi
      done
      no_driver "the executors run Python $python_minor, and there is none on PATH"
      ;;
    image)
      driver_python=$worker_python
      [[ -x $driver_python ]] || no_driver "the environment is only in the built image"
      return
      ;;
  esac
  machine=$(uname -sm)
  case $platform:$machine in
    "linux/amd64:Linux x86_64" | "linux/arm64:Linux aarch64") ;;
    linux/*) no_driver "the environment is for $platform, and this is $machine" ;;
  esac
  unpack
  driver_python=$REPLY/bin/python
  if [[ $transport == pex ]]; then
    driver_python=$REPLY/environment.pex
    export PEX_ROOT=${PEX_ROOT:-$REPLY/pex-root}
    [[ ! -f $REPLY/started ]] || return 0 # a PEX is slow to start, so it is tried only once
  fi
  runs "$driver_python" || no_driver "$driver_python does not start as Python $python_minor (if it used to, delete $REPLY)"
  [[ $transport != pex ]] || touch "$REPLY/started" 2>/dev/null || true
}
