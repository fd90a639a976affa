import gzip
import io
import json
from datetime import date
from itertools import count

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causecast_models.tables import Table, read_table
from causecast_models.tables.date_column import DateColumn
from causecast_models.tables.dates import parse_date, parse_dates
from causecast_models.tables.description import describe_columns
from causecast_models.tables.limits import Limits
from causecast_models.tables.text import decode
from tests.harness import refused

CLEAN = """\
place,day,amount,kind
007,2024-01-31,1234.5,café
NA,2024-02-01,0.25,tea
007,2024-02-02,12,tea
"""
CELLS = [
    ["place", "day", "amount", "kind"],
    ["007", date(2024, 1, 31), 1234.5, "café"],
    ["NA", date(2024, 2, 1), "0.25", "tea"],
    ["007", "2024-02-02", 12, " tea"],
]
JSON_LINES = "".join(
    f"{json.dumps(dict(zip(CELLS[0], row, strict=True)), default=str)}\n\n" for row in CELLS[1:]
)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def read(content, **options):
    return Table(read_table(content.encode() if isinstance(content, str) else content, **options))


def dates(table, name, timezone=""):
    return DateColumn(table, name).times(timezone)


def column(*values, delimiter=";", **options):
    return read("".join(f"{value}{delimiter}x\n" for value in ("v", *values)), **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n   \n,,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace("1234.5", '"$1,234.50"'),
        CLEAN.replace("1234.5", "1\N{NO-BREAK SPACE}234.5"),
        CLEAN.replace("place,day", "Place,DAY"),
        CLEAN.replace("12,tea", "12,tea.").replace("0.25,tea", "0.25, tea"),
        CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
        "Sales, by day\n\n" + CLEAN,
        "Sales,,,\nExported,today,,\n" + CLEAN,
        CLEAN + "Total,,1246.75,\n",
        CLEAN + "Total,n/a,1246.75,\n\nSource: the till,,,\n",
        "".join(
            f"{label},{line}\n"
            for label, line in zip(
                ["", *"012", "Total"], [*CLEAN.splitlines(), ",,9,"], strict=True
            )
        ),
        CLEAN.replace("\n", ",note\n").replace("kind,note", "kind,"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode()),
        JSON_LINES,
        gzip.compress(JSON_LINES.encode("utf-8-sig")),
        "[" + JSON_LINES.strip().replace("\n\n", ",") + "]",
        workbook(Notes=[["Read me"]], Sales=[["Sales, by day"], [], *CELLS[:2], [], *CELLS[2:]]),
    ],
    ids=count(),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(content):
    table = read(content)
    places, kinds = table.labels("place", any_text=True), table.labels("kind")
    assert [places.names[code] for code in places.codes] == ["007", "NA", "007"]
    assert [kinds.names[code] for code in kinds.codes] == ["café", "tea", "tea"]
    assert table.numbers("amount").tolist() == [1234.5, 0.25, 12]
    assert dates(table, "day")[0] == np.datetime64("2024-01-31")
    assert table.is_categorical("kind")
    assert not table.is_categorical("amount")


def test_parquet_and_arrow_keep_their_types():
    frame = pd.DataFrame(
        {
            "code": ["1", "2"],
            "value": [1.5, 2.0],
            "band": pd.interval_range(0, 2),
            "lists": [["a"], []],
            "objects": [{"s": "x"}] * 2,
        }
    )
    feather = io.BytesIO()
    frame.to_feather(feather)
    for table in (read(frame.to_parquet()), read(feather.getvalue())):
        assert table.is_categorical("code")
        with refused("UNSUPPORTED_COLUMN"):
            table.labels("band")
        assert table.numbers("value").tolist() == [1.5, 2]


def test_a_saved_column_of_interval_categories_is_refused_with_a_reason():
    feather = io.BytesIO()
    pd.DataFrame({"band": pd.cut([1, 9], 2)}).to_feather(feather)
    with refused("UNREADABLE_FILE"):
        read(feather.getvalue())


