"""Callers that wait, stall or compute for long leave the server to the others."""

import io
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pyarrow as pa
import pytest
from google.longrunning import operations_proto_pb2 as operations
from google.longrunning.operations_pb2_grpc import OperationsStub

import causecast
from causecast.v1.datasets_pb2 import UploadDatasetRequest
from causecast.v1.datasets_pb2_grpc import DatasetServiceStub
from causecast.v1.graphs_pb2 import LearnGraphRequest, SampleGraphRequest
from causecast.v1.graphs_pb2_grpc import GraphServiceStub
from causecast_server.calls.dispatch import MAX_STALLED, MAX_WAITING, SPARE_THREADS
from tests.harness import CONFOUNDED, PATIENCE, Server, confounded, eventually, holding_slots

LIMITS = {"max_concurrent_calls": 3, "max_concurrent_uploads": 2, "max_long_calls": 1}
EXPRESS_SECONDS = 1


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    settings = LIMITS | {"workers": 1, "express_seconds": EXPRESS_SECONDS, "stall_seconds": 600}
    with (
        Server(tmp_path_factory.mktemp("home"), **settings) as server,
        causecast.connect(server.address, retry_for=0) as client,
    ):
        yield server, client


@pytest.fixture
def channel(small):
    with grpc.insecure_channel(small[0].address, [("grpc.http2.bdp_probe", 0)]) as opened:
        yield opened


@pytest.fixture
def silence():
    """The messages of a caller that sends these and then nothing."""

    def messages(*first):
        yield from first
        done.wait()

    done = threading.Event()
    yield messages
    done.set()


@pytest.fixture
def endless(small, channel):
    """Starts a job that outlasts the test."""
    server, cc = small
    dataset = cc.upload(confounded(rows=20_000))

    def start():
        request = LearnGraphRequest(dataset=dataset.name, options={"bootstrap": 1000})
        job = cc.job(GraphServiceStub(channel).LearnGraph(request).name)
        cleanup.callback(stop, job)
        eventually(lambda: job.refresh().state == "running")
        return job

    def stop(job):
        """The next test must find the workers free."""
        job.cancel()
        eventually(lambda: server.logged(message="attempt ended", job=job.name.partition("/")[2]))

    with ExitStack() as cleanup:
        yield start


def test_callers_who_wait_for_a_job_take_no_slot(small, channel, endless):
    job = endless()
    request = operations.WaitOperationRequest(name=job.name)
    waits = [OperationsStub(channel).WaitOperation.future(request) for _ in range(100)]
    for _ in range(20):
        assert small[1].models() == []
    job.cancel()
    assert all(wait.result().name == job.name for wait in waits)


def test_a_short_job_passes_long_ones_and_the_rest_are_told_why_they_wait(
    small, endless, town, caplog
):
    _, cc = small
    first, second = endless(), endless()
    time.sleep(EXPRESS_SECONDS)  # So the second has had its turn, and cannot displace the study.
    training = cc.train_forecaster(town.events, outcome="unrest", wait=False)
    assert cc.estimate_effect(confounded(), **CONFOUNDED).treated_rows > 0
    assert not any(job.refresh().done for job in (first, second))
    second.cancel()
    eventually(lambda: "running: 1, ahead: 0" in training.refresh().waiting_reason)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(cc.job(training.name).wait)
        eventually(lambda: "Waiting for a worker" in caplog.text)
        training.cancel()


@pytest.mark.parametrize(
    "method", ["/causecast.v1.ModelService/ListModels", "/grpc.health.v1.Health/Check"]
)
def test_callers_who_send_nothing_cannot_use_up_the_threads(small, channel, silence, method):
    count = sum(LIMITS.values()) + MAX_WAITING + MAX_STALLED + SPARE_THREADS
    calls = [channel.stream_unary(method).future(silence()) for _ in range(count)]
    eventually(lambda: sum(call.done() for call in calls) >= SPARE_THREADS)
    assert small[1].models() == []


def test_a_stalled_upload_gives_way_to_a_new_one(small, channel, silence):
    upload = DatasetServiceStub(channel).UploadDataset
    calls = holding_slots(lambda: upload.future(silence(UploadDatasetRequest(header={}))), 2)
    with causecast.connect(small[0].address, retry_for=PATIENCE) as cc:
        assert cc.upload(confounded(rows=10)).rows == 10
    ended = eventually(lambda: [call.code().name for call in calls if call.done()])
    assert ended == ["CANCELLED"]


@pytest.fixture(scope="module")
def long_sample(small):
    graph = small[1].import_graph("x -> y <- z, x -> t -> y, group -> y").fit(confounded())
    return SampleGraphRequest(name=graph.resource_name, rows=1_000_000, seed=3)


def test_readers_who_stall_take_no_slot(small, channel, long_sample):
    request = SampleGraphRequest(name=long_sample.name, rows=80_000)
    streams = []
    for _ in range(4):
        streams.append(GraphServiceStub(channel).SampleGraph(request))
        next(streams[-1])
    assert small[1].models() == []


def last_call(server):
    return [line for line in server.lines if line["message"] == "call"][-1]


def test_a_long_call_gets_the_same_answer_in_the_background(small, channel, long_sample):
    server, cc = small

    def sample():
        chunks = GraphServiceStub(channel).SampleGraph(long_sample)
        return pa.ipc.open_stream(io.BytesIO(b"".join(c.data for c in chunks))).read_all()

    alone = sample()
    with ThreadPoolExecutor(2) as pool:
        together = [pool.submit(sample) for _ in range(2)]
    assert all(one.result().equals(alone) for one in together)
    eventually(lambda: sample().equals(alone) and last_call(server)["moved"])
    (background,) = server.children("--private")

    interrupted = GraphServiceStub(channel).SampleGraph(long_sample)
    next(interrupted)  # The rest is more than the connections' buffers hold.
    background.kill()
    with pytest.raises(grpc.RpcError) as caught:
        list(interrupted)
    assert causecast.Error.from_call(caught.value, "").reason == "ANSWER_INTERRUPTED"

    eventually(lambda: sample().equals(alone) and last_call(server)["moved"])
    (idle,) = server.children("--private")
    idle.kill()
    assert sample().equals(alone)
    eventually(lambda: len(server.logged(exit_status=-signal.SIGKILL)) == 2)

    cc.delete_graph(long_sample.name)
    with pytest.raises(grpc.RpcError) as caught:
        sample()
    assert caught.value.code() == grpc.StatusCode.NOT_FOUND


def test_a_caller_that_stalls_is_dropped_in_the_end(tmp_path, silence):
    with Server(tmp_path, stall_seconds=0.2) as server, grpc.insecure_channel(server.address) as c:
        call = c.stream_unary("/causecast.v1.ModelService/ListModels").future(silence())
        assert call.code() == grpc.StatusCode.CANCELLED
