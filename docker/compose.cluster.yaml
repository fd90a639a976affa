# Two replicas and two Dask workers on PostgreSQL and SeaweedFS. docs/deployment.md lists what to
# set. Only the replicas publish ports; everything else is on a network with no way out.
name: causecast-cluster

x-shared: &shared
  image: causecast
  init: true
  read_only: true
  restart: unless-stopped
  volumes: ["${CAUSECAST_CERTS:?a folder of certificates}:/certs:ro"]

x-store: &store
  CAUSECAST_DATABASE_URL: postgresql://causecast:${POSTGRES_PASSWORD:?}@postgres/causecast
  CAUSECAST_FILES_URL: s3://causecast/files
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: causecast
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?}
  AWS_EC2_METADATA_DISABLED: "true"

# Dask runs whatever it is sent, so its own authority must sign nothing but this one certificate.
x-dask: &dask
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /certs/dask-ca.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /certs/dask.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /certs/dask.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /certs/dask.pem

x-replica: &replica
  <<: *shared
  environment:
    <<: [*store, *dask]
    CAUSECAST_DASK_SCHEDULER: tls://scheduler:8786
    CAUSECAST_TLS_CERT: /certs/server.pem
    CAUSECAST_TLS_KEY: /certs/server.key
    CAUSECAST_WRITE_TOKENS: ${CAUSECAST_WRITE_TOKENS:?make one with openssl rand -hex 32}
    CAUSECAST_READ_TOKENS: ${CAUSECAST_READ_TOKENS:-}
  networks: [inside, outside]
  stop_grace_period: 40s
  depends_on:
    postgres: { condition: service_healthy }
    bucket: { condition: service_completed_successfully }
    scheduler: { condition: service_started }

services:
  replica-1:
    <<: *replica
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: [PIP_EXTRA_INDEX_URL]
    ports: ["50051:50051", "8080:8080"]

  replica-2:
    <<: *replica
    ports: ["50052:50051", "8081:8080"]

  scheduler:
    <<: *shared
    entrypoint: [dask, scheduler, --protocol=tls, --host=scheduler, --port=8786, --dashboard-address=127.0.0.1:8787]
    environment: *dask
    healthcheck: { disable: true }
    networks: [inside]

  worker:
    <<: *shared
    entrypoint: [dask, worker, "tls://scheduler:8786", --nthreads=1, --memory-limit=6GiB, --dashboard-address=127.0.0.1:0]
    environment:
      <<: [*store, *dask]
    healthcheck: { disable: true }
    networks: [inside]
    deploy: { replicas: 2 }

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: causecast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck: { test: [CMD, pg_isready, --host=127.0.0.1, --username=causecast], interval: 5s }
    volumes: ["records:/var/lib/postgresql/data"]
    networks: [inside]
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs
    command: [server, -dir=/data, -s3, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: causecast
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?}
    volumes: ["files:/data"]
    networks: [inside]
    restart: unless-stopped

  bucket:
    image: causecast
    entrypoint: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('causecast', exist_ok=True)"]
    environment: *store
    healthcheck: { disable: true }
    networks: [inside]
    restart: on-failure
    depends_on: [s3]

networks:
  inside: { internal: true }
  outside:

volumes:
  records:
  files:
