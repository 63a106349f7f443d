#!/bin/sh
# Starts the local cluster in the background. Takes --size, --port, --peer-port and --dir.
exec "$(dirname -- "$0")/cluster.sh" start "$@"
