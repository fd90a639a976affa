"""Whatever holds a table is read as the frame of it would be, and a resent one is recognised."""

import csv
import gzip
import io
import sqlite3

import fsspec
import grpc
import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy
from hypothesis import given
from hypothesis import strategies as st

import causecast
from causecast.v1 import forecasts_pb2 as pb
from causecast.v1.forecasts_pb2_grpc import ForecastServiceStub
from causecast_models.tables.reader import read_table
from causecast_server.store.fingerprints import fingerprint
from tests.harness import CONFOUNDED, confounded, refused

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


class OnlyAStream:
    """As a Polars frame or a DuckDB relation is to us."""

    def __init__(self, frame):
        self.__arrow_c_stream__ = pa.Table.from_pandas(frame).__arrow_c_stream__


def cursor_of(frame):
    frame.to_sql("rows", database := sqlite3.connect(":memory:"), index=False)
    return database.execute("select * from rows")


def result_of(frame):
    database = sqlalchemy.create_engine("sqlite://").connect()
    frame.to_sql("rows", database, index=False)
    return database.exec_driver_sql("select * from rows")


def url_of(frame):
    fsspec.filesystem("memory").pipe("/bucket/a.csv.gz", gzip.compress(as_csv(frame)))
    return "memory://bucket/a.csv.gz"


def folder_of(frame):
    for name, part in (("0.parquet", frame[:100]), ("1.parquet", frame[100:])):
        fsspec.filesystem("memory").pipe(f"/bucket/parts/{name}", part.to_parquet(index=False))
    fsspec.filesystem("memory").pipe("/bucket/parts/_SUCCESS", b"")
    return "memory://bucket/parts"


def as_csv(frame):
    return frame.to_csv(index=False).encode()


