"""A home folder on a small file system, which another program fills."""

import subprocess
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

import causecast
from tests.harness import CONFOUNDED, Server, confounded, eventually, refused


@pytest.fixture
def disk(tmp_path):
    """A tmpfs of 40 MB, and the prefix that runs a command where it is mounted."""
    sandbox = ["bwrap", "--dev-bind", "/", "/", "--size", str(40 * 10**6), "--tmpfs", tmp_path]
    command = [*sandbox, "sh", "-c", "echo $$; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        pid = int(holder.stdout.readline())
        yield Path(f"/proc/{pid}/root{tmp_path}"), ["nsenter", "--mount", f"--target={pid}"]


def fill(folder):
    with suppress(OSError), (folder / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**16))


def test_a_full_disk_is_reported_and_can_be_emptied(disk, tmp_path):
    folder, prefix = disk
    with (
        Server(tmp_path, prefix=prefix, metrics_listen="127.0.0.1:0") as server,
        causecast.connect(server.address) as cc,
        grpc.insecure_channel(server.address) as channel,
    ):

        def is_serving(name):
            status = HealthStub(channel).Check(HealthCheckRequest(service=name)).status
            return status == HealthCheckResponse.SERVING

        study = cc.estimate_effect(cc.upload(confounded(), "first"), **CONFOUNDED)
        cc.upload(confounded(), "second")
        fill(folder)
        with refused("DISK_FULL"):
            cc.upload(confounded(rows=5000))
        eventually(lambda: not is_serving("disk"))
        assert (is_serving(""), is_serving("liveness")) == (False, True)
        with pytest.raises(urllib.error.HTTPError) as caught:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://{server.metrics_address}/ready"
            )
        assert caught.value.read() == b"DISK_FULL\n"
        errors = {
            (line["message"], line["reason"]) for line in server.lines if line["level"] == "error"
        }
        assert errors == {("call", "DISK_FULL"), ("The disk is full", "DISK_FULL")}

        cc.delete_dataset("first")
        fill(folder)
        assert cc.study(study.name).estimate == study.estimate
        server.kill()

    fill(folder)
    with Server(tmp_path, prefix=prefix) as server, causecast.connect(server.address) as cc:
        cc.delete_study(study.name)
        assert ([dataset.name for dataset in cc.datasets()], cc.studies()) == (
            ["datasets/second"],
            [],
        )
        (folder / "filler").unlink()
        assert cc.estimate_effect("datasets/second", **CONFOUNDED).estimate == study.estimate
