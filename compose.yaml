# `docker compose run --rm --build new-key` starts the service, and prints a key. See docs/serve.md.
#
# PostgreSQL and Redis have no network, and so need no password: only containers that share their
# sockets' volumes can reach them.
name: memory-api

x-api: &api
  build: {context: ., args: {EMBEDDING_MODEL: "${EMBEDDING_MODEL:-}"}}
  env_file: [{path: .env, required: false}]
  environment:
    DATABASE_URL: postgresql://postgres@/postgres?host=/run/postgresql
    REDIS_URL: unix:///run/redis/redis.sock
    PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:8000}
    PORT: "8000"
    METRICS_HOST: 0.0.0.0
  volumes: ["database-socket:/run/postgresql", "cache:/run/redis"]

services:
  api:
    <<: *api
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:9464:9464"]
    depends_on:
      migrate: {condition: service_completed_successfully}
      cache: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/health').raise_for_status()"]
      interval: 10s
      start_period: 60s
    restart: unless-stopped
    stop_grace_period: 60s

  migrate:
    <<: *api
    command: [memory-api, migrate]
    depends_on:
      database: {condition: service_healthy}

  new-key:
    <<: *api
    profiles: [tools]
    command:
      - memory-api
      - keys
      - create
      - --scope=memory:read,memory:write,memory:restore,memory:redact,memory:hard_delete
      - --scope=knowledge:read,knowledge:write,keys:manage,webhooks:manage
    depends_on:
      api: {condition: service_healthy}
    # The key is shown once, and kept nowhere.
    logging: {driver: none}

  database:
    image: postgres:17
    network_mode: none
    environment: {POSTGRES_HOST_AUTH_METHOD: trust}
    volumes: ["database:/var/lib/postgresql/data", "database-socket:/var/run/postgresql"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, on which it does not listen while it is first set up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 2s
      start_period: 120s
    restart: unless-stopped

  cache:
    image: redis:7
    network_mode: none
    command: [redis-server, --port, "0", --unixsocket, /data/redis.sock, --unixsocketperm, "666", --save, ""]
    volumes: ["cache:/data"]
    healthcheck:
      test: [CMD, redis-cli, -s, /data/redis.sock, ping]
      interval: 2s
    restart: unless-stopped

volumes:
  database:
  database-socket:
  cache:
