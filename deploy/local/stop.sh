#!/bin/sh
# Stops the local cluster and keeps its data.
exec "$(dirname -- "$0")/cluster.sh" stop "$@"
