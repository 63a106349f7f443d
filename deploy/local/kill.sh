#!/bin/sh
# Ends one member with SIGKILL: kill.sh 2, or kill.sh leader.
exec "$(dirname -- "$0")/cluster.sh" kill "$@"
