# One server on a SQLite volume:   docker compose up
# Two servers on PostgreSQL:       docker compose --profile postgres up server-a server-b
#
# Until a token is made, anyone who reaches the ports may do anything, so they are published on loopback only.
# docs/operations.md shows how to add a token and open them.

x-server: &server
  build:
    context: .
    args:
      # Compose 1.29 passes an unset variable as empty, so the Dockerfile's defaults are repeated.
      BUILDER_IMAGE: ${BUILDER_IMAGE:-rust:1-trixie}
      RUNTIME_IMAGE: ${RUNTIME_IMAGE:-gcr.io/distroless/cc-debian13}
  command: [serve, --insecure]
  restart: unless-stopped
  read_only: true
  # A training set's temporary file would count as memory on a tmpfs.
  volumes: [scratch:/tmp]
  cap_drop: [ALL]
  healthcheck:
    test: [CMD, tunedb, health]
    interval: 5s
    timeout: 6s
    start_period: 60s

x-server-on-postgres: &server-on-postgres
  <<: *server
  profiles: [postgres]
  environment:
    TUNEDB_DB: postgres://tunedb@postgres/tunedb
    PGPASSWORD: ${POSTGRES_PASSWORD:-tunedb}
  depends_on:
    postgres:
      condition: service_healthy

services:
  tunedb:
    <<: *server
    ports:
      - ${TUNEDB_BIND:-127.0.0.1}:50051:50051
      - ${TUNEDB_BIND:-127.0.0.1}:8051:8051
    volumes:
      - sqlite:/data
      - scratch:/tmp

  server-a:
    <<: *server-on-postgres
    ports:
      - ${TUNEDB_BIND:-127.0.0.1}:50061:50051
      - ${TUNEDB_BIND:-127.0.0.1}:8061:8051

  server-b:
    <<: *server-on-postgres
    ports:
      - ${TUNEDB_BIND:-127.0.0.1}:50062:50051
      - ${TUNEDB_BIND:-127.0.0.1}:8062:8051

  # It publishes no port: only the servers reach it.
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:15-bookworm}
    profiles: [postgres]
    restart: unless-stopped
    # Parallel queries outgrow Docker's 64 MB.
    shm_size: 256m
    environment:
      # From version 18 on, the image's default is another folder.
      PGDATA: /var/lib/postgresql/data
      POSTGRES_USER: tunedb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-tunedb}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since a first start answers on the socket while it is still setting up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tunedb]
      interval: 2s
      start_period: 60s

volumes:
  sqlite:
  postgres:
  scratch:
