#!/bin/sh
# numba reads only a cache that it could also write to, and the root may be read-only.
set -e
mkdir -p "$NUMBA_CACHE_DIR"
cp -R /opt/streamagg/kernels/. "$NUMBA_CACHE_DIR"
exec streamagg "$@"
