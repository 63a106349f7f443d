#!/bin/sh
# Shows each member's role. Fails if none leads.
exec "$(dirname -- "$0")/cluster.sh" status "$@"
