#!/usr/bin/env bash
# Validates the compose files, and that neither works without its secrets.
set -euo pipefail
cd "$(dirname "$0")/../docker"

for file in compose.yaml compose.cluster.yaml; do
  if env -i PATH="$PATH" docker-compose --file "$file" config --quiet 2>/dev/null; then
    echo "$file has a default for a secret." >&2
    exit 1
  fi
  CAUSECAST_WRITE_TOKENS=x POSTGRES_PASSWORD=x S3_SECRET_KEY=x CAUSECAST_CERTS=./certs \
    docker-compose --file "$file" config --quiet
  echo "$file is valid."
done
