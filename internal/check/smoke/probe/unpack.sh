#!/usr/bin/env bash
# unpack.sh SUBMIT_SH [TREE]: has submit.sh unpack the environment and start its Python once, then makes
# TREE read-only, as YARN does.
set -e
mkdir -p "$SPARKPACK_WORK"
bash "$1" --print-python
[[ -z $2 ]] || chmod -R a-w "$2"
: >"$SPARKPACK_WORK/unpacked.done"