@pytest.mark.parametrize(
    "values",
    [
        ("31/01/2024", "01/02/2024"),
        ("1/31/2024", "2/1/2024"),
        ("31.01.24", "1.2.24"),
        ("31-01-2024", "01-02-2024"),
        ("2024/01/31", "2024/2/1"),
        ("20240131", "20240201"),
        ("31 Jan 2024", "February 1, 2024"),
        ("31-Jan-24", "01-Feb-24"),
        ("2024-01-31T00:00:00Z", "2024-02-01 00:00"),
        ("1/31/2024 12:00 AM", "2/1/2024 12:00 AM"),
    ],
)
def test_spellings_of_dates(values):
    assert dates(column(*values), "v").astype("M8[m]").astype(str).tolist() == [
        "2024-01-31T00:00",
        "2024-02-01T00:00",
    ]


def test_dates_that_read_both_ways_need_the_option():
    with refused("AMBIGUOUS_DATE", "03/04/2020", "date_order"):
        dates(column("03/04/2020", "05/04/2020"), "v")
    assert dates(column("03/04/2020", date_order="dmy"), "v")[0] == np.datetime64("2020-04-03")
    assert dates(column("03/04/2020", date_order="mdy"), "v")[0] == np.datetime64("2020-03-04")


@pytest.mark.parametrize("value", ["2024-13-01", "2024-02-30", "March", "now", "45000", "2024"])
def test_a_value_that_is_no_whole_date_is_named(value):
    with refused("INVALID_DATE", "row 2", value):
        dates(column("2024-01-01", value), "v")


@given(st.from_regex(r"\A(19|20)[0-9]{2}-[01][0-9]-[0-3][0-9]([T ][0-2][0-9]:[0-6]0(:[056]0)?)?\Z"))
def test_a_date_as_an_option_reads_as_it_does_in_a_column(value):
    (expected,) = parse_dates([value], column="v", date_order="", timezone="Asia/Tokyo")
    if np.isnat(expected):
        with refused("INVALID_DATE"):
            parse_date(value, option="start", timezone="Asia/Tokyo")
    else:
        assert parse_date(value, option="start", timezone="Asia/Tokyo") == expected


def test_offsets_move_to_the_stated_zone():
    times = column("2024-01-31T23:30:00-05:00", "2024-01-31 08:00")
    assert dates(times, "v", "Africa/Lagos").astype("M8[m]").astype(str).tolist() == [
        "2024-02-01T05:30",
        "2024-01-31T08:00",
    ]
    with refused("AMBIGUOUS_TIMEZONE", "timezone"):
        dates(times, "v")


@pytest.mark.parametrize(
    "value",
    [
        "2024-01-31 11:00 PM -0500",
        "Wed Jan 31 23:00:00 -0500 2024",
        "20240131T230000-0500",
        "2024-01-31 23:00:00 GMT-0500",
    ],
)
def test_spellings_of_offsets(value):
    assert dates(column(value), "v", "America/New_York")[0] == np.datetime64("2024-01-31T23")


def test_long_codes_in_a_float_column_keep_their_digits():
    assert Table(pa.table({"v": [17031010100.0]})).labels("v").names == ("17031010100",)


def test_numbers_that_read_both_ways_are_settled_by_the_file_or_the_option():
    with refused("AMBIGUOUS_NUMBER", "1.234", "decimal"):
        column("1.234", "12").numbers("v")
    assert column("1.234", decimal=",").numbers("v")[0] == 1234
    assert column("1.234", decimal=".").numbers("v")[0] == 1.234
    assert read("v;w\n1.234;0,5\n").numbers("v")[0] == 1234
    assert read("v;w\n1.234;0.5\n").numbers("v")[0] == 1.234
    assert column("1.234", delimiter=",").numbers("v")[0] == 1.234
    for delimiter in "\t|":
        with refused("AMBIGUOUS_NUMBER"):
            column("1.234", "950", delimiter=delimiter).numbers("v")
        assert column("1.234", "0.950", delimiter=delimiter).numbers("v")[0] == 1.234


