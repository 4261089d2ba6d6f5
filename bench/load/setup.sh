#!/usr/bin/env bash
# Installs the load generators that ringtune's is compared with, beside the
# model and vLLM that test/engines/setup.sh puts in the same folder.
#
# Usage: bench/load/setup.sh DIR
#
# Needs uv. A finished step leaves DIR/.done-STEP and is skipped on later runs.
set -euo pipefail

if [[ $# != 1 || $1 == -* ]]; then
	echo "usage: $0 DIR" >&2
	exit 2
fi
mkdir -p "$1"
dir=$(realpath "$1")

# peer NAME REQUIREMENT... makes the Python environment DIR/NAME.
peer() {
	[[ -e $dir/.done-$1 ]] && return
	echo "installing $1" >&2
	uv venv --quiet --clear --python 3.11 "$dir/$1"
	uv pip install --quiet --compile-bytecode --python "$dir/$1" "${@:2}"
	touch "$dir/.done-$1"
}

peer aiperf aiperf==0.13.0
# The perf extra brings faster JSON. The torch is vLLM's, so uv has it already.
peer guidellm 'guidellm[perf]==0.8.1' torch==2.13.0
