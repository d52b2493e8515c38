#!/bin/bash
# The container's side of a copied mount: copy.sh ACTION FOLDER. It needs only tar and coreutils.
# Names are relative and NUL-ended. Files may change or vanish under a command that is still running.
cd "$2" || exit
case $1 in
list) du --all --null --bytes --count-links --time=ctime --time-style=+%s.%N . 2>/dev/null || true ;;
send) tar --create --format=posix --no-recursion --ignore-failed-read --null --files-from=- --file=- || (($? == 1)) ;;
receive) tar --extract --numeric-owner --same-owner --preserve-permissions --warning=no-timestamp --file=- ;;
remove) while IFS= read -r -d '' name; do rm -rf -- "$name" || exit; done ;;
esac
