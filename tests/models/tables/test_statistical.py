"""Stata, SPSS and SAS files."""

import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from causecast_models.tables.limits import Limits
from tests.harness import refused
from tests.models.tables.test_formats import texts
from tests.models.tables.test_reading import dates, read

FRAME = pd.DataFrame(
    {
        "arm": [0, 1, 1, 0, 1],
        "died": [1, 2, 2, 2, 1],
        "swapped": [1, 0, 0, 1, 0],
        "county": [10, 20, 30, 30, 10],
        "age": [25, 90, 40, 90, 33],
        "scale": [1, 2, 3, 4, 5],
        "town": ["Łódź", "b", "", "b", "b"],
    }
)
LABELS = {
    "arm": {0: "Usual care", 1: "Surgery"},
    "died": {1: "Yes", 2: "No"},
    "swapped": {0: "Treated", 1: "Control"},
    "county": {10: "Kent", 20: "Washington", 30: "Washington"},
    "age": {90: "90 or older"},
    "scale": {1: "Not at all", 5: "Very much"},
}


def written(folder, kind, frame, **options):
    getattr(pyreadstat, f"write_{kind}")(frame, path := folder / "file", **options)
    return path.read_bytes()


@pytest.mark.parametrize(("kind", "options"), [("dta", {}), ("sav", {"compress": True})])
def test_labels_mean_what_their_authors_meant(tmp_path, kind, options):
    labels = {"variable_value_labels": LABELS, "column_labels": {"age": "Age in years"}}
    table = read(written(tmp_path, kind, FRAME, **labels, **options))
    assert table.binary("arm").tolist() == (FRAME.arm == 1).tolist()
    assert texts(table, "arm")[:2] == ["Usual care", "Surgery"]
    assert table.binary("died").tolist() == (FRAME.died == 1).tolist()
    with refused("NOT_BINARY", "'Control'"):
        table.binary("swapped")
    assert table.labels("county").names == ("Kent", "Washington (20)", "Washington (30)")
    categories = [name for name in table.names if table.is_categorical(name)]
    assert categories == ["arm", "died", "swapped", "county", "town"]
    assert table.numbers("age").tolist() == FRAME.age.tolist()
    assert texts(table, "town") == FRAME.town.tolist()


def test_declared_missing_codes_are_missing(tmp_path):
    ranges = {"x": [999, {"lo": -9, "hi": -1}]}
    spss = written(tmp_path, "sav", pd.DataFrame({"x": [1, 999, -8]}), missing_ranges=ranges)
    options = {
        "missing_user_values": {"x": ["a"]},
        "variable_value_labels": {"x": {"a": "Refused"}},
    }
    stata = written(tmp_path, "dta", pd.DataFrame({"x": [1, "a", None]}), **options)
    for table in map(read, (spss, stata)):
        np.testing.assert_equal(table.numbers("x", allow_missing=True), [1, np.nan, np.nan])


def test_statas_dates_and_periods_are_dates():
    days = pd.to_datetime(["1959-10-01", "2020-01-01"])
    kinds = {kind: kind for kind in ("td", "tc", "tm", "tq")}
    pd.DataFrame(dict.fromkeys(kinds, days)).to_stata(sink := io.BytesIO(), convert_dates=kinds)
    table = read(sink.getvalue())
    for kind in kinds:
        assert (dates(table, kind) == days).all()


def test_a_transport_file_is_read_within_the_limits(tmp_path):
    content = written(tmp_path, "xport", FRAME[["arm", "age"]])
    assert read(content).numbers("age").tolist() == FRAME.age.tolist()
    with refused("TOO_MANY_ROWS"):
        read(content, limits=Limits(rows=3))


@pytest.mark.parametrize(
    ("kind", "display", "number", "expected"),
    [
        ("dta", "%tcCCYY-NN-DD_HH:MM:SS", 2_024_875_800_000, "2024-03-01T01:30"),
        ("dta", "%-tdMon_dd,_CCYY", 23_436, "2024-03-01"),
        ("dta", "%dD_m_Y", 23_436, "2024-03-01"),
        ("dta", "%twCCYY_WW", 64 * 52 + 51, "2024-12-23"),
        ("xport", "MONYY7.", 23_436, "2024-03-01"),
        ("xport", "YYQ6.", 23_436, "2024-03-01"),
        ("xport", "E8601DT19.", 2_024_875_800, "2024-03-01T01:30"),
        *(("sav", name, 13_928_630_400, "2024-03-01") for name in ("MOYR8", "QYR8", "WKYR10")),
        ("sav", "DATETIME20", 13_928_635_800, "2024-03-01T01:30"),
    ],
)
def test_dates_are_read_by_their_formats_family(tmp_path, kind, display, number, expected):
    frame = pd.DataFrame({"when": [float(number), None], "n": [1, 2]})
    table = read(written(tmp_path, kind, frame, variable_format={"when": display}))
    assert table.missing("when").tolist() == [False, True]
    assert dates(table.without(table.missing("when")), "when")[0] == np.datetime64(expected)


@pytest.mark.parametrize(("kind", "name"), [("sav", "SPSS"), ("dta", "Stata"), ("xport", "SAS")])
def test_a_file_that_is_cut_short_is_refused(tmp_path, kind, name):
    with refused("UNREADABLE_FILE", name, "cut short"):
        read(written(tmp_path, kind, FRAME[["arm", "age"]])[:-30])
