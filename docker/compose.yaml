# One node, on this machine's loopback. Set CAUSECAST_WRITE_TOKENS, then: docker compose up
name: causecast

services:
  server:
    image: causecast
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: [PIP_EXTRA_INDEX_URL]
    environment:
      CAUSECAST_WRITE_TOKENS: ${CAUSECAST_WRITE_TOKENS:?make one with openssl rand -hex 32}
      CAUSECAST_READ_TOKENS: ${CAUSECAST_READ_TOKENS:-}
      # Safe only while the ports are published on loopback alone. Otherwise give it a certificate.
      CAUSECAST_ALLOW_PLAINTEXT: "true"
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    volumes: ["data:/data"]
    init: true
    read_only: true
    restart: unless-stopped
    stop_grace_period: 40s

volumes:
  data:
