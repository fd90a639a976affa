"""Runs the Kubernetes manifests' containers as `compose.py` runs a compose file's services.

Each gets the arguments, variables, secrets and mounts that its manifest gives it, and the variables
that Kubernetes adds for every Service. PostgreSQL and S3 come from the cluster's compose file.
"""

import json
import re
import secrets
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import psutil
import trustme
import yaml

import causecast
from causecast_models.simulation.city import City, Mechanism
from tests.cluster import compose
from tests.harness import PATIENCE, eventually

FOLDER = compose.DOCKER / "kubernetes"
LISTENERS = ("CAUSECAST_LISTEN", "CAUSECAST_HTTP", "CAUSECAST_METRICS_LISTEN")


def manifests(kind=""):
    files = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())["resources"]
    found = [one for file in files for one in yaml.safe_load_all((FOLDER / file).read_text())]
    return [one for one in found if kind in ("", one["kind"])]


def service_links():
    links = {}
    for service in manifests("Service"):
        name = service["metadata"]["name"].upper().replace("-", "_")
        links[f"{name}_SERVICE_HOST"] = "127.0.0.1"
        for port in service["spec"]["ports"]:
            label, number = port["name"].upper().replace("-", "_"), port["port"]
            links[f"{name}_SERVICE_PORT_{label}"] = links[f"{name}_SERVICE_PORT"] = str(number)
            links[f"{name}_PORT_{number}_TCP"] = links[f"{name}_PORT"] = f"tcp://127.0.0.1:{number}"
    return links


class Pod(compose.Container):
    """One container of a pod. With one network for all, `shift` is added to its ports."""

    def __init__(self, pod, spec, stored, folder, shift=0):
        self.spec, self.shift, env = spec, shift, service_links()

        def expanded(text):
            return re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], text)

        for source in spec.get("envFrom", ()):
            env |= stored[source["secretRef"]["name"]]
        for variable in spec["env"]:
            if "value" in variable:
                env[variable["name"]] = expanded(variable["value"])
                continue
            wanted = variable["valueFrom"]["secretKeyRef"]
            if wanted["key"] in stored[wanted["name"]] or not wanted.get("optional"):
                env[variable["name"]] = stored[wanted["name"]][wanted["key"]]
        service = {
            "image": spec["image"],
            "entrypoint": None,
            "command": list(map(expanded, spec["args"])),
            "environment": env,
            "read_only": spec["securityContext"]["readOnlyRootFilesystem"],
        }
        super().__init__(f"{spec['name']}-{shift}", service, folder)
        for name in LISTENERS:
            host, port = self.env[name].split(":")
            self.env[name] = f"{host}:{int(port) + shift}"

        self.mounts, volumes = {}, {volume["name"]: volume for volume in pod["volumes"]}
        for mount in spec["volumeMounts"]:
            (path := folder / f"{self.name}-{mount['name']}").mkdir()
            self.mounts[mount["mountPath"]] = path
            if secret := volumes[mount["name"]].get("secret"):
                held = stored[secret["secretName"]]
                for item in secret.get("items") or [{"key": key, "path": key} for key in held]:
                    (path / item["path"]).write_text(held[item["key"]])

    def port(self, name):
        (found,) = (one for one in self.spec["ports"] if one["name"] == name)
        return found["containerPort"] + self.shift

    def passes(self, probe):
        assert self.sandbox.poll() is None, "the container has ended"
        request = self.spec[probe]["httpGet"]
        try:
            # The kubelet comes from outside, and so must this address's listener.
            connection = HTTPConnection("127.0.0.2", self.port(request["port"]), timeout=PATIENCE)
            connection.request("GET", request["path"])
            return connection.getresponse().status == 200
        except OSError:
            return False

    def start_until_ready(self):
        self.sandbox = self.start()
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            eventually(lambda probe=probe: self.passes(probe))

    def terminate(self):
        psutil.Process(self.sandbox.pid).children()[0].terminate()


def tls_secret(authority):
    leaf = authority.issue_cert("causecast")
    files = leaf.cert_chain_pems[0], leaf.private_key_pem, authority.cert_pem
    names = "tls.crt", "tls.key", "ca.crt"
    return {name: pem.bytes().decode() for name, pem in zip(names, files, strict=True)}


def main(services, folder):
    compose.up({name: services[name] for name in ("postgres", "s3", "bucket")}, folder, "causecast")
    postgres = compose.Container("check", services["postgres"], folder)
    eventually(lambda: postgres.succeeds(postgres.check))
    stored = {
        "causecast-store": services["bucket"]["environment"],
        "causecast-tokens": {key: secrets.token_hex(16) for key in ("write", "nightly")},
        "causecast-tls": tls_secret(trustme.CA()),
    }
    (deployment,), (nightly,) = manifests("Deployment"), manifests("CronJob")
    pod = deployment["spec"]["template"]["spec"]
    shifts = range(deployment["spec"]["replicas"])
    first, second = (Pod(pod, pod["containers"][0], stored, folder, shift) for shift in shifts)
    for replica in (first, second):
        replica.start_until_ready()
    for port in (port for service in manifests("Service") for port in service["spec"]["ports"]):
        assert port["port"] == first.port(port["targetPort"])

    # The certificate's name resolves only in the containers, so it is renewed for this client's.
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "renewed-ca.pem")
    leaf = authority.issue_cert("causecast", "localhost")
    for replica in (first, second):
        leaf.cert_chain_pems[0].write_to_path(replica.mounts["/certs"] / "tls.crt")
        leaf.private_key_pem.write_to_path(replica.mounts["/certs"] / "tls.key")
    stored["causecast-tls"]["ca.crt"] = authority.cert_pem.bytes().decode()
    token = stored["causecast-tokens"]["write"]
    addresses = ",".join(f"localhost:{replica.port('grpc')}" for replica in (first, second))
    cc = causecast.connect(addresses, token=token, ca_cert=folder / "renewed-ca.pem", retry_for=0)

    town = City(Mechanism(rows=2, columns=2, periods=200, seed=1))
    events = town.events[town.events.event_type == "unrest"]
    model = cc.train_forecaster(events, outcome="unrest", name="city", train_until=town.date(150))
    job = nightly["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    for container in (*job["initContainers"], *job["containers"]):
        assert Pod(job, container, stored, folder).succeeds()
    (retraining,) = cc.jobs(model="city", kind="retraining", state="succeeded")
    assert cc.job(retraining.name).wait().comparison.periods == 14

    def forecast_until_it_has_gone():
        while second.sandbox.poll() is None:
            assert len(model.forecast()) == 4

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(forecast_until_it_has_gone)
        second.terminate()
        eventually(lambda: not second.passes("readinessProbe"))
        assert second.passes("livenessProbe")
        load.result()
    assert second.sandbox.returncode == 0


if __name__ == "__main__":
    main(json.load(sys.stdin)["services"], Path(sys.argv[1]))
