#!/usr/bin/env bash
# Puts the audit's questions to the image. Each answer starts with a line "@@ NUMBER".
#
#   ask.sh links PATH...                  answers for the links that lead nowhere
#   ask.sh load LOADER LIBRARIES PATH...  what the loader says of each file; it runs none of their code
#   ask.sh versions PATH...               the symbol versions that each library names
question=$1
shift
if [[ $question == load ]]; then
  loader=$1 libraries=$2${2:+${LD_LIBRARY_PATH:+:}}$LD_LIBRARY_PATH
  shift 2
  [[ -x $loader ]] || { echo "the image has no $loader" >&2 && exit 1; }
fi
number=0
for path; do
  case $question in
    links) [[ -e $path ]] || echo "@@ $number" ;;
    load) echo "@@ $number" && LD_TRACE_LOADED_OBJECTS=1 "$loader" --library-path "$libraries" "$path" 2>&1 ;;
    versions) echo "@@ $number" && grep -aoE '[A-Z]+_[0-9]+(\.[0-9]+)+' "$path" ;;
  esac
  number=$((number + 1))
done
exit 0
