# From the repository's root:  docker build -f docker/Dockerfile -t causecast .
# BASE is any Debian image with Python 3.11 and its venv module.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
# One of these must lead pip to PyTorch's CPU build. This stops rather than take the CUDA one.
ARG PIP_EXTRA_INDEX_URL
ARG PIP_FIND_LINKS
ARG PIP_CERT
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/src/constraints.txt
COPY constraints.txt /src/
RUN python3 -m venv /opt/causecast && /opt/causecast/bin/pip install "$(grep ^torch== /src/constraints.txt)+cpu"
COPY pyproject.toml README.md /src/
COPY client/causecast /src/client/causecast
COPY server /src/server
COPY models /src/models
RUN /opt/causecast/bin/pip install '/src[cluster,tracing]'

FROM ${BASE}
# LightGBM needs libgomp. Any user id may write to /data, and what it stores there is its alone.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home causecast && install -d -m 1777 /data
COPY --from=build /opt/causecast /opt/causecast
# Beyond loopback, the server refuses to start until it is given credentials. Temporary files and
# caches go to /data too, so the rest can be read-only.
ENV PATH=/opt/causecast/bin:$PATH \
    TMPDIR=/data \
    XDG_CACHE_HOME=/data/cache \
    CAUSECAST_HOME=/data \
    CAUSECAST_LISTEN=0.0.0.0:50051 \
    CAUSECAST_HTTP=0.0.0.0:8080 \
    CAUSECAST_METRICS_LISTEN=0.0.0.0:9090
USER 10001
VOLUME /data
# 9090 has the probes and the metrics. It asks for no token, so it is left unpublished.
EXPOSE 50051 8080
HEALTHCHECK --interval=10s --start-period=30s CMD ["python", "-m", "causecast_server.probe"]
ENTRYPOINT ["causecast"]
CMD ["serve"]
