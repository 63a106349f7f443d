#!/bin/sh
# Runs `rookery cluster` on this checkout's cluster, from any folder. The other scripts here call it.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")/../.." && pwd)
[ -e "$root/dist/cli/index.js" ] || node "$root/scripts/setup.js" >&2
export ROOKERY_CLUSTER_DIR="${ROOKERY_CLUSTER_DIR:-$root/.rookery/cluster}"
exec node "$root/bin/rookery.js" cluster "$@"
