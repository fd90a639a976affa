"""Archives, code pages, Parquet and Arrow of every kind, and files that are read in blocks."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causecast_models.tables import delimited, json_lines
from causecast_models.tables.description import describe_columns
from causecast_models.tables.limits import Limits
from tests.harness import refused
from tests.models.tables.test_reading import dates, read, workbook

CSV = b"place,n\nnorth,1\nsouth,2\n"
TABLE = pa.table({"place": ["north", "south"], "n": [1, 2]})


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


def tarred(files, mode="w"):
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode=mode) as archive:
        for name, content in files.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return sink.getvalue()


def parquet(table, **options):
    pq.write_table(table, sink := io.BytesIO(), **options)
    return sink.getvalue()


def arrow(table, new=pa.ipc.new_file, **options):
    with new(sink := io.BytesIO(), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as w:
        w.write_table(table)
    return sink.getvalue()


def texts(table, name):
    labels = table.labels(name, any_text=True, as_spelled=True, allow_missing=True)
    return [(*labels.names, "")[code] for code in labels.codes]


def with_places(column):
    return TABLE.set_column(0, "place", column)


VIEWS = TABLE["place"].chunk(0).cast(pa.string_view())
PACKINGS = {
    "bz2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "zip": zipped({"a/b.csv": CSV, "__MACOSX/a/._b.csv": b"\0", "README.txt": b"Hello"}),
    "zip of gzip": zipped({"b.csv.gz": gzip.compress(CSV)}),
    "zip of a workbook": zipped(
        {"b.xlsx": workbook(A=[["place", "n"], ["north", 1], ["south", 2]])}
    ),
    "tar.gz": tarred({"./b.csv": CSV}, "w:gz"),
    "tar.xz of Parquet": tarred({"b.parquet": parquet(TABLE)}, "w:xz"),
    "partitions": zipped(
        {"place=north/0": parquet(TABLE[:1].drop("place")), "_SUCCESS": b""}
        | {"place=south/0": parquet(pa.table({"n": [2.0]}))}
    ),
    **{
        encoding: parquet(
            TABLE,
            use_dictionary=False,
            column_encoding={"place": encoding, "n": "DELTA_BINARY_PACKED"},
        )
        for encoding in ("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY")
    },
    "Parquet of views": parquet(with_places(VIEWS)),
    "Parquet of bytes": parquet(with_places(TABLE["place"].cast(pa.binary()))),
    "views": arrow(with_places(VIEWS), compression="lz4"),
    "dictionary of views": arrow(
        with_places(pa.DictionaryArray.from_arrays(pa.array([0, 1], pa.uint32()), VIEWS))
    ),
    "run ends": arrow(with_places(pc.run_end_encode(TABLE["place"])), pa.ipc.new_stream),
    "changing dictionaries": arrow(
        with_places(
            pa.chunked_array(pa.array([p]).dictionary_encode() for p in ("north", "south"))
        ),
        pa.ipc.new_stream,
        compression="zstd",
    ),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_packing_gives_the_same_table(packing):
    table = read(PACKINGS[packing])
    assert sorted(table.names) == ["n", "place"]
    assert texts(table, "place") == ["north", "south"]
    assert table.without(np.array([True, False])).numbers("n").tolist() == [2]


@pytest.mark.parametrize("packing", ["bz2", "xz", "zstd", "zip", "tar.gz", "views"])
def test_a_packing_that_is_cut_short_is_refused(packing):
    with refused("UNREADABLE_FILE"):
        read(PACKINGS[packing][:-20])


def test_an_archive_of_several_tables_needs_a_name():
    content = zipped({"data/a.csv": CSV, "data/b.csv": b"x,y\n1,2\n"})
    with refused("AMBIGUOUS_FILE", "data/b.csv", "#data/a.csv"):
        read(content)
    assert read(content, sheet="b.csv").names == ["x", "y"]
    with refused("AMBIGUOUS_FILE", "'place'"):
        read(zipped({"a": parquet(TABLE), "b": parquet(TABLE.drop("place"))}))
    with refused("UNREADABLE_FILE", "Delta"):
        read(zipped({"a.parquet": parquet(TABLE), "_delta_log/0.json": b"{}"}))
    with refused("UNREADABLE_FILE", "Iceberg"):
        read(zipped({"t/data/a.parquet": parquet(TABLE), "t/metadata/v1.metadata.json": b"{}"}))


def test_only_documents_and_system_files_are_passed_over():
    with refused("AMBIGUOUS_FILE", "licenses.csv"):
        read(zipped({"licenses.csv": CSV, "codebook.csv": CSV}))
    others = dict.fromkeys(
        ["LICENSE", "README.txt", "Thumbs.db", "d/desktop.ini", "~$a.xlsx"], b"?"
    )
    assert read(zipped({"license.csv": b"x,y\n1,2\n"} | others)).names == ["x", "y"]


def test_partitions_are_read_as_a_text_files_cells_are():
    part = parquet(TABLE[:1])
    folders = ("dose=1.5/site=a%2Fb", "dose=__HIVE_DEFAULT_PARTITION__/site=c")
    table = read(tarred({f"{folder}/0.parquet": part for folder in folders}))
    assert not table.is_categorical("dose")
    np.testing.assert_equal(table.numbers("dose", allow_missing=True), [1.5, np.nan])
    assert texts(table, "site") == ["a/b", "c"]


def bombs():
    rows, long = b"a,b\n" + b"1,2\n" * 10**5, pa.array(["x" * 10_000])
    yield from (bz2.compress(rows), lzma.compress(rows), zipped({"a": rows}))
    yield tarred({"a": rows}, "w:gz")
    yield zipped({"a.gz": gzip.compress(rows)})
    yield arrow(pa.table({"a": pa.RunEndEncodedArray.from_arrays([1000], long)}))
    views = long.cast(pa.string_view()).buffers()
    repeated = [None, pa.py_buffer(views[1].to_pybytes()[:16] * 1000), views[2]]
    yield arrow(pa.table({"a": pa.Array.from_buffers(pa.string_view(), 1000, repeated)}))
    copies = pa.table({"a": long.take([0] * 1000)})
    yield parquet(copies, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")


@pytest.mark.parametrize("content", list(bombs()), ids=range(8))
def test_nothing_unpacks_past_the_limit(content):
    assert len(content) < 200_000
    with refused("FILE_TOO_LARGE"):
        read(content, limits=Limits(size=200_000))


@pytest.mark.parametrize("write", [arrow, parquet])
def test_unusual_types_are_read_or_named_and_never_stop_the_rest(write):
    key = uuid.UUID(int=7)
    periods = pd.DataFrame({"q": pd.period_range("2020Q1", periods=2, freq="Q")})
    columns = {
        "half": pa.array(np.array([1.5, 2], np.float16)),
        "money": pa.array([Decimal("1.5"), Decimal(2)], pa.decimal32(4, 1)),
        "wide": pa.array([Decimal("1.5"), Decimal(2)], pa.decimal256(50, 1)),
        "key": pa.array([key.bytes, None], pa.uuid()),
        "quarter": pa.Table.from_pandas(periods)["q"],
        "blob": pa.array([b"\xff", None]),
        "lists": pa.array([["a"], None], pa.list_(pa.string_view())),
        "maps": pa.array([{"a": 1}, None], pa.map_(pa.string(), pa.int8())),
        "vectors": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
        "nothing": pa.nulls(2),
        "clock": pa.array([1, 2], pa.time32("ms")),
        "wait": pa.array([1, 2], pa.duration("s")),
    }
    if write is arrow:
        columns["interval"] = pa.array([(1, 2, 3), None], pa.month_day_nano_interval())
        columns["union"] = pa.UnionArray.from_sparse(pa.array([0, 0], pa.int8()), [VIEWS])
    table = read(write(pa.table(columns)))
    for name in ("half", "money", "wide"):
        assert table.numbers(name).tolist() == [1.5, 2]
    assert texts(table, "key") == [str(key), ""]
    assert dates(table, "quarter")[1] == np.datetime64("2020-04-01")
    described = {column.name: column for column in describe_columns(table)}
    assert "list<" in described["lists"].problem
    assert described["blob"].type == "unusable"
    assert read(write(pa.table(columns)[:0])).names == list(columns)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", "Łódź Gdańsk Wrocław Kraków Poznań Białystok"),
        ("cp1250", "Plzeň Třebíč Děčín Břeclav Přerov Kroměříž"),
        ("cp1254", "İzmir Şanlıurfa Muğla Diyarbakır Eskişehir Çankırı"),
        ("cp1252", "Genève Zürich Besançon Málaga Liège Orléans"),
        ("cp1251", "Казань Москва Тверь"),
        ("cp1253", "Αθήνα Λάρισα Πάτρα"),
        ("gbk", "成都 武汉 重庆 北京 上海"),
        ("utf-16-le", "Łódź north"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 40_000])
def test_code_pages_are_detected_however_late_they_show(encoding, names, plain_rows):
    text = "place,n\n" + "north,1\n" * plain_rows + "".join(f"{n},1\n" for n in names.split())
    assert texts(read(text.encode(encoding)), "place")[plain_rows:] == names.split()


def test_a_named_code_page_settles_all_but_unicode():
    for encoding in ("cp1252", "utf-8", "utf-16"):
        table = read("place,n\nTromsø,1\n".encode(encoding), encoding="cp1252")
        assert texts(table, "place") == ["Tromsø"]
    with refused("INVALID_OPTION", "rot13"):
        read(CSV, encoding="rot13")
    with refused("INVALID_OPTION", "'mac_roman'"):
        read(CSV, encoding="x-mac-roman")


@pytest.mark.parametrize(("row", "size"), [(0, 150_000), (0, 6_000_000), (150, 2_400_000)])
def test_a_huge_cell_is_a_cell(row, size):
    shapes = ["POINT (0 0)"] * 200
    shapes[row] = f"POLYGON (({'1 2, ' * (size // 5)}))"
    table = read(pd.DataFrame({"shape": shapes, "n": range(200)}).to_csv(index=False))
    assert table.numbers("n").tolist() == list(range(200))
    assert table.data["shape"][row].as_py() == shapes[row]


@given(st.lists(st.tuples(*[st.text('ab",\né', max_size=5)] * 2), min_size=30, max_size=60))
@settings(max_examples=40, deadline=None)
def test_blocks_may_end_anywhere(cells):
    rows = [["p", "q", "n"], *[["x", "x", 0]] * 20, *([f"x{a}x", f"x{b}x", 1] for a, b in cells)]
    rows = [[str(cell).replace(",", ",,,") for cell in row] for row in rows]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([*rows, ["Total", "", "9"]])
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    with pytest.MonkeyPatch.context() as patch:
        for module in (delimited, json_lines):
            patch.setattr(module, "BLOCK_BYTES", 97)
        for content in (text.getvalue(), json.dumps(records), "\n".join(map(json.dumps, records))):
            assert read(content).data.to_pylist() == records


def test_a_long_file_is_stored_compactly_and_reads_as_a_short_one(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 20_000)
    rows = "1;0,5;1.234;NA;2024-01-31;007\n0;1,5;2.000;EU;2024-02-01;008\n"
    short, long = (read("t;x;big;region;day;code\n" + rows * times) for times in (1, 5_000))
    assert long.data.nbytes < 3 * 6 * 10_000
    assert [(c.type, c.summary) for c in describe_columns(long)] == [
        (c.type, c.summary) for c in describe_columns(short)
    ]
    assert long.numbers("big")[:2].tolist() == [1234, 2000]
    assert long.labels("region", na_is_label=True).names == ("EU", "NA")
    assert not long.is_categorical("t")
