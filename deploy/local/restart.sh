#!/bin/sh
# Stops one member if it runs, and starts it: restart.sh 2, or restart.sh leader.
exec "$(dirname -- "$0")/cluster.sh" restart "$@"
