#!/usr/bin/env bash
# Stands in for Docker. A container is a process with the image's environment, and a file
# under containers/ that holds its label. The state lies beside this script.
state=${0%/*}
echo "$*" >>"$state/calls"
[[ ! -e $state/refusal ]] || { cat "$state/refusal" >&2 && exit 1; }

case $1 in
--version) echo "Docker version 0" ;;
image) [[ -e $state/pulled ]] && echo "1234 ${*: -1}@sha256:5678" ;;
pull)
	[[ ${*: -1} != absent ]] || { echo "manifest unknown" >&2 && exit 1; }
	: >"$state/pulled"
	;;
ps)
	for file in "$state"/containers/*; do
		if read -r label <"$file" && [[ $3 == "--filter=label=$label" ]]; then echo "${file##*/}"; fi
	done 2>/dev/null
	;;
rm) cd "$state/containers" && rm -f "${@:4}" ;;
run)
	variables=("PATH=$state/bin:/usr/bin:/bin" BAKED=in GORACE=atexit_sleep_ms=0)
	while [[ $1 != --entrypoint=* ]]; do
		case $1 in
		--name=*) name=${1#*=} ;;
		--label=*) label=${1#*=} ;;
		--ulimit=nofile=1048576:*) [[ ! -e $state/rootless ]] || { echo "error setting rlimit" && exit 126; } ;;
		--env) if [[ $2 == *=* ]]; then variables+=("$2"); elif [[ -v $2 ]]; then variables+=("$2=${!2}"); fi ;;
		esac
		shift
	done
	echo "$label" >"$state/containers/$name"
	exec env -i "${variables[@]}" "${1#*=}" "${@:3}"
	;;
esac