SOURCES = {
    "stream": OnlyAStream,
    "reader": lambda frame: pa.Table.from_pandas(frame).to_reader(50),
    "records": lambda frame: frame.to_dict("records"),
    "generator": lambda frame: iter(frame.to_dict("records")),
    "columns": lambda frame: frame.to_dict("list"),
    "text records": lambda frame: csv.DictReader(io.StringIO(frame.to_csv(index=False))),
    "binary file": lambda frame: io.BytesIO(frame.to_parquet()),
    "text file": lambda frame: io.StringIO(frame.to_csv(index=False)),
    "cursor": cursor_of,
    "sqlalchemy": result_of,
    "url": url_of,
    "folder at a url": folder_of,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_each_kind_of_source_is_read_as_its_frame_is(cc, kind):
    frame = confounded(rows=150).round(6)
    options = CONFOUNDED | {"method": "regression"}
    expected = cc.estimate_effect(frame, **options).estimate
    assert cc.estimate_effect(SOURCES[kind](frame), **options).estimate == pytest.approx(expected)


def test_a_gap_does_not_round_the_long_codes_of_records(cc):
    rows = [{"id": 2**60 + 1, "x": 1}, {"id": 2**60 + 2, "x": 2}, {"x": 3}]
    name = cc.upload(rows).name.removeprefix("datasets/")
    assert cc.upload(io.StringIO(f"x,id\n3,\n1,{2**60 + 1}\n2,{2**60 + 2}"), name).rows == 3


def test_what_is_no_table_is_refused_with_the_cause(cc):
    with refused("UNREADABLE_FILE", "memory://bucket/absent.csv: there is no such file") as caught:
        cc.upload("memory://bucket/absent.csv?signature=secret")
    assert "secret" not in str(caught.value)
    with refused("UNREADABLE_FILE", "Protocol not known"):
        cc.upload("nosuch://a.csv")
    with refused("INVALID_TABLE", "has not run a query"):
        cc.upload(sqlite3.connect(":memory:").cursor())
    (closed := io.StringIO()).close()
    with refused("UNREADABLE_FILE", "closed"):
        cc.upload(closed)
    for wrong in ([1, 2], 5, {"a": [1], "b": [1, 2]}, pd.Series([1])):
        with refused("INVALID_TABLE"):
            cc.upload(wrong)


def test_an_upload_that_is_resent_in_another_order_takes_the_later_order(cc):
    frame = confounded()
    cc.upload(frame[:20], "resent")
    cc.upload(frame[:20].iloc[::-1, ::-1], "resent")
    assert cc.dataset("resent").columns == list(frame)[::-1]
    with refused("DATASET_EXISTS"):
        cc.upload(frame[:21], "resent")
    cc.delete_dataset("resent")


CELLS = st.sampled_from(["", "a", "b", "ab", "1"])
TABLES = st.lists(st.tuples(CELLS, CELLS), max_size=4)


@given(TABLES, TABLES, st.randoms())
def test_fingerprints_agree_just_when_the_rows_do(one, other, random):
    def of(rows):
        columns = {name: pa.array([r[i] for r in rows], pa.string()) for i, name in enumerate("xy")}
        return fingerprint(pa.table(columns))

    assert of(one) == of(random.sample(one, len(one)))
    assert (of(one) == of(other)) == (sorted(one) == sorted(other))
    assert of([("a", "b"), ("b", "a")]) != of([("a", "a"), ("b", "b")])
    assert of([*one, ("a", "b"), ("a", "b")]) != of(one)


def test_a_fingerprint_is_what_stores_hold_and_takes_any_column():
    assert fingerprint(read_table(b"date,n\n2024-01-01,2\n")).startswith("9b58e62e372d4cef")
    odd = {"raw": [b"\xff"], "list": [[1]], "gap": [None], "span": pd.to_timedelta(["1D"])}
    assert fingerprint(read_table(pd.DataFrame(odd).to_parquet()))


@pytest.fixture(scope="module")
def fed(cc, town):
    early = town.events[town.events.date <= town.date(59)]
    return cc.train_forecaster(early, outcome="unrest", treatments=[], name="fed")


def day(town, number):
    return town.events[town.events.date == town.date(number)]


def calls_during(server, work):
    before = len(server.lines)
    work()
    return [line["method"].rpartition("/")[2] for line in server.lines[before:] if "method" in line]


def test_a_small_append_is_one_call_and_counts_once_however_it_is_resent(server, fed, town):
    rows = day(town, 60)
    assert calls_during(server, lambda: fed.append(rows, "60")) == ["AppendEvents"]
    shuffled = rows.sample(frac=1, random_state=0).iloc[:, ::-1]
    large = io.BytesIO(as_csv(shuffled) + b"\n" * 2**20)
    assert "UploadDataset" in calls_during(server, lambda: fed.append(large, "60"))
    for again in (shuffled, url_of(shuffled), shuffled.to_dict("records"), cursor_of(shuffled)):
        assert fed.append(again, "60").duplicate
    for other in (rows[1:], pd.concat([rows, rows[:1]]), rows.assign(count=rows["count"] + 1)):
        with refused("BATCH_ID_REUSED"):
            fed.append(other, "60")


def test_rows_in_the_request_are_the_same_batch_as_their_table(server, fed, town):
    rows = day(town, 61)
    records = rows.astype({"date": str}).to_dict("records")
    with grpc.insecure_channel(server.address) as channel:

        def append(**fields):
            try:
                request = pb.AppendEventsRequest(name="models/fed", **fields)
                return ForecastServiceStub(channel).AppendEvents(request)
            except grpc.RpcError as error:
                raise causecast.Error.from_call(error, "") from None

        assert append(rows=records, batch_id="61").events == rows["count"].sum()
        assert fed.append(rows, "61").duplicate
        with refused("TOO_MANY_ROWS", "Upload"):
            append(rows=records[:1] * 1_001)
        with refused("INVALID_OPTION", "twice"):
            append(rows=records, events="datasets/a")
        with refused("INVALID_OPTION", "'a.csv', which no field names"):
            append(rows=records, files={"a.csv": {"content": as_csv(rows)}})


def test_a_night_with_no_records_is_no_table(fed, town):
    assert fed.append([], observed_until=town.date(62)).last_period == town.date(62)


def test_an_inline_file_that_cannot_be_read_is_named(fed, tmp_path):
    (path := tmp_path / "night.csv").write_text("date,location\n1,2,3\n4,5\n6,7\n")
    with refused("RAGGED_ROW", "night.csv: "):
        fed.append(path)


@pytest.mark.parametrize("form", ["dns:///{}", "dns:{}", "ipv4:{}", "ipv4:{0},{0}"])
def test_loopback_in_grpc_s_own_spellings_needs_no_tls(server, form):
    with causecast.connect(form.format(server.address)) as cc:
        assert isinstance(cc.datasets(), list)


def test_the_http_address_is_not_taken_for_grpc_s(server):
    with refused("INVALID_OPTION", "speaks gRPC"):
        causecast.connect(server.url)