@pytest.mark.parametrize("stray", ["about 3", "#DIV/0!", "inf", "1,5"])
def test_one_stray_value_does_not_turn_numbers_into_categories(stray):
    table = column("1.5", "2.25", stray, "4")
    assert not table.is_categorical("v")
    with refused("NOT_A_NUMBER", "row 3", stray):
        table.numbers("v")


def test_bands_are_categories():
    assert column("18-24", "25-34", "65+").is_categorical("v")


def test_missing_values_are_counted():
    with refused("MISSING_VALUES", "'v'", "3 of 4", "row 2"):
        column("1", "", "NA", "n/a").numbers("v")


@pytest.mark.parametrize("values", [("1", "0"), ("1.0", "0,0"), ("Yes", "NO"), ("TRUE", "false")])
def test_spellings_of_yes_and_no(values):
    assert column(*values).binary("v").tolist() == [True, False]


def test_merged_spellings_are_reported():
    table = column("north", "north", "North")
    assert table.labels("v").names == ("north",)
    assert "'North'" in table.notes[0].message


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "EMPTY_TABLE"),
        (b"a,b,c\n1,2,3\n4,5,6\n7,8", "RAGGED_ROW"),
        (b"a,b,c\n1,2,3\n4,5,6,7\n1,2,3\n", "RAGGED_ROW"),
        (b'a,b\n1,2\n3,"4\n5,6\n', "RAGGED_ROW"),
        (b"a,a\n1,2\n", "DUPLICATE_COLUMN"),
        (gzip.compress(CLEAN.encode())[:-9], "UNREADABLE_FILE"),
        (pd.DataFrame({"a": [1]}).to_parquet()[:-20], "UNREADABLE_FILE"),
        (b"PK\x03\x04 a workbook", "UNREADABLE_FILE"),
    ],
)
def test_broken_files_are_refused(content, reason):
    with refused(reason):
        read(content)


def test_a_small_file_cannot_unpack_past_the_limit():
    parquet = pd.DataFrame({"a": np.zeros(200_000)}).to_parquet()
    for content in (gzip.compress(b"a,b\n" + b"1,2\n" * 200_000), parquet):
        assert len(content) < 100_000
        with refused("FILE_TOO_LARGE"):
            read(content, limits=Limits(size=100_000))


def test_a_zoned_column_keeps_its_own_clock():
    times = pd.to_datetime(["2024-01-31"]).tz_localize("Asia/Tokyo")
    assert dates(Table(pa.table({"v": times})), "v")[0] == np.datetime64("2024-01-31")


def test_a_workbook_with_several_tables_needs_a_sheet():
    book = workbook(One=CELLS, Two=CELLS[:2])
    with refused("AMBIGUOUS_SHEET", "'Two'", "#One"):
        read(book)
    with refused("UNKNOWN_SHEET", "'Two'"):
        read(book, sheet="Tow")
    assert len(read(book, sheet="two")) == 1


def test_a_stray_cell_in_a_workbooks_far_corner_is_refused_quickly():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", "b"
    book.save(file := io.BytesIO())
    with refused("FILE_TOO_LARGE", "stray cell"):
        read(file.getvalue())


@pytest.mark.parametrize("decimal", ["", ","])
def test_a_typed_number_is_never_taken_for_thousands(decimal):
    for content in (workbook(A=[["v", "w"], [1.234, "1,5"]]), '{"v": 1.234, "w": "1,5"}'):
        table = read(content, decimal=decimal)
        assert (table.numbers("v")[0], table.numbers("w")[0]) == (1.234, 1.5)


def test_text_that_reads_both_ways_in_a_workbook_needs_the_option():
    with refused("AMBIGUOUS_NUMBER", "decimal"):
        read(workbook(A=[["v", "w"], ["1.234", 1.5]])).numbers("v")


