"""Starts a compose file's services without Docker, and uses the result as a client would.

Each service runs its own command with its own variables, in a bubblewrap sandbox that stands in for
its container: a read-only root, its volumes, the other services' names, and a user id that has no
account. They share one private network, which has only loopback. The installed programs stand in
for the images.
"""

import json
import os
import re
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import causecast
from causecast_models.simulation.city import City, Mechanism
from tests.cluster.services import PROGRAMS
from tests.harness import CONFOUNDED, confounded, eventually

DOCKER = Path(__file__).parents[2] / "docker"
STRANGER, POSTGRES = "54321", "999"
GRPC, HTTP = 50051, 8080
REPLACED = {"dev", "proc", "data", "certs", "var"}
# What the postgres image's own entry point does.
START_POSTGRES = """
echo "$POSTGRES_PASSWORD" | initdb -U "$POSTGRES_USER" -A scram-sha-256 --pwfile /dev/stdin -N
echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
exec postgres -h '*' -k ''
"""


def image():
    """The Dockerfile's variables, entry point, command and health check."""
    text = (DOCKER / "Dockerfile").read_text().rpartition("\nFROM ")[2].replace("\\\n", "")
    pairs = re.search(r"^ENV (.*)", text, re.MULTILINE)[1].split()
    lists = [
        json.loads(re.search(rf"^{word}.*?(\[.*\])", text, re.MULTILINE)[1])
        for word in ("ENTRYPOINT", "CMD", "HEALTHCHECK")
    ]
    return dict(pair.split("=") for pair in pairs), *lists


class Container:
    def __init__(self, name, service, folder):
        self.name, self.service, self.folder = name, service, folder
        (data := folder / f"{name}-data").mkdir(mode=0o700)
        self.mounts, self.user, self.env, self.check = {"/data": data}, STRANGER, {}, None
        for volume in service.get("volumes", ()):
            self.mounts[volume["target"]] = volume["source"] if volume["type"] == "bind" else data

        if service["image"] == "causecast":
            self.env, entrypoint, command, self.check = image()
            self.command = service["entrypoint"] or [*entrypoint, *(service["command"] or command)]
        elif service["image"].startswith("postgres"):
            self.command, self.user = ["sh", "-ec", START_POSTGRES], POSTGRES
            self.env = {"PGDATA": "/var/lib/postgresql/data"}
            self.check = service["healthcheck"]["test"][1:]
        else:
            # On this one network, its usual port would be the servers' for HTTP.
            self.command = ["weed", *service["command"], "-volume.port=8088"]
        self.env |= service.get("environment", {})
        self.env["PATH"] = f"{Path(sys.executable).parent}:{PROGRAMS.resolve()}/bin:/usr/bin:/bin"
        self.env |= {k: v for k, v in os.environ.items() if k in ("PYTHONPATH", "OMP_NUM_THREADS")}
        # With one network for all, a server listens on its published port.
        self.ports = {port["target"]: int(port["published"]) for port in service.get("ports", ())}
        if self.ports:
            for name in ("CAUSECAST_LISTEN", "CAUSECAST_HTTP"):
                host, port = self.env[name].split(":")
                self.env[name] = f"{host}:{self.ports[int(port)]}"
            self.env["CAUSECAST_METRICS_LISTEN"] = f"0.0.0.0:{self.ports[GRPC] + 100}"

    def start(self, command=None):
        sandbox = ["bwrap", "--unshare-user", "--uid", self.user, "--gid", self.user]
        for entry in Path("/").iterdir():
            if entry.name not in REPLACED:
                sandbox += ["--ro-bind-try", entry, entry]
        for name in ("hosts", "passwd"):
            sandbox += ["--ro-bind", self.folder / name, f"/etc/{name}"]
        for target, source in self.mounts.items():
            sandbox += ["--ro-bind" if target == "/certs" else "--bind", source, target]
        if not self.service.get("read_only"):
            (scratch := self.folder / f"{self.name}-tmp").mkdir(exist_ok=True)
            sandbox += ["--bind", scratch, "/tmp"]
            # The checkout and its programs may themselves be under /tmp.
            for needed in (DOCKER.parent, sys.prefix, PROGRAMS.resolve()):
                sandbox += ["--ro-bind", needed, needed]
        sandbox += ["--dev", "/dev", "--bind", "/proc", "/proc"]
        sandbox += ["--remount-ro", "/", "--chdir", "/"]
        with (self.folder / f"{self.name}.log").open("a") as log:
            return subprocess.Popen(
                [*sandbox, *(command or self.command)], env=self.env, stdout=log, stderr=log
            )

    def succeeds(self, command=None):
        return self.start(command).wait() == 0


def up(services, folder, *other_hosts):
    hosts = "localhost", *services, *other_hosts, os.uname()[1]
    (folder / "hosts").write_text(f"127.0.0.1 {' '.join(hosts)}\n")
    (folder / "passwd").write_text(f"postgres:x:{POSTGRES}:{POSTGRES}::/:/bin/sh\n")
    started = {}

    def start(name):
        service = services[name]
        for needed, terms in service.get("depends_on", {}).items():
            other = started.get(needed) or start(needed)
            if terms["condition"] == "service_healthy":
                eventually(lambda other=other: other.succeeds(other.check))
        for copy in range(service.get("deploy", {}).get("replicas", 1)):
            started[name] = Container(f"{name}-{copy}", service, folder)
            if service["restart"] == "on-failure":
                eventually(started[name].succeeds)
            else:
                started[name].start()
        return started[name]

    containers = [started.get(name) or start(name) for name in services]
    servers = [container for container in containers if container.service.get("ports")]
    for server in servers:
        eventually(lambda server=server: server.succeeds(server.check))
    return servers


def use(servers, folder):
    token = servers[0].env["CAUSECAST_WRITE_TOKENS"]
    ca_cert = folder / "clients-ca.pem" if "CAUSECAST_TLS_CERT" in servers[0].env else None
    addresses = ",".join(f"localhost:{server.ports[GRPC]}" for server in servers)
    with causecast.connect(addresses, token=token, ca_cert=ca_cert) as cc:
        study = cc.estimate_effect(confounded(), **CONFOUNDED, method="dml")
        assert study.ci_low < 2 < study.ci_high
        assert len(cc.learn_graph(confounded(), columns=["t", "group"]).edges) <= 1
        town = City(Mechanism(rows=2, columns=2, periods=200, seed=1))
        model = cc.train_forecaster(town.events, outcome="unrest", edges=town.edges, treatments=[])
        assert len(model.forecast()) == 4
    for server in servers:
        site = f"{'https' if ca_cert else 'http'}://localhost:{server.ports[HTTP]}"
        request = Request(f"{site}/v1/models/{model.name}:forecast")
        request.add_header("Authorization", f"Bearer {token}")
        trust = HTTPSHandler(context=ssl.create_default_context(cafile=ca_cert))
        reply = build_opener(ProxyHandler({}), trust).open(request)
        assert len(json.load(reply)["rows"]) == 4


if __name__ == "__main__":
    here = Path(sys.argv[1])
    use(up(json.load(sys.stdin)["services"], here), here)
