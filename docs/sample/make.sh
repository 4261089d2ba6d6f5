#!/bin/sh
# Makes the sample report and its picture again, from a fresh demo. It needs Go, chromium and pngquant.
set -eu
sample=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

(cd "$sample/../.." && go build -o "$work/ringtune" ./cmd/ringtune)
cd "$work"
XDG_STATE_HOME=$work/state ./ringtune demo --out demo >/dev/null

# The run's own files stay behind, and so do the links to them and the simulator's path.
engine='s|/[^ ]*/demo/simulator/||'
sed -E -e "$engine" -e 's#\[([^][]*)\]\((trials/[^)]*|best\.sh|campaign\.yaml)\)#\1#g' demo/report.md >"$sample/report.md"
rm -rf "$sample/charts"
cp -R demo/charts "$sample/charts"

# The picture sets the start of the page in two columns, to show more of it.
columns='html{overflow:hidden;font-size:14px}body{font-size:14px}main{max-width:none;height:1400px;padding:28px 32px 0;columns:2;column-gap:64px;column-fill:auto}'
columns="$columns h2{break-after:avoid}img:has(+img),img+img{width:100%}img+img,img+img~*,details{display:none}"
./ringtune report demo --format html | sed -E -e "$engine" -e "s|</style>|$columns</style>|" >report.html
set -- --headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --user-data-dir="$work/browser"
if [ "$(id -u)" = 0 ]; then set -- "$@" --no-sandbox; fi
"${CHROMIUM:-chromium}" "$@" --window-size=1440,1420 --screenshot="$work/report.png" "file://$work/report.html" 2>/dev/null
pngquant --force --strip --nofs --output "$sample/report.png" 64 report.png