def test_one_column_of_decimal_commas_is_one_column():
    assert read("x\n0,5\n1,5\n2,25\n").numbers("x").tolist() == [0.5, 1.5, 2.25]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("0.5,1.5\n2.5,3.5\n", "NO_HEADER"),
        ('a,b,c\n1,"big,x\n2,small,x\n3,"big,x\n4,small,x\n', "RAGGED_ROW"),
        ('{"a": {"0": 1, "1": 2}}', "UNREADABLE_FILE"),
    ],
)
def test_what_would_be_misread_is_refused(content, reason):
    with refused(reason):
        read(content)


def test_negatives_as_accounts_write_them():
    assert column("(1,5)", "2-", "\N{MINUS SIGN}3").numbers("v").tolist() == [-1.5, -2, -3]


def test_json_keeps_offsets_gaps_and_the_line_of_a_fault():
    table = read('{"at": "2024-01-31T23:30:00-05:00"}\n{"at": "2024-02-01T12:00:00Z", "v": 1}\n')
    assert dates(table, "at", "America/New_York")[0] == np.datetime64("2024-01-31T23:30")
    assert table.missing("v").tolist() == [True, False]
    with refused("UNREADABLE_FILE", "Line 2"):
        read('{"a": 1}\n{"a": \n')
    with refused("UNREADABLE_FILE", "deeply"):
        read('{"a": ' + "[" * 100_000)


def test_none_is_a_gap_among_numbers_and_an_answer_among_words():
    assert column(1, "None", 2, 3).missing("v").tolist() == [False, True, False, False]
    assert column("Mild", "None").labels("v").names == ("Mild", "None")


def test_a_description_gives_each_columns_type_or_problem():
    table = read(
        "on;day;size;kind;when\nyes;31.01.2024;1,5;a;03/04/2020\nno;;two;b;04/04/2020\nno;1.2.24;3;a;\n"
    )
    found = {one.name: one for one in describe_columns(table)}
    assert [one.type for one in found.values()] == [
        "yes or no",
        "date",
        "number",
        "category",
        "date",
    ]
    assert (found["day"].missing, found["day"].summary) == (1, "2024-01-31 to 2024-02-01")
    assert "row 2: 'two'" in found["size"].problem
    assert "date_order" in found["when"].problem


@given(
    st.text("abc é−€ñüÅß°½’語", min_size=1, max_size=12),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
@settings(max_examples=300)
def test_short_text_comes_back_in_any_form_of_unicode(name, encoding):
    text = f"place,n\n{name},1\n".encode(encoding, "ignore")
    assert decode(text) == text.decode(encoding)


def test_percentages_are_read_as_written():
    assert column("1.5%", "-20 %", "(3%)", "0").numbers("v").tolist() == [1.5, -20, -3, 0]
    assert column("1,5\N{NO-BREAK SPACE}%", "%2").numbers("v").tolist() == [1.5, 2]
    with refused("AMBIGUOUS_NUMBER", "row 2", "%"):
        column("5%", "0.05").numbers("v")


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Roads, north side\n\nsource,target\na,b\nb,c\n", ["source", "target"]),
        ("People, by place\nplace,people\na,10\nb,20\n", ["place", "people"]),
        ("source, target\na,b\nb,c\n", ["source", "target"]),
        ("source,target\n\na,b\nb,c\n", ["source", "target"]),
        ("place, people\na,NA\nb,20\n", ["place", "people"]),
    ],
)
def test_a_title_with_a_comma_is_told_from_the_header_of_a_narrow_table(content, names):
    table = read(content)
    assert (table.names, len(table)) == (names, 2)


def test_an_unnamed_pandas_index_is_no_column_and_a_last_rating_no_footer():
    frame = pd.DataFrame({"x": [1, 2, 3], "rating": ["good", "poor", "average"]}, [7, 2, 5])
    for data in (frame.to_parquet(), frame.to_csv().encode()):
        assert read_table(data).shape == frame.shape
