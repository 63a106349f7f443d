#!/bin/sh
# Starts a member from the variables of ZooKeeper's official image. Given arguments, it runs those instead.
set -euf
if [ $# -gt 0 ] && [ "$*" != 'zkServer.sh start-foreground' ]; then exec "$@"; fi

fail() {
  echo "rookery: $1" >&2
  exit 1
}

data_dir=${ZOO_DATA_DIR:-/data}
config=${ZOO_CONF_DIR:-/conf}/zoo.cfg

# A mounted zoo.cfg wins. Otherwise one is written afresh at each start, so that changed variables take effect.
if [ ! -f "$config" ]; then
  config=$(mktemp -d)/zoo.cfg
  # The two lists are split at white space on purpose.
  # shellcheck disable=SC2086
  printf '%s\n' \
    "dataDir=$data_dir" \
    "dataLogDir=${ZOO_DATA_LOG_DIR:-/datalog}" \
    "tickTime=${ZOO_TICK_TIME:-2000}" \
    "initLimit=${ZOO_INIT_LIMIT:-5}" \
    "syncLimit=${ZOO_SYNC_LIMIT:-2}" \
    "autopurge.snapRetainCount=${ZOO_AUTOPURGE_SNAPRETAINCOUNT:-3}" \
    "maxClientCnxns=${ZOO_MAX_CLIENT_CNXNS:-60}" \
    "standaloneEnabled=${ZOO_STANDALONE_ENABLED:-true}" \
    "admin.enableServer=${ZOO_ADMINSERVER_ENABLED:-true}" \
    "4lw.commands.whitelist=${ZOO_4LW_COMMANDS_WHITELIST:-srvr}" \
    ${ZOO_SERVERS:-'server.1=localhost:2888:3888;2181'} \
    ${ZOO_CFG_EXTRA:-} >"$config"
fi

id=${ZOO_MY_ID:-}
if [ -z "$id" ] && [ -n "${ROOKERY_POD_NAME:-}" ]; then
  ordinal=${ROOKERY_POD_NAME##*-}
  case $ordinal in '' | *[!0-9]*) fail 'ROOKERY_POD_NAME must end in the ordinal of a StatefulSet' ;; esac
  id=$((ordinal + 1))
fi

if [ ! -s "$data_dir/myid" ]; then
  echo "${id:-1}" >"$data_dir/myid"
elif [ -n "$id" ] && [ "$(tr -cd 0-9 <"$data_dir/myid")" != "$id" ]; then
  fail "$data_dir/myid is not $id: this volume belongs to another member"
fi

exec rookery server "$config"
