#!/usr/bin/env bash
# Type-checks the Python source a folder at a time, since several folders have a module of the same name.
set -euo pipefail
cd "$(dirname "$0")/.."
git ls-files --cached --others --exclude-standard '*.py' ':!test/' ':!*testdata/*' | xargs -n 1 dirname | sort -u |
  while read -r folder; do
    mypy --no-error-summary "$folder"/*.py
  done
