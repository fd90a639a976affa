import re
import secrets
import threading
from importlib import import_module
from pathlib import Path
from urllib.request import urlopen

import grpc
import pytest
import trustme
from google.longrunning import operations_proto_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2

import causecast
from causecast.v1.common_pb2 import read_only
from causecast_server.settings import Settings
from tests.harness import CONFOUNDED, PATIENCE, Server, confounded, eventually, refused, run

READ, WRITE = secrets.token_hex(16), secrets.token_hex(16)
PROTOS = sorted((Path(__file__).parents[2] / "proto").rglob("*.proto"))
FILES = [
    *(import_module(f"causecast.v1.{proto.stem}_pb2") for proto in PROTOS),
    operations_proto_pb2,
    reflection_pb2,
]
METHODS = [
    m for file in FILES for s in file.DESCRIPTOR.services_by_name.values() for m in s.methods
]
STANDARD_READS = {"GetOperation", "ListOperations", "WaitOperation", "ServerReflectionInfo"}


def only_reads(method):
    return method.name in STANDARD_READS or method.GetOptions().Extensions[read_only]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    settings = {"read_tokens": READ, "write_tokens": f"{secrets.token_hex(16)},{WRITE}"}
    with Server(
        tmp_path_factory.mktemp("home"), metrics_listen="127.0.0.1:0", **settings
    ) as server:
        yield server


def status_of(channel, method, token):
    call = channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
    metadata = [("authorization", f"Bearer {token}")] if token else []
    try:
        list(call(iter([b""]), metadata=metadata))
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def test_every_call_but_health_needs_a_token_of_its_role(guarded):
    denied = {"UNAUTHENTICATED", "PERMISSION_DENIED"}
    with grpc.insecure_channel(guarded.address) as channel:
        for method in METHODS:
            for token in ("", WRITE[:-1], "x" * 32):
                assert status_of(channel, method, token) == "UNAUTHENTICATED", method.name
            assert (status_of(channel, method, READ) in denied) != only_reads(method), method.name
            assert status_of(channel, method, WRITE) not in denied, method.name
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert reply.status == reply.SERVING


def test_a_refused_token_says_what_it_lacks(guarded):
    with causecast.connect(guarded.address) as cc, refused("TOKEN_REQUIRED", "CAUSECAST_TOKEN"):
        cc.models()
    with causecast.connect(guarded.address, token=READ) as cc, refused("READ_ONLY_TOKEN"):
        cc.delete_model("any")


def test_no_job_upload_or_deletion_is_marked_read_only():
    for method in METHODS:
        if method.GetOptions().Extensions[read_only]:
            assert method.output_type.name not in ("Operation", "Empty"), method.name
            assert not method.client_streaming, method.name


def test_a_read_token_may_make_just_those_released_calls_that_it_always_could():
    baseline = FileDescriptorSet.FromString((PROTOS[0].parents[2] / "baseline.binpb").read_bytes())
    released = {m.name for file in baseline.file for s in file.service for m in s.method}
    reads = "(Get|List|Read|Wait|Export|Predict|Query).*"
    questions = "Forecast|WhatIf|RunScenario|RankInterventions|CompareGraphs|SampleGraph"
    questions += "|ChoosePolicy|Diagnose|ExplainForecast|SamplePaths"
    checked = [method for method in METHODS if method.name in released]
    assert len(checked) > 50
    for method in checked:
        assert only_reads(method) == bool(re.fullmatch(f"{reads}|{questions}", method.name))


def test_strangers_who_send_nothing_hold_no_threads(guarded):
    release = threading.Event()
    with grpc.insecure_channel(guarded.address) as channel:
        call = channel.stream_unary("/causecast.v1.ModelService/ListModels")
        silent = call.future(iter(lambda: release.wait() and None, None), timeout=PATIENCE)
        assert silent.code().name == "UNAUTHENTICATED"
        release.set()


def test_logs_and_metrics_tell_of_calls_and_hold_no_secrets(guarded):
    with (
        causecast.connect(guarded.address, token=WRITE) as cc,
        refused("NOT_BINARY", "Confidential"),
    ):
        cc.estimate_effect(confounded().assign(t="Confidential"), **CONFOUNDED)
    with grpc.insecure_channel(guarded.address) as channel:
        metadata = [("authorization", f"Bearer {READ}"), ("x-request-id", "trace-7")]
        channel.unary_unary("/causecast.v1.ModelService/ListModels")(b"", metadata=metadata)

    eventually(lambda: "trace-7" in guarded.log and "attempt ended" in guarded.log)
    lines = guarded.lines
    (traced,) = (line for line in lines if line["request_id"] == "trace-7")
    assert (traced["method"].split("/")[-1], traced["code"]) == ("ListModels", "OK")
    metrics = urlopen(f"http://{guarded.metrics_address}/metrics").read().decode()
    assert 'causecast_job_attempts_total{kind="study",state="failed"} 1' in metrics
    assert (
        'causecast_calls_total{code="OK",method="/causecast.v1.ModelService/ListModels"}' in metrics
    )
    for secret in (READ, WRITE, "Confidential"):
        assert secret not in guarded.log + metrics


def test_tls_with_client_certificates(tmp_path):
    authority, stranger = trustme.CA(), trustme.CA()
    files = {name: tmp_path / name for name in ("ca", "server", "client", "stranger")}
    authority.cert_pem.write_to_path(files["ca"])
    for name, issuer in (("server", authority), ("client", authority), ("stranger", stranger)):
        issuer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(files[name])

    def identity(name):
        return {"client_cert": files[name], "client_key": files[name]}

    settings = {
        "tls_cert": files["server"],
        "tls_key": files["server"],
        "tls_client_ca": files["ca"],
    }
    with Server(tmp_path / "home", **settings) as server:
        with causecast.connect(server.address, ca_cert=files["ca"], **identity("client")) as cc:
            assert cc.models() == []
        trusting = {"ca_cert": files["ca"]}
        for options in ({}, trusting, trusting | identity("stranger"), identity("client")):
            with refused("UNAVAILABLE"), causecast.connect(server.address, **options) as cc:
                cc.models()
        assert [line["code"] for line in server.lines] == ["OK"]


@pytest.mark.parametrize(
    ("settings", "word"),
    [
        ({"listen": "0.0.0.0:1"}, "WRITE_TOKENS"),
        ({"listen": "[::]:1", "allow_plaintext": True}, "WRITE_TOKENS"),
        ({"listen": "0.0.0.0:1", "write_tokens": WRITE}, "allow-plaintext"),
        ({"write_tokens": "short"}, "16"),
        (
            {"dask_scheduler": "tcp://scheduler.invalid:1", "database_url": "postgresql://"},
            "tls://",
        ),
        ({"files_url": "s3://bucket"}, "database_url"),
    ],
)
def test_unsafe_settings_are_refused(settings, word):
    with pytest.raises(ValueError, match=word):
        Settings(**settings).check_exposure()


def test_a_refusal_at_start_is_one_line_that_holds_no_token():
    for arguments, word in (
        (["--listen", "0.0.0.0:0"], "anyone who can reach"),
        (["--set", "write_tokens=hunter2"], "16 ASCII"),
        (["--set", "wrokers=1"], "Did you mean 'workers'"),
    ):
        result = run("serve", *arguments, check=False, timeout=PATIENCE)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
        assert word in result.stderr
        assert "hunter2" not in result.stderr
