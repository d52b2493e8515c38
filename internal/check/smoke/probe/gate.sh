#!/usr/bin/env bash
# Stands where submit.sh expects the unpacked bin/python, so that the JVM can start while the archive
# unpacks. Once that is done, a link to the real tree takes this one's place, as on YARN.
[[ $1 != -c ]] || exit 0 # submit.sh's trial start; unpack.sh makes the real one
work=$SPARKPACK_WORK tree=${0%/bin/python}
if [[ $SPARKPACK_WARM_PYTHON ]]; then
  "$SPARKPACK_WARM_PYTHON" "${1%/*}/sparkpack_warm.py" "$work/unpacked.done" "$SPARKPACK_WARM_SQL" >/dev/null 2>&1
fi
until [[ -e $work/unpacked.done ]]; do sleep 0.02; done
mv "$tree" "$tree.gate" && ln -s "$work/unpacked/${tree##*/}" "$tree" && exec "$0" "$@"
