#!/bin/sh
# Makes sure that there is a redis-server or valkey-server, on PATH or beside the project's Python.
set -eu

has() { command -v "$1" >/dev/null; }

if has redis-server || has valkey-server || [ -x .venv/bin/redis-server ]; then
  exit 0
fi

# conda-forge comes first, since it needs no root and changes nothing outside this folder.
for conda in micromamba mamba conda; do
  if has $conda && $conda create --yes --quiet --prefix "$PWD/.tools/redis" --override-channels -c conda-forge redis-server; then
    ln -sf "$PWD/.tools/redis/bin/redis-server" .venv/bin/redis-server
    exit 0
  fi
done

echo "Installing Redis from the system's packages." >&2
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
if has apt-get; then
  $as_root apt-get update -qq
  $as_root apt-get install -qq --yes redis-server
elif has dnf; then
  $as_root dnf install --assumeyes valkey
elif has brew; then
  brew install redis
else
  echo "Found no package manager. Put redis-server 7.0+ or valkey-server on PATH." >&2
  exit 1
fi
