"""Uploads as they arrive: folders, long files, stalls and long headers."""

import threading
from contextlib import suppress

import grpc
import numpy as np
import pandas as pd
import pytest

import causecast
from causecast.v1.datasets_pb2 import UploadDatasetRequest
from causecast.v1.datasets_pb2_grpc import DatasetServiceStub
from tests.harness import CONFOUNDED, PATIENCE, Server, confounded, eventually, refused


def test_every_format_gives_one_estimate(cc, tmp_path):
    frame = confounded()
    frame.to_parquet(tmp_path / "folder", partition_cols=["group"])
    (tmp_path / "folder" / "notes.txt").write_text("Not part of the table.")
    frame.to_csv(tmp_path / "a.tar.xz", index=False)
    labelled = frame.assign(group=frame.group.astype("category"))
    labels = {"t": {0: "Usual care", 1: "Surgery"}}
    labelled.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels)
    expected = cc.estimate_effect(frame, **CONFOUNDED).estimate
    for name in ("folder", "a.tar.xz", "a.dta"):
        assert cc.estimate_effect(tmp_path / name, **CONFOUNDED).estimate == pytest.approx(expected)


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/a", "metadata/v1.metadata.json"])
def test_a_lake_s_folder_is_refused_since_it_holds_deleted_rows(cc, tmp_path, log):
    confounded().to_parquet(tmp_path / "a.parquet")
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    with refused("UNREADABLE_FILE", "Delta Lake, Hudi or Iceberg"):
        cc.upload(tmp_path)


def test_a_call_takes_the_options_that_settle_its_file(cc, tmp_path):
    frame = confounded().assign(y=lambda f: (f.y + 20).round(3).map("{:.3f}".format))
    frame.assign(y=frame.y.str.replace(".", ",")).drop(columns=["x", "z"]).to_csv(
        path := tmp_path / "a.csv", index=False
    )
    roles = {"treatment": "t", "outcome": "y", "randomized": True}
    found = [cc.estimate_effect(path, **roles, decimal=mark).estimate for mark in ",."]
    assert found[1] == pytest.approx(1_000 * found[0])
    with refused("INVALID_OPTION", "treatment", "one name"):
        cc.estimate_effect(path, **roles | {"treatment": ["t"]})


def test_date_format_stays_with_a_stored_table(cc):
    stored = cc.upload(pd.DataFrame({"day": ["Jan-21", "Jan-22"]}), date_format="%b-%y")
    assert cc.describe(stored).summary[0] == "2021-01-01 to 2022-01-01"
    with refused("INVALID_OPTION", "date_format"):
        cc.upload(confounded(), date_format="dmy")


def test_a_long_file_is_stored_whole_or_not_at_all(server, cc, tmp_path):
    text = "a,b\n" + "0,some words to fill the row\n1,x\n" * 500_000
    (path := tmp_path / "long.csv").write_text(text + "1,2,3\n")
    before = set(server.home.rglob("*"))
    with refused("RAGGED_ROW"):
        cc.upload(path)
    assert set(server.home.rglob("*")) <= before
    path.write_text(text)
    assert cc.upload(path).rows == 10**6


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    settings = {"stall_seconds": 1, "max_concurrent_uploads": 2, "http": "127.0.0.1:0"}
    with (
        Server(tmp_path_factory.mktemp("home"), **settings) as server,
        causecast.connect(server.address) as client,
    ):
        yield server, client


@pytest.mark.parametrize("trickle", [b"", b"1"])
def test_a_stalled_upload_gives_up_its_slot(impatient, trickle):
    server, cc = impatient
    done = threading.Event()

    def stalled():
        if trickle:
            yield UploadDatasetRequest(header={})
        while not done.wait(0.1):
            yield from [UploadDatasetRequest(chunk=trickle)] * len(trickle)

    def uploaded():
        """On a busy machine a sound upload can pause for a second too."""
        try:
            return cc.upload(confounded(rows=10))
        except causecast.Error as error:
            if error.reason != "UPLOAD_STALLED":
                raise

    with grpc.insecure_channel(server.address) as channel:
        stub = DatasetServiceStub(channel)
        calls = [stub.UploadDataset.future(stalled(), timeout=PATIENCE) for _ in range(2)]
        errors = [causecast.Error.from_call(call.exception(), "") for call in calls]
        assert [(one.code.name, one.reason) for one in errors] == [
            ("ABORTED", "UPLOAD_STALLED")
        ] * 2
        assert eventually(uploaded).rows == 10
    done.set()


def test_a_stalled_http_request_is_dropped(impatient):
    server, cc = impatient
    before = cc.datasets()
    for sent in (10, 2**20 + 10):
        start = f"POST /v1/datasets\nContent-Length: {2**21}\r\n\r\n" + "1" * sent
        with server.begin(start) as stalled:
            assert stalled.recv(12) == b"HTTP/1.1 408"
    with server.begin("GET /v1/models\nAccept: never ends") as stalled, suppress(ConnectionError):
        assert stalled.recv(1) == b""
    assert cc.datasets() == before
    assert {line["level"] for line in server.lines} == {"info"}


def test_tables_with_long_headers_can_be_listed(cc):
    frame = pd.DataFrame(np.zeros((1, 9)), columns=[letter * 10**5 for letter in "abcdefghi"])
    names = {cc.upload(frame).name for _ in range(6)}
    listed = [dataset for dataset in cc.datasets() if dataset.name in names]
    assert [dataset.columns for dataset in listed] == [list(frame)] * 6
    with refused("HEADER_TOO_LONG"):
        cc.upload(frame.add_suffix("x" * 10**5))
