#!/usr/bin/env bash
# Installs the wheel, the committed tree by its git URL, and the client alone, each in a new
# environment outside the checkout, and uses each as a newcomer would.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

install() {
  "${PYTHON:-python3}" -m venv "$1"
  "$1/bin/pip" install --quiet --no-compile --constraint "$root/constraints.txt" "$2"
}

"$root/.venv/bin/python" -m build --wheel --outdir whole "$root" >/dev/null
install from-wheel whole/*.whl
from-wheel/bin/causecast demo

install from-git "git+file://$root"
from-git/bin/causecast demo

"$root/.venv/bin/python" -m build --wheel --outdir alone "$root/client" >/dev/null
install client-only alone/*.whl
if message=$(client-only/bin/causecast models 2>&1); then
  echo "The client alone should not be able to start a server." >&2
  exit 1
fi
grep "Only the client is installed" <<<"$message"
test ! -e client-only/lib/*/site-packages/torch

from-wheel/bin/python -m causecast_server.demo_data .
coproc server { exec from-wheel/bin/causecast serve --listen 127.0.0.1:0 --home home 2>log; }
trap 'kill $server_PID; rm -rf "$work"' EXIT
read -r greeting <&"${server[0]}"
export CAUSECAST_ADDRESS=${greeting##* }
client-only/bin/causecast train events.csv --outcome unrest --treatments dialogue --name city
client-only/bin/causecast forecast city --locations district-01 --report city.html
client-only/bin/causecast direction loans.csv --x income,debt --y arrears
client-only/bin/causecast what-if city --treatment dialogue --locations district-01
