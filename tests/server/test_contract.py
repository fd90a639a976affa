"""The generated stubs alone, over a real socket."""

import re
import threading
from pathlib import Path

import grpc
import pytest
from google.longrunning import operations_pb2, operations_pb2_grpc
from google.protobuf.descriptor_pool import DescriptorPool
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse
from grpc_status import rpc_status

from causecast.v1 import datasets_pb2, effects_pb2, forecasts_pb2
from causecast.v1.datasets_pb2_grpc import DatasetServiceStub
from causecast.v1.effects_pb2_grpc import EffectServiceStub
from causecast.v1.forecasts_pb2_grpc import ForecastServiceStub
from tests.harness import CONFOUNDED, confounded, eventually, refused, taken_up

CSV = confounded().to_csv(index=False).encode()


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as opened:
        yield opened


def header(**fields):
    return datasets_pb2.UploadDatasetRequest(header=fields)


def chunk(data):
    return datasets_pb2.UploadDatasetRequest(chunk=data)


def upload(channel, *parts):
    return DatasetServiceStub(channel).UploadDataset(iter(parts))


def failure(call, *arguments):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments)
    info = error_details_pb2.ErrorInfo()
    assert rpc_status.from_call(caught.value).details[0].Unpack(info)
    return caught.value.code().name, info.reason


def test_health_and_reflection(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    services = [name for name in database.get_services() if not name.startswith("grpc.")]
    protos = (Path(__file__).parents[2] / "proto").rglob("*.proto")
    declared = re.findall(r"^service (\w+)", "".join(map(Path.read_text, protos)), re.M)
    assert {name.rpartition(".")[2] for name in services} == {*declared, "Operations"}
    for name in services:
        assert DescriptorPool(database).FindServiceByName(name).methods
        reply = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=name)
        )
        assert reply.status == reply.SERVING
    listed = health_pb2_grpc.HealthStub(channel).List(health_pb2.HealthListRequest()).statuses
    assert {name for name in listed if listed[name] == reply} == {"", "disk", "liveness", *services}


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_answers_under_both_names_and_describes_itself(channel, version):
    name = f"grpc.reflection.{version}.ServerReflection"
    request = ServerReflectionRequest(list_services="").SerializeToString()
    (reply,) = channel.stream_stream(f"/{name}/ServerReflectionInfo")(iter([request]))
    assert name in str(ServerReflectionResponse.FromString(reply).list_services_response)
    (method,) = (
        DescriptorPool(ProtoReflectionDescriptorDatabase(channel)).FindServiceByName(name).methods
    )
    assert method.input_type.full_name == f"{name}Request"


def test_a_study_from_upload_to_result_and_a_safe_retry(channel):
    dataset = upload(channel, header(temporary=True), chunk(CSV[:101]), chunk(CSV[101:]))
    assert (dataset.rows, dataset.columns) == (400, ["t", "y", "x", "z", "group"])
    request = effects_pb2.EstimateEffectRequest(
        dataset=dataset.name, columns=CONFOUNDED, request_id="once"
    )
    effects, operations = EffectServiceStub(channel), operations_pb2_grpc.OperationsStub(channel)
    operation = effects.EstimateEffect(request)
    while not operation.done:
        operation = operations.WaitOperation(
            operations_pb2.WaitOperationRequest(name=operation.name)
        )
    study = effects_pb2.Study()
    assert operation.response.Unpack(study)
    assert study.ci_low < 2 < study.ci_high
    assert effects.GetStudy(effects_pb2.GetStudyRequest(name=study.name)) == study

    gone = datasets_pb2.GetDatasetRequest(name=dataset.name)
    assert failure(DatasetServiceStub(channel).GetDataset, gone) == (
        "NOT_FOUND",
        "DATASET_NOT_FOUND",
    )
    assert effects.EstimateEffect(request) == operation
    request.options.estimand = "ate"
    assert failure(effects.EstimateEffect, request) == ("ALREADY_EXISTS", "REQUEST_ID_REUSED")


@pytest.mark.parametrize(
    ("parts", "code", "reason"),
    [
        ([], "INVALID_ARGUMENT", "BROKEN_UPLOAD"),
        ([chunk(CSV)], "INVALID_ARGUMENT", "BROKEN_UPLOAD"),
        ([header(), chunk(CSV), header()], "INVALID_ARGUMENT", "BROKEN_UPLOAD"),
        ([header(size_bytes=len(CSV) + 1), chunk(CSV)], "INVALID_ARGUMENT", "BROKEN_UPLOAD"),
        ([header(), chunk(CSV[:-25])], "INVALID_ARGUMENT", "RAGGED_ROW"),
        ([header(), chunk(b"PAR1 and then noise")], "INVALID_ARGUMENT", "UNREADABLE_FILE"),
        ([header(dataset_id="../escape"), chunk(CSV)], "INVALID_ARGUMENT", "INVALID_NAME"),
        ([header(size_bytes=2**40)], "RESOURCE_EXHAUSTED", "FILE_TOO_LARGE"),
    ],
)
def test_a_broken_upload_stores_nothing(server, channel, parts, code, reason):
    before = server.files
    assert failure(upload, channel, *parts) == (code, reason)
    assert server.files == before


def test_a_cancelled_upload_stores_nothing(server, cc, channel):
    sent, cancelled = threading.Event(), threading.Event()

    def parts():
        yield header(dataset_id="abandoned")
        yield chunk(CSV)
        sent.set()
        cancelled.wait()

    start, tag = DatasetServiceStub(channel).UploadDataset.future, [("x-request-id", "abandoned")]
    call = taken_up(channel, lambda: start(parts(), metadata=tag))
    sent.wait()
    call.cancel()
    cancelled.set()
    (line,) = eventually(lambda: server.logged(request_id="abandoned"))
    assert line["code"] == "CANCELLED"
    with refused("DATASET_NOT_FOUND"):
        cc.dataset("abandoned")


def test_lists_come_in_pages(channel):
    names = [upload(channel, header(dataset_id=f"zz-{i}"), chunk(CSV)).name for i in range(5)]
    assert upload(channel, header(dataset_id="zz-0"), chunk(CSV)).name == names[0]
    assert failure(upload, channel, header(dataset_id="zz-0"), chunk(b"a,b"))[0] == "ALREADY_EXISTS"
    request, seen = datasets_pb2.ListDatasetsRequest(page_size=2), []
    while True:
        page = DatasetServiceStub(channel).ListDatasets(request)
        assert 1 <= len(page.datasets) <= 2
        seen += [dataset.name for dataset in page.datasets]
        if not page.next_page_token:
            break
        request.page_token = page.next_page_token
    assert seen[-5:] == names


def test_a_huge_name_still_gets_its_own_status(channel, served):
    request = forecasts_pb2.WhatIfRequest(name="models/town", treatment="語" * 100_000)
    assert failure(list, ForecastServiceStub(channel).WhatIf(request)) == (
        "INVALID_ARGUMENT",
        "UNKNOWN_TREATMENT",
    )


def test_a_long_answer_comes_in_parts_that_name_their_version(channel, served):
    request = forecasts_pb2.ForecastRequest(
        name="models/town", start="2022-01-01", quantiles=[i / 20 for i in range(1, 20)]
    )
    parts = list(ForecastServiceStub(channel).Forecast(request))
    assert len(parts) > 1
    assert sum(len(part.rows) for part in parts) == 240 * 9 * 2
    assert (parts[0].source.model, parts[0].source.version) == ("models/town", 1)
