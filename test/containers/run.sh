#!/usr/bin/env bash
# Runs the tests against real Docker and Podman, as root and as an ordinary user.
#
# Usage: test/containers/run.sh [docker] [podman] [-test.FLAG...]    (default: both)
#
# Needs root, Go, and Debian's busybox-static, runc, and docker.io or podman.
# It pulls nothing, and keeps its daemon and all storage in a throw-away folder.
set -euo pipefail
((EUID == 0)) || { echo "$0: run this as root" >&2 && exit 2; }
# This keeps what the runtimes mount from the rest of the machine.
[[ ${RINGTUNE_UNSHARED:-} ]] || RINGTUNE_UNSHARED=1 exec unshare --mount "$0" "$@"
cd "$(dirname "$0")/../.."

runtimes=()
while [[ ${1:-} =~ ^(docker|podman)$ ]]; do
	runtimes+=("$1")
	shift
done
((${#runtimes[@]})) || runtimes=(docker podman)

user=61234 # needs no account
dir=$(mktemp -d /tmp/ringtune-containers.XXXXXX)
chmod 755 "$dir"
daemon=
clean_up() {
	[[ -z $daemon ]] || { kill "$daemon" && wait "$daemon"; } || true
	[[ ! -e $dir/$user/podman ]] || as "$user" "$dir/$user/podman" system migrate || true # ends its helper
	findmnt --raw --noheadings --output TARGET | grep "^$dir/" | sort -r | xargs -r umount --lazy || true
	rm -rf "$dir"
}
trap clean_up EXIT

# as UID COMMAND... runs a command as that user, in a home of its own.
as() {
	setpriv --reuid "$1" --regid "$1" --clear-groups \
		env -i -C "$dir/$1" PATH="$PATH" HOME="$dir/$1" USER="user$1" TMPDIR="$dir/$1" XDG_RUNTIME_DIR="$dir/$1" "${@:2}"
}

# wrap UID NAME OPTION... writes a runtime that always has those options.
wrap() {
	printf '#!/bin/sh\nexec %s "$@"\n' "$(command -v "$2") ${*:3}" >"$dir/$1/$2"
	chmod 755 "$dir/$1/$2"
}

prepare_docker() {
	wrap "$1" docker --host "unix://$dir/docker.sock"
	[[ -z $daemon ]] || return 0
	echo {} >"$dir/daemon.json"
	dockerd --config-file "$dir/daemon.json" --host "unix://$dir/docker.sock" --group "$user" --pidfile "$dir/docker.pid" \
		--data-root "$dir/data" --exec-root "$dir/exec" \
		--bridge none --iptables=false --ip-forward=false --ip-masq=false >"$dir/dockerd.log" 2>&1 &
	daemon=$!
	until "$dir/$1/docker" ps >/dev/null 2>&1; do
		kill -0 "$daemon" || { cat "$dir/dockerd.log" >&2 && exit 1; }
		sleep 0.2
	done
}

# runc, unlike crun, also works where the kernel has both versions of cgroups.
prepare_podman() {
	wrap "$1" podman --root "$dir/$1/storage" --runroot "$dir/$1/run" --tmpdir "$dir/$1/tmp" \
		--runtime "$(command -v runc)" --cgroup-manager cgroupfs --events-backend none --log-level error
}

# The image holds BusyBox, and the test binary as its server.
mkdir -p "$dir/image/bin"
CGO_ENABLED=0 go build -o "$dir/ringtune" ./cmd/ringtune
CGO_ENABLED=0 go test -c -ldflags=-s -tags containers -o "$dir/image/bin/server" ./test/containers
cp "$(command -v busybox)" "$dir/image/bin/"
for program in sh cat kill ls sleep; do ln -s busybox "$dir/image/bin/$program"; done
tar -C "$dir/image" -cf "$dir/image.tar" .

status=0
for uid in 0 "$user"; do
	install -d -m 700 -o "$uid" -g "$uid" "$dir/$uid"
	for runtime in "${runtimes[@]}"; do
		echo "== $runtime as user $uid"
		if [[ $runtime == docker ]]; then prepare_docker "$uid"; else prepare_podman "$uid"; fi
		for build in one two; do
			as "$uid" "$dir/$uid/$runtime" import --change "ENV BUILD=$build" --change "ENV BAKED=in" --change "ENV PATH=/bin" \
				--change 'ENTRYPOINT ["/no/such/entrypoint"]' "$dir/image.tar" "localhost/ringtune-test:$build" >/dev/null
		done
		as "$uid" RINGTUNE="$dir/ringtune" RINGTUNE_RUNTIME="$dir/$uid/$runtime" "$dir/image/bin/server" -test.timeout 10m "$@" || status=1
	done
done
((status == 0))
