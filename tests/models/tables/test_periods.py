"""Periods, dates as numbers, two-digit years and named zones."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from causecast_models.tables import Table
from causecast_models.tables.dates import parse_date
from tests.harness import refused
from tests.models.tables.test_reading import column


def days(*values, **options):
    return column(*values, **options).dates("v").astype("M8[D]").astype(str).tolist()


@pytest.mark.parametrize(
    ("start", "spellings"),
    [
        ("2024-01-29", ["2024-W05", "2024W5", "2024-W05-1", "W05 2024"]),
        ("2019-12-30", ["2020-W01"]),
        ("2020-04-01", ["2020Q2", "2020-q2", "Q2 2020"]),
        ("2023-05-01", ["202305", "2023-05", "2023M05", "05/2023", "5.2023", "May-23", "May 2023"]),
        ("2023-01-01", ["2023", "2023.0", "44927", "44927,5", "20230101", "202301011230"]),
        ("2023-11-14", ["1700000000", "1700000000000", "1700000000.5", "1700000000000000000"]),
        ("1955-01-13", ["13/01/55", "13-Jan-55", "1/13/55 10:00"]),
    ],
)
def test_spellings_of_periods(start, spellings):
    for spelling in spellings:
        assert days(spelling) == [start], spelling


@pytest.mark.parametrize("kind", [pa.int64(), pa.float64()])
def test_typed_numbers_are_read_as_their_text_is(kind):
    table = Table(
        pa.table({"year": [2023], "unix": [1700000000000]}).cast(
            pa.schema({"year": kind, "unix": kind})
        )
    )
    assert table.dates("year")[0] == np.datetime64("2023")
    assert table.dates("unix", timezone="Asia/Tokyo")[0] == np.datetime64("2023-11-15T07:13:20")
    assert (table.timezone("unix"), table.timezone("year")) == ("UTC", "")
    assert (table.has_only_days("unix"), table.has_only_days("year")) == (False, True)


@pytest.mark.parametrize(
    ("values", "date_format", "first"),
    [
        (["202305", "202306", "202313"], "%G%V", "2023-01-30"),
        (["230105", "230131"], "%y%m%d", "2023-01-05"),
        (["550105"], "%y%m%d", "1955-01-05"),
        (["Jan-21", "Jan-22", "Jan-23"], "%b-%y", "2021-01-01"),
        (["23011"], "excel", "1962-12-31"),
        (["86400"], "unix", "1970-01-02"),
        (["2024013112"], "%Y%m%d%H", "2024-01-31"),
    ],
)
def test_what_reads_several_ways_names_the_option_that_settles_it(values, date_format, first):
    with refused("AMBIGUOUS_DATE", values[0], "date_format"):
        days(*values)
    assert days(*values, date_format=date_format)[0] == first


def test_months_with_short_years_are_told_from_days_with_no_year():
    months = pd.date_range("2001-01", "2024-12", freq="MS")
    assert days(*months.strftime("%b-%y")) == list(months.astype(str))
    with refused("AMBIGUOUS_DATE"):
        days(*pd.date_range("2023-01-01", "2023-12-31").strftime("%b-%d"))


@pytest.mark.parametrize(
    "values",
    [("2020Q1", "2020Q2", "2020"), ("2020-W52", "2020-W53", "2021-W53"), ("45000", "45001", "99")],
)
def test_a_value_unlike_the_rest_is_named(values):
    with refused("INVALID_DATE", "row 3"):
        days(*values)


def test_short_years_stay_together():
    assert days("13/01/99", "13/01/01") == ["1999-01-13", "2001-01-13"]
    years = [*range(1935, 2000), 2001]
    assert days(*(f"13/01/{year % 100:02}" for year in years)) == [f"{y}-01-13" for y in years]


def test_a_named_zone_is_an_offset_or_the_stated_zone():
    times = column("2024-01-31 23:30 CET", "2024-07-31 23:30:00 CEST")
    for zone, hours in (("Europe/Paris", [23, 23]), ("UTC", [22, 21])):
        assert pd.DatetimeIndex(times.dates("v", timezone=zone)).hour.tolist() == hours
    with refused("AMBIGUOUS_TIMEZONE", "timezone", "CET"):
        times.dates("v")
    india = column("2024-01-31 23:30 IST")
    assert india.dates("v", timezone="Asia/Kolkata")[0] == np.datetime64("2024-01-31T23:30")
    with refused("AMBIGUOUS_TIMEZONE", "IST"):
        india.dates("v", timezone="UTC")


def test_daylight_saving_goes_on_after_2037():
    table = Table(pa.table({"v": pd.to_datetime(["2040-07-01 22:30"], utc=True)}))
    assert table.dates("v", timezone="Europe/Paris")[0] == np.datetime64("2040-07-02T00:30")


def test_an_option_names_a_period_only_where_it_may():
    assert parse_date("2020Q2", option="start", periods=True) == np.datetime64("2020-04-01")
    with refused("INVALID_DATE"):
        parse_date("2020", option="end")
