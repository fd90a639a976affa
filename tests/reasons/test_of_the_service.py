"""The errors of the client, the server and the store that no other test meets."""

import sqlite3
import zipfile
from contextlib import closing

import grpc
import pytest
from google.rpc.status_pb2 import Status

import causecast
from causecast.v1.effects_pb2 import GetStudyRequest
from causecast.v1.effects_pb2_grpc import EffectServiceStub
from causecast.v1.forecasts_pb2 import ReadBacktestPredictionsRequest
from causecast.v1.forecasts_pb2_grpc import ForecastServiceStub
from causecast.v1.graphs_pb2 import Graph
from causecast_server.contract import JOBS
from causecast_server.errors import reason_of
from causecast_server.jobs import job
from causecast_server.settings import Settings, check_names
from causecast_server.store import Store, jobs
from tests.harness import CONFOUNDED, confounded, refused

ROLES = CONFOUNDED | {"method": "ipw"}


def reason_of_call(call, *arguments):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments)
    return causecast.Error.from_call(caught.value, "").reason


def test_a_file_that_cannot_be_written_is_named(cc, tmp_path):
    with refused("UNWRITABLE_FILE", "absent"):
        cc.import_graph("a -> b").export(tmp_path / "absent" / "graph.csv")


def test_the_client_alone_starts_no_server(monkeypatch):
    monkeypatch.setattr("causecast.transport.local.find_spec", lambda _: None)
    with refused("SERVER_NOT_INSTALLED", "address"):
        causecast.connect()


def test_bytes_that_are_no_message_are_refused(server):
    with grpc.insecure_channel(server.address) as channel:
        call = channel.unary_unary("/causecast.v1.ModelService/GetModel")
        assert reason_of_call(call, b"\xff\xff") == "MALFORMED_REQUEST"


@pytest.mark.parametrize("kind", JOBS)
def test_a_job_with_no_table_is_refused_before_it_is_queued(server, kind):
    method = JOBS[kind]
    with grpc.insecure_channel(server.address) as channel:
        call = channel.unary_unary(f"/{method.containing_service.full_name}/{method.name}")
        assert reason_of_call(call, b"") == "INVALID_NAME"


@pytest.mark.parametrize(
    ("ask", "reason"),
    [
        ("dataset", "DATASET_NOT_FOUND"),
        ("graph", "GRAPH_NOT_FOUND"),
        ("job", "OPERATION_NOT_FOUND"),
        ("model", "MODEL_NOT_FOUND"),
        ("study", "STUDY_NOT_FOUND"),
    ],
)
def test_what_is_not_stored_is_not_found(cc, ask, reason):
    with refused(reason, "'absent'"):
        getattr(cc, ask)("absent")


def test_only_a_backtest_has_predictions(server, cc):
    cc.estimate_effect(confounded(), **ROLES)
    request = ReadBacktestPredictionsRequest(
        name=next(j for j in cc.jobs() if j.kind == "study").name
    )
    with grpc.insecure_channel(server.address) as channel:
        replies = ForecastServiceStub(channel).ReadBacktestPredictions(request)
        assert reason_of_call(list, replies) == "BACKTEST_NOT_FOUND"


def test_a_file_must_be_in_its_archive(cc, tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for name in ("north.csv", "south.csv"):
            archive.writestr(name, "a,b\n1,2\n")
    with refused("UNKNOWN_FILE", "north.csv"):
        cc.upload(f"{tmp_path}/both.zip#nort.csv")


def test_a_setting_s_name_is_checked():
    with refused("UNKNOWN_SETTING", "'workers'"):
        check_names(["WORKERS", "wrokers"])


def test_a_name_holds_one_table(cc):
    cc.upload(confounded(rows=10), "taken")
    with refused("DATASET_EXISTS"):
        cc.upload(confounded(rows=11), "taken")


def test_a_stored_study_is_read_by_its_kind_and_its_rows_expire(server, cc):
    group = cc.estimate_effect(confounded(), **ROLES | {"outcome": ["y", "z"], "covariates": "x"})
    with grpc.insecure_channel(server.address) as channel:
        request = GetStudyRequest(name=group.name)
        assert reason_of_call(EffectServiceStub(channel).GetStudy, request) == "WRONG_KIND"

    study = cc.estimate_effect(confounded(), **ROLES)
    with closing(sqlite3.connect(server.home / "causecast.db", 60)) as database, database:
        name = study.name.removeprefix("studies/")
        database.execute("UPDATE study_rows SET expires = 0 WHERE study = ?", [name])
    with refused("ROWS_EXPIRED"):
        study.rows()


def test_a_stored_file_that_has_gone_is_reported(server, cc):
    before = server.files
    stored = cc.upload(confounded(seed=77, rows=30))
    (file,) = server.files - before
    file.unlink()
    with refused("FILE_MISSING"):
        cc.describe(stored)


def test_a_job_that_has_not_run_cannot_be_deleted_and_fails_on_a_threaded_worker(
    tmp_path, monkeypatch
):
    store, holder = Store(Settings(home=tmp_path)), jobs.Holder("one", False)
    name = store.jobs.submit("study", b"", "", [], holder)
    with refused("JOB_UNFINISHED"):
        store.jobs.delete(name)
    monkeypatch.setattr(job, "worker_store", lambda: store)
    job.execute(store.jobs.claim(holder), may_run=False)
    assert reason_of(Status.FromString(store.jobs.get(name).result)) == "WORKER_MISCONFIGURED"


def test_a_fit_does_not_overwrite_a_graph_that_was_replaced_meanwhile(tmp_path):
    store, graph = Store(Settings(home=tmp_path)), Graph(name="graphs/g")

    def put(content, was=""):
        with store.database.transaction(content) as transaction:
            store.graphs.put(transaction, graph, replace=True, was=was)
        return store.graphs.file(graph.name)

    first = put(b"first")
    put(b"second")
    with refused("GRAPH_CHANGED"):
        put(b"the first, fitted", was=first)
