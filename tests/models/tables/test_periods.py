"""Periods, dates as numbers, two-digit years and named zones."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from causecast_models.tables import Table
from causecast_models.tables.date_column import DateColumn
from causecast_models.tables.dates import parse_date
from tests.harness import refused
from tests.models.tables.test_reading import column, dates


def days(*values, **options):
    return dates(column(*values, **options), "v").astype("M8[D]").astype(str).tolist()


@pytest.mark.parametrize(
    ("start", "spellings"),
    [
        ("2024-01-29", ["2024-W05", "2024W5", "2024-W05-1", "W05 2024"]),
        ("2019-12-30", ["2020-W01"]),
        ("2020-04-01", ["2020Q2", "2020-q2", "Q2 2020"]),
        ("2023-05-01", ["202305", "2023-05", "2023M05", "05/2023", "5.2023", "May-23", "May 2023"]),
        ("2020-07-01", ["2020H2", "FY2020Q3", "Q3 FY20", "2020-21 Q3", "20Q3", "3Q20", "Q3 '20"]),
        (
            "2020-01-01",
            ["FY2020", "FY20", "FY 2020/21", "2020-21", "2020/2021", "20/21", "CY2020", "012020"],
        ),
        ("2023-01-01", ["2023", "2023.0", "44927", "44927,5", "20230101", "202301011230"]),
        ("2023-11-14", ["1700000000", "1700000000000", "1700000000.5", "1700000000000000000"]),
        ("1955-01-13", ["13/01/55", "13JAN1955", "13jan55:10:30:00", "13-Jan-55", "1/13/55 10:00"]),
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
    assert dates(table, "year")[0] == np.datetime64("2023")
    assert dates(table, "unix", "Asia/Tokyo")[0] == np.datetime64("2023-11-15T07:13:20")
    unix, year = DateColumn(table, "unix"), DateColumn(table, "year")
    assert (unix.timezone, year.timezone) == ("UTC", "")
    assert (unix.has_only_days, year.has_only_days) == (False, True)


@pytest.mark.parametrize(
    ("values", "date_format", "first"),
    [
        (["202305", "202306", "202313"], "%G%V", "2023-01-30"),
        (["230105", "230131"], "%y%m%d", "2023-01-05"),
        (["550105"], "%y%m%d", "1955-01-05"),
        (["Jan-21", "Jan-22", "Jan-23"], "%b-%y", "2021-01-01"),
        (["23011"], "excel", "1962-12-31"),
        (["01022020", "03022020"], "%d%m%Y", "2020-02-01"),
        (["202305", "202306", "202313"], "mmwr", "2023-01-29"),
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


@pytest.mark.parametrize("date_format", ["%G%V", "%Y%U", "week"])
def test_a_week_that_the_year_lacks_is_not_merged_with_the_next(date_format):
    with refused("INVALID_DATE", "202553", "'mmwr'"):
        days("202552", "202553", "202601", date_format=date_format)


@pytest.mark.parametrize(
    ("values", "starts"),
    [
        (["202552", "202553", "202601"], ["2025-12-21", "2025-12-28", "2026-01-04"]),
        (["202551", "202552", "202601"], ["2025-12-15", "2025-12-22", "2025-12-29"]),
        (["202051", "202052", "202101"], ["2020-12-16", "2020-12-23", "2021-01-01"]),
        (["2025-W53", "2026-W01"], ["2025-12-28", "2026-01-04"]),
        (["2007-08", "2008-09"], ["2007-01-01", "2008-01-01"]),
        (["2020:4", "2021:1"], ["2020-10-01", "2021-01-01"]),
        (["9912", "0001"], ["1999-12-01", "2000-01-01"]),
        (["2007-08", "2007-09"], ["2007-08-01", "2007-09-01"]),
    ],
)
def test_a_column_shows_its_own_calendar(values, starts):
    assert days(*values) == starts


def test_short_years_stay_together():
    assert days("13/01/99", "13/01/01") == ["1999-01-13", "2001-01-13"]
    years = [*range(1935, 2000), 2001]
    assert days(*(f"13/01/{year % 100:02}" for year in years)) == [f"{y}-01-13" for y in years]


def test_a_named_zone_is_an_offset_or_the_stated_zone():
    times = column("2024-01-31 23:30 CET", "2024-07-31 23:30:00 CEST")
    for zone, hours in (("Europe/Paris", [23, 23]), ("UTC", [22, 21])):
        assert pd.DatetimeIndex(dates(times, "v", zone)).hour.tolist() == hours
    with refused("AMBIGUOUS_TIMEZONE", "timezone", "CET"):
        dates(times, "v")
    india = column("2024-01-31 23:30 IST")
    assert dates(india, "v", "Asia/Kolkata")[0] == np.datetime64("2024-01-31T23:30")
    with refused("AMBIGUOUS_TIMEZONE", "IST"):
        dates(india, "v", "UTC")


def test_daylight_saving_goes_on_after_2037():
    table = Table(pa.table({"v": pd.to_datetime(["2040-07-01 22:30"], utc=True)}))
    assert dates(table, "v", "Europe/Paris")[0] == np.datetime64("2040-07-02T00:30")


def test_an_option_names_a_period_only_where_it_may():
    assert parse_date("2020Q2", option="start", days=91) == np.datetime64("2020-04-01")
    with refused("INVALID_DATE"):
        parse_date("2020", option="end")
