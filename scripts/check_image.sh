#!/usr/bin/env bash
# Builds the image with buildah, on a base from debootstrap, starts the server in it, and runs a
# study, a training and a what-if against it. Needs root, buildah and debootstrap, and no daemon or
# registry. PIP_FIND_LINKS (a folder) or PIP_EXTRA_INDEX_URL must offer PyTorch's CPU build.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
chmod 755 "$work"
stop() {
  [ -z "${server:-}" ] || { pkill -TERM --session "$server" || true; wait "$server" || true; }
  rm -rf "$work"
}
trap stop EXIT
export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker
buildah=(buildah --storage-driver vfs --root "$work/images" --runroot "$work/run")

base=$root/.tools/base
if [ ! -e "$base/.ready" ]; then
  rm -rf "$base" && mkdir -p "$base"
  debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$base" >/dev/null
  touch "$base/.ready"
fi
container=$("${buildah[@]}" from scratch)
"${buildah[@]}" add --quiet "$container" "$base" /
"${buildah[@]}" config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$container"
"${buildah[@]}" commit --quiet --rm "$container" base >/dev/null

sources=(--build-arg "PIP_EXTRA_INDEX_URL=${PIP_EXTRA_INDEX_URL:-}")
for name in PIP_FIND_LINKS PIP_CERT; do
  [ -z "${!name:-}" ] || sources+=(--build-arg "$name=/$name" --volume "${!name}:/$name:ro")
done
"${buildah[@]}" build --quiet --pull-never --build-arg BASE=localhost/base "${sources[@]}" \
  --file "$root/docker/Dockerfile" --tag causecast "$root" >/dev/null
"${buildah[@]}" images causecast

container=$("${buildah[@]}" from --pull-never causecast)
inside() { "${buildah[@]}" run "$@"; }
[ "$(inside "$container" id -u)" != 0 ]
if inside "$container" causecast serve; then
  echo "The image must not start without credentials." >&2
  exit 1
fi

# The container shares this machine's network, so it is kept to loopback.
export CAUSECAST_ADDRESS=127.0.0.1:50951 CAUSECAST_TOKEN
CAUSECAST_TOKEN=$("$root/.venv/bin/python" -c 'import secrets; print(secrets.token_hex(32))')
settings=(--env "CAUSECAST_LISTEN=$CAUSECAST_ADDRESS" --env CAUSECAST_METRICS_LISTEN=127.0.0.1:50952)
settings+=(--env CAUSECAST_HTTP=127.0.0.1:50953)
setsid "${buildah[@]}" run "${settings[@]}" --env "CAUSECAST_WRITE_TOKENS=$CAUSECAST_TOKEN" \
  "$container" causecast serve 2>"$work/log" &
server=$!
for _ in $(seq 60); do
  inside "${settings[@]}" "$container" python -m causecast_server.probe 2>/dev/null && break
  sleep 1
done
inside "${settings[@]}" "$container" python -m causecast_server.probe || { cat "$work/log"; exit 1; }

cd "$work"
"$root/.venv/bin/python" -m causecast_server.demo_data .
causecast=$root/.venv/bin/causecast
"$causecast" effect training.csv --treatment course --outcome earnings --covariates age,educ,earned --method dml
"$causecast" train events.csv --outcome unrest --edges edges.csv --treatments dialogue --name city
"$causecast" what-if city --treatment dialogue --locations district-01,district-02
"$causecast" graph learn training.csv --columns course,region
inside "$container" test -s /data/causecast.db
