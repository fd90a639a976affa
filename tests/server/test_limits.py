"""Past each limit the refusal comes at once, on a server that could not hold what it refuses."""

import gzip
import io
import shutil
import threading

import grpc
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import causecast
from causecast.v1.datasets_pb2 import UploadDatasetRequest
from causecast.v1.datasets_pb2_grpc import DatasetServiceStub
from tests.harness import CONFOUNDED, Server, confounded, eventually, holding_slots, refused
from tests.malformed import send_malformed

MEMORY_CAP = 2 * 10**9


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    if not shutil.which("prlimit"):
        pytest.skip("prlimit is needed to cap memory")
    settings = {"max_upload_bytes": 50 * 10**6, "max_rows": 10**6, "max_concurrent_uploads": 2}
    with (
        Server(
            tmp_path_factory.mktemp("home"), prefix=["prlimit", f"--data={MEMORY_CAP}"], **settings
        ) as server,
        causecast.connect(server.address, retry_for=0) as client,
    ):
        yield server, client


def repeated_text(nest=lambda column: column):
    column = pa.DictionaryArray.from_arrays(np.zeros(500_000, np.int32), ["x" * 200_000])
    pq.write_table(pa.table({"a": nest(column)}), sink := io.BytesIO(), store_schema=False)
    return sink.getvalue()


def packed_arrow():
    block = pa.array(np.zeros(900_000))
    table = pa.table({f"c{index}": block for index in range(400)})
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink := io.BytesIO(), table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: bytes(51 * 10**6), "FILE_TOO_LARGE"),
        (lambda: gzip.compress(bytes(10**7)) * 400, "FILE_TOO_LARGE"),
        (repeated_text, "FILE_TOO_LARGE"),
        (
            lambda: repeated_text(lambda text: pa.StructArray.from_arrays([text], ["s"])),
            "FILE_TOO_LARGE",
        ),
        (packed_arrow, "FILE_TOO_LARGE"),
        (lambda: b"a,b\n" * 5 * 10**6, "TOO_MANY_ROWS"),
        (lambda: b"a," * 10**7 + b"a\n", "TOO_MANY_COLUMNS"),
    ],
)
def test_large_files(capped, tmp_path, content, reason):
    (tmp_path / "file").write_bytes(content())
    with refused(reason):
        capped[1].upload(tmp_path / "file")


def test_many_categories_and_long_panels(capped):
    _, cc = capped
    with refused("TOO_MANY_COLUMNS"):
        cc.estimate_effect(
            confounded(rows=200_000).assign(group=lambda f: (f.index % 20_000).astype(str)),
            **CONFOUNDED,
        )
    dates = [*pd.date_range("2024-01-01", periods=500, freq="h").astype(str), "9024-01-01 00:00:00"]
    events = pd.DataFrame({"date": dates, "location": range(501), "event_type": "x"})
    with refused("GAP_IN_LOG", "9024"):
        cc.train_forecaster(events, outcome="x", period="1h")
    with refused("PANEL_TOO_LARGE"):
        cc.train_forecaster(events[:-1], outcome="x", period="1h", observed_until="2124-01-01")


def test_calls_past_the_limit_are_turned_away_until_one_ends(capped):
    server, cc = capped
    release = threading.Event()

    def endless():
        """It keeps sending, since an upload that has stalled gives way to a new one."""
        yield UploadDatasetRequest(header={})
        while not release.wait(0.05):
            yield UploadDatasetRequest(chunk=b"1")

    def is_busy():
        try:
            return not cc.upload(confounded(rows=10))
        except causecast.Error as error:
            return error.reason == "SERVER_BUSY"

    with grpc.insecure_channel(server.address) as channel:
        calls = holding_slots(
            lambda: DatasetServiceStub(channel).UploadDataset.future(endless()), 2
        )
        assert is_busy()
        assert cc.models() == []
        calls[0].cancel()
        eventually(lambda: not is_busy())
    release.set()


def test_malformed_requests_and_files_get_specific_statuses(server, cc, served):
    statuses = send_malformed(server.address, "town", count=400)
    assert not {"UNKNOWN", "INTERNAL", "UNAVAILABLE", "ABORTED"} & statuses.keys(), statuses
    assert len(served.forecast()) == 18
