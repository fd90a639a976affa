"""Uploads as they arrive: folders, long files, stalls and long headers."""

import threading

import grpc
import numpy as np
import pandas as pd
import pytest

import causecast
from causecast.v1.datasets_pb2 import UploadDatasetRequest
from causecast.v1.datasets_pb2_grpc import DatasetServiceStub
from tests.harness import CONFOUNDED, Server, confounded, refused


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    settings = {"stall_seconds": 1, "max_concurrent_uploads": 2}
    with (
        Server(tmp_path_factory.mktemp("home"), **settings) as server,
        causecast.connect(server.address) as client,
    ):
        yield server, client


def test_every_format_gives_one_estimate(impatient, tmp_path):
    _, cc = impatient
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
    (tmp_path / "folder" / "_delta_log").mkdir()
    with refused("UNREADABLE_FILE", "Delta"):
        cc.upload(tmp_path / "folder")


def test_date_format_stays_with_a_stored_table(impatient):
    _, cc = impatient
    stored = cc.upload(pd.DataFrame({"day": ["Jan-21", "Jan-22"]}), date_format="%b-%y")
    assert cc.describe(stored).summary[0] == "2021-01-01 to 2022-01-01"
    with refused("INVALID_OPTION", "date_format"):
        cc.upload(confounded(), date_format="dmy")


def test_a_long_file_is_stored_whole_or_not_at_all(impatient, tmp_path):
    server, cc = impatient
    text = "a,b\n" + "0,some words to fill the row\n1,x\n" * 500_000
    (path := tmp_path / "long.csv").write_text(text + "1,2,3\n")
    before = set(server.home.rglob("*"))
    with refused("RAGGED_ROW"):
        cc.upload(path)
    assert set(server.home.rglob("*")) == before
    path.write_text(text)
    assert cc.upload(path).rows == 10**6


@pytest.mark.parametrize("trickle", [b"", b"1"])
def test_a_stalled_upload_gives_up_its_slot(impatient, trickle):
    server, cc = impatient
    done = threading.Event()

    def stalled():
        if trickle:
            yield UploadDatasetRequest(header={})
        while not done.wait(0.1):
            yield from [UploadDatasetRequest(chunk=trickle)] * len(trickle)

    with grpc.insecure_channel(server.address) as channel:
        stub = DatasetServiceStub(channel)
        calls = [stub.UploadDataset.future(stalled(), timeout=60) for _ in range(2)]
        assert [call.code().name for call in calls] == ["ABORTED"] * 2
        assert cc.upload(confounded(rows=10)).rows == 10
    done.set()


def test_tables_with_long_headers_can_be_listed(impatient):
    _, cc = impatient
    frame = pd.DataFrame(np.zeros((1, 9)), columns=[letter * 10**5 for letter in "abcdefghi"])
    names = {cc.upload(frame).name for _ in range(6)}
    listed = [dataset for dataset in cc.datasets() if dataset.name in names]
    assert [dataset.columns for dataset in listed] == [list(frame)] * 6
    with refused("HEADER_TOO_LONG"):
        cc.upload(frame.add_suffix("x" * 10**5))
