# The daemon with PostgreSQL, MongoDB and an S3 store. docs/deploying.md says how to start it.
name: into

x-store: &store
  restart: unless-stopped
  networks: [stores]

services:
  into:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: into
    restart: unless-stopped
    ports: ["127.0.0.1:8642:8642"]
    networks: [default, stores]
    environment:
      INTO_TOKEN: ${INTO_TOKEN:?see docs/deploying.md}
      INTO_ROOT: /data
      INTO_ALLOW: postgresql:5432,mongodb:27017,s3:9000
      INTO_CONNECTIONS: /etc/into/connections.json
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deploying.md}
      MONGO_PASSWORD: ${MONGO_PASSWORD:?see docs/deploying.md}
      S3_SECRET: ${S3_SECRET:?see docs/deploying.md}
    volumes:
      - ./connections.json:/etc/into/connections.json:ro
      - files:/data
      - state:/var/lib/into
      - spool:/var/spool/into
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # 20 seconds to drain, and 60 for a commit that has begun.
    stop_grace_period: 90s
    depends_on:
      postgresql: {condition: service_healthy}
      mongodb: {condition: service_healthy}
      s3: {condition: service_healthy}

  postgresql:
    <<: *store
    image: postgres:17
    environment:
      POSTGRES_USER: loader
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgresql:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first sets up the database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=loader, --dbname=shop]
      interval: 5s
      retries: 20

  mongodb:
    <<: *store
    image: mongo:7
    environment:
      MONGO_INITDB_ROOT_USERNAME: loader
      MONGO_INITDB_ROOT_PASSWORD: ${MONGO_PASSWORD}
    volumes: ["mongodb:/data/db"]
    healthcheck:
      # By its name, since the server that first makes the user listens only on loopback.
      test: [CMD, mongosh, --quiet, --host, mongodb, --eval, "db.adminCommand('ping')"]
      interval: 5s
      retries: 20

  s3:
    <<: *store
    image: quay.io/minio/minio:RELEASE.2025-04-22T22-12-26Z
    # A folder at the top is a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/lake && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: loader
      MINIO_ROOT_PASSWORD: ${S3_SECRET}
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 5s
      retries: 20

networks:
  stores:
    internal: true

volumes:
  files:
  state:
  spool:
  postgresql:
  mongodb:
  s3:
