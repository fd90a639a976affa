"""Surveillance and sales files, as they are published."""

import numpy as np
import pandas as pd
import pytest
from epiweeks import Week

from causecast_models.forecasting.data.batches import Batch
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.data.sources import Sources
from tests.harness import refused
from tests.models.tables.test_reading import read as parse

SALES = np.random.default_rng(0).poisson(50, 600)
MMWR = [Week(2023, 1) + step for step in range(158)]
ISO = [Week(2020, 1, "iso") + step for step in range(60)]
STATA = [pd.Timestamp(2010 + n // 52, 1, 1) + pd.Timedelta(weeks=n % 52) for n in range(521)]


def sent(dates, rows=slice(None), **spelling):
    frame = pd.DataFrame(dates)
    return parse(frame.assign(sales=SALES[: len(frame)])[rows].to_csv(index=False), **spelling)


def begin(table, **options):
    return Sources(table, outcome="sales", **options).read()[0]


def months(frequency, start="2000-01-01"):
    return pd.date_range(start, periods=30, freq=frequency)


@pytest.mark.parametrize(
    ("dates", "period", "last"),
    [
        ({"date": months("QS").to_period("Q").astype(str)}, "3mo", "2007-04-01"),
        ({"date": months("QE")}, "3mo", "2007-04-01"),
        ({"date": months("YS-JUL")}, "12mo", "2029-07-01"),
        ({"date": months("YE-JUN")}, "12mo", "2028-07-01"),
        ({"date": [f"FY{year}" for year in range(1992, 2022)]}, "12mo", "2021-01-01"),
        ({"date": [f"{y}-{(y + 1) % 100:02}" for y in range(1980, 2008)]}, "12mo", "2007-01-01"),
        ({"date": months("MS").strftime("%b-%y")}, "1mo", "2002-06-01"),
        ({"date": months("D", "2024-01-05").strftime("%d/%m/%Y")}, "1d", "2024-02-03"),
        ({"Year": months("QS").year, "Quarter": months("QS").quarter}, "3mo", "2007-04-01"),
        ({"year": months("MS").year, "month": months("MS").month_name()}, "1mo", "2002-06-01"),
        ({n: getattr(months("D"), n) for n in ("day", "month", "year")}, "1d", "2000-01-30"),
        ({"year": [w.year for w in ISO], "week": [w.week for w in ISO]}, "1w", "2021-02-15"),
        ({"YEAR": [w.year for w in MMWR], "WEEK": [w.week for w in MMWR]}, "1w", "2026-01-04"),
        ({"epiweek": [week.cdcformat() for week in MMWR[:12]]}, "1w", "2023-03-19"),
        ({"date": STATA}, "1w", "2020-01-01"),
        ({"date": range(1, 31)}, "1d", "30"),
        ({"week": range(1, 31)}, "1w", "30"),
        ({"month": [f"Month {n}" for n in range(30)]}, "1mo", "29"),
    ],
)
def test_one_series_has_a_count_in_each_period_and_its_last_row_can_be_appended(
    dates, period, last
):
    log = begin(sent(dates, slice(-1)))
    log = Batch(sent(dates, slice(-1, None))).apply(log, log.places).log
    assert (str(log.calendar), log.calendar.label(log.last)) == (period, last)
    assert log.calendar.parse(last, "start") == log.last
    assert log.exact(["all"], "sales").ravel().tolist() == list(SALES[: len(pd.DataFrame(dates))])


@pytest.mark.parametrize(
    "spell", [int, "{:02}:00".format, lambda hour: f"{hour % 12 or 12}:00 {'AP'[hour // 12]}M"]
)
def test_date_and_hour_columns(spell):
    times = pd.date_range("2024-01-01", periods=50, freq="h")
    log = begin(sent({"date": times.date, "Hour": times.hour.map(spell)}), period="1h")
    assert log.exact(["all"], "sales").ravel().tolist() == SALES[:50].tolist()


def test_weeks_that_are_only_assumed_to_be_isos_are_reported():
    dates = {"year": 2024, "week": range(1, 20)}
    for spelling, reasons in (({}, ["ISO_WEEKS"]), ({"date_format": "mmwr"}, [])):
        begin(table := sent(dates, **spelling))
        assert [note.reason for note in table.notes] == reasons


def test_parts_with_other_names_are_named_in_order():
    dates = {"jaar": [w.year for w in ISO], "nummer": [w.week for w in ISO]}
    log = begin(sent(dates), columns=EventColumns(date="jaar,nummer"))
    assert log.calendar.label(log.last) == "2021-02-15"


def test_a_log_remembers_a_stated_format_and_still_takes_iso_dates():
    log = begin(sent({"date": [202451, 202452, 202501]}, date_format="%G%V"))
    for date in (202502, "2025-01-06"):
        after = Batch(sent({"date": [date]})).apply(log, log.places).log
        assert after.calendar.label(after.last) == "2025-01-06"
    assert log.calendar.parse("202501", "start") == log.last


def test_a_log_remembers_its_decimal_mark():
    log = begin(parse("date;sales\n2024-01-01;1.200\n2024-01-02;1.300\n", decimal=","))
    assert Batch(parse("date;sales\n2024-01-03;1.400\n")).apply(log, log.places).events == 1400


@pytest.mark.parametrize(("date", "spelling"), [(202502, {}), (202502, {"date_format": "mmwr"})])
def test_a_batch_in_other_periods_than_the_logs_is_refused(date, spelling):
    log = begin(sent({"date": pd.date_range("2024-12-02", periods=5, freq="7D")}))
    with refused("INVALID_DATE", "has a period from", "'1w'"):
        Batch(sent({"date": [date]}, **spelling)).apply(log, log.places)


def test_long_numbers_that_leap_are_not_taken_for_numbered_periods():
    with refused("AMBIGUOUS_DATE", "date_format"):
        begin(sent({"date": [20203, 20204, 20211, 20212]}))


def test_a_column_that_may_hold_the_places_is_not_summed_over():
    with refused("UNKNOWN_COLUMN", "'location'"):
        begin(sent({"date": months("D").repeat(2), "store": [1, 2] * 30}))
