# ROOKERY_PEER_SECRET=$(openssl rand -base64 32) docker compose -f deploy/docker/compose.yaml up --build
name: rookery

x-member: &member
  image: rookery:0.2.0
  build: { context: ../.., dockerfile: deploy/docker/Dockerfile }
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  # Docker's default driver keeps every line, on the disk that the volumes are on.
  logging: { driver: local }
  read_only: true
  tmpfs: [/tmp]
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s

x-environment: &environment
  ROOKERY_PEER_SECRET: ${ROOKERY_PEER_SECRET:?make one with openssl rand -base64 32}
  # No client address is published: a client on the host could not resolve these names.
  ZOO_SERVERS: server.1=rookery-1:2888:3888 server.2=rookery-2:2888:3888 server.3=rookery-3:2888:3888
  ZOO_CFG_EXTRA: clientPort=2181 quorumListenOnAllIPs=true

services:
  rookery-1:
    <<: *member
    environment: { <<: *environment, ZOO_MY_ID: 1 }
    ports: ['127.0.0.1:2181:2181']
    volumes: ['data-1:/data', 'log-1:/datalog']
  rookery-2:
    <<: *member
    environment: { <<: *environment, ZOO_MY_ID: 2 }
    ports: ['127.0.0.1:2182:2181']
    volumes: ['data-2:/data', 'log-2:/datalog']
  rookery-3:
    <<: *member
    environment: { <<: *environment, ZOO_MY_ID: 3 }
    ports: ['127.0.0.1:2183:2181']
    volumes: ['data-3:/data', 'log-3:/datalog']

volumes: { data-1: {}, data-2: {}, data-3: {}, log-1: {}, log-2: {}, log-3: {} }
