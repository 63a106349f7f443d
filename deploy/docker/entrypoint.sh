#!/bin/bash
# Starts a member from the variables of ZooKeeper's official image. Given arguments, it runs those instead.
set -euf
if [ $# -gt 0 ] && [ "$*" != 'zkServer.sh start-foreground' ]; then exec "$@"; fi

fail() {
  echo "rookery: $1" >&2
  exit 1
}

data_dir=${ZOO_DATA_DIR:-/data}
conf_dir=${ZOO_CONF_DIR:-/conf}
config=$conf_dir/zoo.cfg

# The official image loads these through zkServer.sh, and they may ask for authentication.
for script in "$conf_dir/zookeeper-env.sh" "$conf_dir/java.env"; do
  [ -f "$script" ] || continue
  [ -r "$script" ] || fail "$script cannot be read"
  set -a +euf
  # shellcheck disable=SC1090
  . "$script"
  set +a -euf
done
export ZOOCFGDIR=$conf_dir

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
  # This file is gone at the next start, so a member must not believe that it can record a reconfig here.
  chmod a-w "$config" "${config%/*}"
fi

id=${ZOO_MY_ID:-}
if [ -z "$id" ] && [ -n "${ROOKERY_POD_NAME:-}" ]; then
  ordinal=${ROOKERY_POD_NAME##*-}
  case $ordinal in '' | *[!0-9]*) fail 'ROOKERY_POD_NAME must end in the ordinal of a StatefulSet' ;; esac
  id=$((ordinal + 1))
fi

if [ ! -s "$data_dir/myid" ]; then
  # With a default id, every member of an ensemble would be member 1.
  if [ -n "$id" ] || [ "$(grep -c '^[[:space:]]*server\.' "$config")" -le 1 ]; then
    echo "${id:-1}" >"$data_dir/myid"
  fi
elif [ -n "$id" ] && [ "$(tr -cd 0-9 <"$data_dir/myid")" != "$id" ]; then
  fail "$data_dir/myid is not $id: this volume belongs to another member"
fi

exec rookery server "$config"
