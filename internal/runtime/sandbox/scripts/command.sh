#!/bin/bash
# Runs one command and ends all that it started. The command arrives on standard input, where no
# process list shows it, as NUL-ended fields: its folder, a count and that many NAME=value pairs,
# a count and that many arguments. The end of the input cancels it, so it cannot outlive sparkpack.
# Names start with _sp, so that none hides a variable of the image.

_sp_read_list() {
	local _sp_count _sp_field LC_ALL=C # the fields are bytes
	_sp_list=()
	IFS= read -r -d '' _sp_count || exit 125
	while ((${#_sp_list[@]} < _sp_count)); do
		IFS= read -r -d '' _sp_field || exit 125
		_sp_list+=("$_sp_field")
	done
}

# Spark's Python workers leave their process group, so this goes by session and by parent.
# shellcheck disable=SC2317,SC2329 # a trap calls it
_sp_end_all() {
	local path line pid grew round parents victims
	trap '' TERM
	for ((round = 0; round < 20; round++)); do
		parents=() victims=()
		for path in /proc/[0-9]*/stat; do
			read -r line <"$path" || continue
			pid=${line%% *}
			# shellcheck disable=SC2086 # splits into state, parent, group and session
			set -- ${line##*) }
			[[ $1 == Z || $pid == "$$" ]] && continue
			parents[pid]=$2
			[[ $4 == "$$" ]] && victims[pid]=1
		done
		((${#victims[@]})) || return 0
		grew=1
		while ((grew)); do
			grew=0
			for pid in "${!parents[@]}"; do
				[[ ! ${victims[pid]} && ${victims[${parents[pid]}]} ]] && victims[pid]=1 grew=1
			done
		done
		kill -KILL "${!victims[@]}"
		wait
	done
}

IFS= read -r -d '' _sp_dir || exit 125
_sp_read_list
_sp_env=("${_sp_list[@]}")
_sp_read_list
umask 022
trap 'exit 143' TERM
trap _sp_end_all EXIT

# Job control keeps the shell from making the command ignore interrupts.
set -m
(
	# The shell would complain of a locale that the image lacks, as if the command had.
	export "${_sp_env[@]?}" 2>/dev/null
	cd -- "$_sp_dir" || exit 125
	exec -- "${_sp_list[@]}"
) </dev/null &
_sp_job=$!
set +m
exec >/dev/null 2>&1
{
	read -r
	kill -TERM $$
} <&0 &
wait "$_sp_job"
