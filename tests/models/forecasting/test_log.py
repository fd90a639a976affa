import numpy as np
import pandas as pd
import pytest

from causecast_models.forecasting.components.features import Preprocessor
from causecast_models.forecasting.data.batches import Batch
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.inputs.task import settle_task
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.health import log_notes
from tests.harness import refused, table
from tests.models.forecasting.fitting import read


def events(dates, count=1, location="a", event_type="x"):
    dates = pd.to_datetime(list(dates), format="ISO8601")
    return pd.DataFrame(
        {"date": dates, "location": location, "event_type": event_type, "count": count}
    )


def days(start, end):
    return pd.date_range(start, end)


def totals(log):
    """Each complete period's count, by its label."""
    counts = log.select(log.places, log.types).sum(axis=(1, 2))
    return dict(zip(log.calendar.labels(log.first + np.arange(len(counts))), counts, strict=True))


def apply(log, frame=None, **options):
    return Batch(None if frame is None else table(frame), **options).apply(log, log.places)[:3]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"period": "1w"}, {"2024-01-08": 7, "2024-01-15": 7, "2024-01-22": 7, "2024-01-29": 7}),
        (
            {"period": "7d", "week_start": "Wednesday"},
            dict.fromkeys(days("2024-01-03", "2024-01-31")[::7].astype(str), 7),
        ),
    ],
)
def test_partial_weeks_at_either_end_are_not_read_as_whole(options, expected):
    log, _ = read(events(days("2024-01-03", "2024-02-06")), **options)
    assert totals(log) == expected


def test_months_and_hours():
    monthly, _ = read(events(days("2024-01-01", "2024-03-30")), period="1mo")
    assert totals(monthly) == {"2024-01-01": 31, "2024-02-01": 29}
    hourly, _ = read(events(pd.date_range("2024-01-01", periods=14, freq="h")), period="6h")
    assert totals(hourly) == {"2024-01-01T00:00": 6, "2024-01-01T06:00": 6}


@pytest.mark.parametrize(
    ("frequency", "period"), [("W-WED", "1w"), ("MS", "1mo"), ("ME", "1mo"), ("D", "1d")]
)
def test_the_period_follows_the_logs_own_spacing(frequency, period):
    log, _ = read(events(pd.date_range("2024-01-01", periods=30, freq=frequency)))
    assert str(log.calendar) == period
    assert list(totals(log).values()) == [1] * 30


def test_a_period_finer_than_the_log_is_refused():
    with refused("INVALID_OPTION", "every 24 periods"):
        read(events(days("2024-01-01", "2024-03-01")), period="1h")


def test_a_day_with_times_is_open_until_it_is_vouched_for():
    log, _ = read(events(["2024-01-01T00:00", "2024-01-02T09:30", "2024-01-03T11:15"]))
    assert list(totals(log)) == ["2024-01-01", "2024-01-02"]
    log, *_ = apply(log, events(["2024-01-03T18:00"]), observed_until="2024-01-03")
    assert totals(log)["2024-01-03"] == 2


def test_a_weekly_model_on_daily_events_waits_for_the_whole_week():
    log, _ = read(events(days("2024-01-01", "2024-01-14")), period="1w")
    log, *_ = apply(log, events(["2024-01-15"]))
    assert len(totals(log)) == 2
    log, *_ = apply(log, events(days("2024-01-16", "2024-01-21")))
    assert totals(log)["2024-01-15"] == 7


def test_the_time_zone_decides_the_day():
    frame = events(["2024-01-01T05:00Z", "2024-01-02T03:00Z", "2024-01-04T12:00Z"])
    log, _ = read(frame, timezone="America/New_York")
    assert totals(log) == {"2024-01-01": 2, "2024-01-02": 0, "2024-01-03": 0}


def test_other_column_names_and_no_counts():
    frame = (
        events(["2024-01-01"] * 3)
        .drop(columns="count")
        .set_axis(["Day", "ward", "Event Type"], axis=1)
    )
    log, _ = read(frame, columns=EventColumns(date="day", location="ward"))
    assert totals(log) == {"2024-01-01": 3}


def test_late_equal_corrected_and_quiet():
    log, _ = read(events(days("2024-01-01", "2024-01-03"), count=5))
    log, added, _ = apply(log, events(["2024-01-02", "2024-01-02"], location="A"))
    assert (added, log.places, list(totals(log).values())) == (2, ("a",), [5, 7, 5])
    log, *_ = apply(log, events(["2024-01-03"], count=9), replace=["2024-01-01", "2024-01-03"])
    assert list(totals(log).values()) == [0, 7, 9]
    log, _, notes = apply(log, observed_until="2024-01-05")
    assert (list(totals(log).values()), notes) == ([0, 7, 9, 0, 0], [])
    _, _, notes = apply(log, events(["2024-01-08"]))
    assert "2024-01-06 to 2024-01-07" in notes[0].message


@pytest.mark.parametrize("date", ["2025-03-02", "2014-03-02"])
def test_a_mistyped_year_is_refused(date):
    clean = events(days("2024-01-01", "2024-03-01"))
    with refused("GAP_IN_LOG", date):
        read(pd.concat([clean, events([date])]))
    with refused("DATE_OUT_OF_RANGE", date):
        apply(read(clean)[0], events([date]))


def test_a_huge_panel_is_refused_before_it_is_made():
    with refused("PANEL_TOO_LARGE"):
        read(events(["2024-01-01"]), period="1h", observed_until="9024-01-01")


def busy(without=()):
    frame = events(days("2024-01-01", "2024-05-01"), count=50)
    return frame[~frame.date.isin(pd.to_datetime(list(without)))]


def test_silence_in_a_busy_log_is_an_outage_unless_confirmed():
    gap = ["2024-03-04", "2024-03-05"]
    log, _ = read(busy(without=gap))
    assert log.calendar.labels(log.first + np.flatnonzero(log.outages)) == gap
    assert not read(busy(without=gap), quiet=gap)[0].outages.any()
    assert not apply(read(busy())[0], observed_until="2024-05-09")[0].outages.any()
    assert apply(read(busy())[0], events(["2024-05-09"], count=50))[0].outages.sum() == 7


def test_written_zeros_are_doubted_for_a_week_and_then_believed():
    frame = busy()
    log, _ = read(frame.assign(count=np.where(frame.date > "2024-03-31", 0, 50)))
    assert np.flatnonzero(log.outages).tolist() == list(range(91, 98))


@pytest.mark.parametrize("has_zeros", [True, False])
def test_the_end_of_a_season_is_no_outage_and_a_gap_at_its_peak_is(has_zeros):
    weeks = np.arange(200)
    counts = np.random.default_rng(0).poisson(500 * np.exp(-(((weeks % 52 - 9) / 4) ** 2)))
    frame = events(pd.date_range("2020-01-06", periods=200, freq="7D"), counts).drop(index=113)
    log, _ = read(frame if has_zeros else frame[frame["count"] > 0])
    assert np.flatnonzero(log.outages).tolist() == [113]


def test_a_closure_that_comes_every_year_is_an_outage_only_once():
    frame = events(days("2021-01-01", "2024-01-31"), 50)
    log, _ = read(frame[frame.date.dt.strftime("%m-%d") != "12-25"])
    assert log.calendar.labels(log.first + np.flatnonzero(log.outages)) == ["2021-12-25"]


def test_closed_sundays_and_sparse_logs_have_no_outages():
    assert not read(busy(without=days("2024-01-07", "2024-05-01")[::7]))[0].outages.any()
    assert not read(busy(without=["2024-03-04"]).assign(count=2))[0].outages.any()


def features_of(frame, covariates=(), **options):
    log, graph = read(frame, covariates=covariates)
    return Preprocessor().predict(settle_task(log, graph, ForecasterOptions("x", **options)), log)


def test_an_outage_does_not_read_as_calm():
    features = features_of(busy(without=days("2024-03-04", "2024-03-12")))
    assert np.exp(features.log_means[60:80]) == pytest.approx(50, rel=0.01)


def test_a_surge_is_half_again_above_the_preceding_mean():
    counts = np.random.default_rng(0).poisson(2, 122)
    frame = pd.concat([busy(), busy().assign(event_type="talks", count=counts)])
    applied = features_of(frame, treatments={"talks": "surge"}).applied[:, 0, 0]
    expected = [
        counts[t] >= 1 and 14 * counts[t] >= 3 * counts[t - 7 : t].sum() for t in range(7, 122)
    ]
    assert applied[7:].tolist() == expected


def test_treatment_kinds_follow_how_common_a_type_is(town):
    task = settle_task(*read(town.events), ForecasterOptions("unrest"))
    kinds = {treatment.event_type: treatment.kind for treatment in task.treatments}
    assert kinds == dict.fromkeys(town.treatments, "occurs") | {
        "grievance": "surge",
        "traffic": "surge",
    }


def grid(log, name, periods=2, known_ahead=False):
    span = range(log.first, log.first + periods)
    return log.covariates.grid(
        name,
        log.places,
        log.calendar,
        span,
        known_ahead=known_ahead,
        frequency=log.covariates.frequency(name),
    )


def test_a_days_covariate_covers_its_hours_once_it_is_known():
    weather = pd.DataFrame({"date": days("2024-01-01", "2024-01-04"), "heat": [1, 2, 3, 4]})
    hours = pd.date_range("2024-01-01", periods=8, freq="12h")
    log, _ = read(events(hours), covariates=[weather], period="12h")
    assert grid(log, "heat", 6, known_ahead=True).ravel().tolist() == [1, 1, 2, 2, 3, 3]
    np.testing.assert_equal(grid(log, "heat", 6).ravel(), [np.nan, 1, 1, 2, 2, 3])


@pytest.mark.parametrize("frequency", ["MS", "ME"])
def test_a_months_covariate_is_that_months_whichever_end_dates_it(frequency):
    monthly = pd.DataFrame(
        {"date": pd.date_range("2024-01-01", periods=6, freq=frequency), "month": range(1, 7)}
    )
    dates = days("2024-01-01", "2024-05-31")
    log, _ = read(events(dates), covariates=[monthly])
    assert grid(log, "month", len(dates), known_ahead=True).ravel().tolist() == list(dates.month)
    assert grid(log, "month", len(dates))[dates.get_loc("2024-04-15")] == 3


def test_a_month_dated_a_day_early_moves_no_other():
    ends = [*pd.date_range("2024-01-01", periods=5, freq="ME"), pd.Timestamp("2024-06-28")]
    dates = days("2024-01-01", "2024-06-30")
    log, _ = read(events(dates), covariates=[pd.DataFrame({"date": ends, "month": range(1, 7)})])
    assert grid(log, "month", len(dates), known_ahead=True).ravel().tolist() == list(dates.month)


@pytest.mark.parametrize("period", ["12h", "1d", "1w", "1mo"])
@pytest.mark.parametrize("frequency", ["D", "W-SUN", "W-MON", "MS", "QS"])
def test_a_covariate_is_read_from_the_period_that_ends_its_span_and_leaves_no_gap(
    period, frequency
):
    edges = pd.date_range("2022-01-01", "2024-01-01", freq=frequency)
    last_days = (edges[1:] - pd.Timestamp("1970-01-01")).days - 1
    series = pd.DataFrame({"date": edges[:-1], "last_day": last_days})
    times = pd.date_range("2022-01-03", "2023-12-20", freq="12h")
    log, _ = read(events(times), covariates=[series], period=period)
    read_then = grid(log, "last_day", periods := log.last - log.first + 1).ravel()
    ends = log.calendar.start(log.first + 1 + np.arange(periods)).astype("M8[D]").astype(int)
    assert not np.any(read_then >= ends)
    assert not np.isnan(read_then[periods // 4 :]).any()


def test_special_dates_stay_special_however_regular_or_many():
    dates = days("2024-01-01", "2024-03-31")
    matches = pd.DataFrame({"date": dates[::10], "crowd": range(10)})
    school = pd.DataFrame({"date": dates[dates.day_of_week < 6], "open": 1})
    log, graph = read(events(dates, np.arange(len(dates)) % 3), covariates=[matches, school])
    task = settle_task(log, graph, ForecasterOptions("x", known_ahead=("crowd", "open")))
    listed = Preprocessor().predict(task, log).covariates[: len(dates), 0, :, 1] > 0
    assert listed.T.tolist() == [list(dates.isin(frame.date)) for frame in (matches, school)]
    assert not log_notes(task, log)


def test_an_outage_is_seen_when_the_feed_returns_within_a_period():
    before = events(pd.date_range("2024-01-01", "2024-02-29 23:00", freq="h"))
    morning = events(pd.date_range("2024-03-11", periods=9, freq="h"))
    for log in (read(pd.concat([before, morning]))[0], apply(read(before)[0], morning)[0]):
        assert np.flatnonzero(log.outages).tolist() == list(range(60, 70))


def test_a_place_that_stops_is_reported_also_in_periods_that_were_replaced():
    dates = days("2024-01-01", "2024-03-31")
    counts = 3 * (np.arange(len(dates)) % 4 > 0)
    log, graph = read(
        pd.concat(events(dates, counts + extra, place) for extra, place in enumerate("ab"))
    )
    task = settle_task(log, graph, ForecasterOptions("x", threshold=2))
    log, *_ = apply(log, events(dates[-30:], 3, "b"), replace=list(dates[-30:].astype(str)))
    assert [note.reason for note in log_notes(task, log)] == ["GONE_SILENT"]


def test_an_hourly_log_refuses_a_batch_with_no_times_of_day():
    log, _ = read(events(pd.date_range("2024-01-01", periods=48, freq="h")), period="1h")
    batch = events(["2024-01-03"], 5)
    with refused("INVALID_DATE", "only dates"):
        apply(log, batch.assign(date="2024-01-03"))
    assert totals(apply(log, batch.assign(date="2024-01-03 00:00"))[0])["2024-01-03T00:00"] == 5


def test_covariates_by_place_by_date_and_by_both():
    frame = pd.concat([events(days("2024-01-01", "2024-01-14"), location=place) for place in "ab"])
    tables = [
        pd.DataFrame({"location": ["b", "a"], "people": [20, 10]}),
        pd.DataFrame({"date": ["2024-01-08", "2024-01-09"], "rain": [1.0, 4.0]}),
        pd.DataFrame({"date": ["2024-01-01"], "location": ["b"], "rain": [7.0]}),
    ]
    log, _ = read(frame, covariates=tables, period="1w")
    np.testing.assert_equal(grid(log, "people"), [[10, 20], [10, 20]])
    np.testing.assert_equal(grid(log, "rain"), [[np.nan, 7], [2.5, 2.5]])
    log, *_ = apply(log, covariates=[table(tables[1][1:].assign(rain=0.0))])
    assert grid(log, "rain")[1].tolist() == [0.5, 0.5]
    with refused("UNKNOWN_LOCATION", "'c'"):
        read(frame, covariates=[tables[0].assign(location=["a", "c"])])


def test_coordinates_on_a_grid_give_its_neighbours(town):
    _, by_edges = read(town.events, town.edges)
    _, by_position = read(town.events, locations=town.locations.sample(frac=1, random_state=0))
    given, derived = ({*map(tuple, g.over(town.places).pairs)} for g in (by_edges, by_position))
    assert given <= derived
    assert {pair for pair in derived if 4 in pair} >= {(1, 4), (3, 4), (4, 5), (4, 7)}
    assert (0, 8) not in derived


def test_neighbours_are_found_across_the_date_line():
    longitudes = [179.5, -179.5, *range(0, 80, 10), 170, 160, 150, 140, 130]
    places = pd.DataFrame(
        {"location": [f"p{i:02}" for i in range(15)], "lat": 0, "lon": longitudes}
    )
    _, graph = read(events(["2024-01-01"], location="p00"), locations=places)
    assert [0, 1] in graph.pairs.tolist()


def test_an_edge_to_a_place_without_events_needs_it_listed(town):
    edges = pd.concat(
        [town.edges, pd.DataFrame({"source": ["district-01"], "target": ["Atlantis"]})]
    )
    with refused("UNKNOWN_LOCATION", "'Atlantis'", "locations"):
        read(town.events, edges)
    _, graph = read(town.events, edges, pd.DataFrame({"location": [*town.places, "Atlantis"]}))
    assert "Atlantis" in graph.places


@pytest.mark.parametrize(
    ("options", "reason", "word"),
    [
        ({"outcome": "unrst"}, "UNKNOWN_EVENT_TYPE", "Did you mean 'unrest'"),
        ({"threshold": 500}, "OUTCOME_TOO_RARE", "never occurs"),
        ({"train_until": "2022-01-13"}, "TOO_LITTLE_HISTORY", "11 complete periods"),
        ({"train_until": "2031-01-01"}, "DATE_OUT_OF_RANGE", "2022-08-30"),
        ({"train_until": "soon"}, "INVALID_DATE", "train_until"),
        ({"treatments": {"unrest": ""}}, "INVALID_OPTION", "outcome"),
        ({"treatments": {"rumour": "spike"}}, "UNKNOWN_TREATMENT_KIND", "'surge'"),
        ({"mediators": ("rain",)}, "UNKNOWN_EVENT_TYPE", "'rain'"),
        ({"known_ahead": ("rain",)}, "UNKNOWN_COVARIATE", "'rain'"),
        ({"horizon": 0}, "INVALID_OPTION", "horizon"),
    ],
)
def test_bad_options_get_a_precise_error(town, options, reason, word):
    with refused(reason, word):
        settle_task(*read(town.events), ForecasterOptions(**{"outcome": "unrest"} | options))


@pytest.mark.parametrize("count", [2e9, 0.5])
def test_a_log_of_counts_takes_no_amounts(count):
    with refused("INVALID_COUNT", "amounts=['x']"):
        apply(read(busy())[0], events(["2024-05-02"], count))


def test_one_odd_date_does_not_make_a_weekly_log_daily():
    weekly = events(pd.date_range("2024-01-01", periods=30, freq="7D"))
    with refused("AMBIGUOUS_PERIOD", "2024-03-05", "'1w'"):
        read(pd.concat([weekly, events(["2024-03-05"])]))


@pytest.mark.parametrize(
    ("times", "observed_until", "last"),
    [
        (pd.date_range("2024-01-01", periods=8, freq="7D"), "2024-02-27", "2024-02-19"),
        (pd.date_range("2024-01-01", periods=8, freq="7D"), "2024-02-26", "2024-02-26"),
        (pd.date_range("2024-01-01", periods=8, freq="MS"), "2024-09-03", "2024-08-01"),
        (days("2024-01-01", "2024-01-09"), "2024-01-10T09:00", "2024-01-09"),
        (days("2024-01-01", "2024-01-09"), "2024-01-10 00:00:00", "2024-01-10"),
        (days("2024-01-01T07:30", "2024-01-09T07:30"), "2024-01-10T00:00:00Z", "2024-01-09"),
    ],
)
def test_observed_until_completes_no_period_that_it_does_not_finish(times, observed_until, last):
    log, *_ = apply(read(events(times))[0], observed_until=observed_until)
    assert log.calendar.label(log.last) == last


def test_replace_takes_whole_days_of_hours_and_only_whole_weeks():
    frame = events(pd.date_range("2024-01-01", periods=84, freq="6h"))
    log, _ = read(frame, period="6h")
    again, _, notes = apply(log, frame[4:8], replace=["2024-01-02"])
    assert totals(again) == totals(log)
    assert notes[0].message.startswith("4 earlier events")
    with refused("INVALID_DATE", "2024-01-08"):
        apply(read(frame, period="1w")[0], frame[36:40], replace=["2024-01-10"])


def test_a_few_stray_dates_are_refused_too():
    with refused("GAP_IN_LOG", "2024-12-29"):
        read(events([*days("2022-01-01", "2023-12-31"), "2024-12-29", "2024-12-30"]))
    with refused("DATE_OUT_OF_RANGE", "2042"):
        apply(read(busy())[0], events(["2042-05-02"]), observed_until="2024-05-02")


def test_a_mistyped_end_can_be_taken_back():
    log, _ = read(busy())
    wrong, *_ = apply(log, observed_until="2042-05-01")
    assert totals(apply(wrong, observed_until="2024-04-01")[0]) == totals(log)
    wrong, *_ = apply(log, events(["2024-05-20"]))
    assert totals(apply(wrong, replace=["2024-05-20"], observed_until="2024-05-01")[0]) == totals(
        log
    )


def test_long_silence_in_a_sparse_log_becomes_an_outage():
    log, _ = read(busy(without=days("2024-03-01", "2024-03-30")).assign(count=4))
    assert log.outages.sum() == 21


@pytest.mark.parametrize(("column", "name"), [("location", "b"), ("event_type", "y")])
def test_one_feed_that_stops_is_reported(column, name):
    frame = pd.concat([busy(), busy().assign(**{column: name}, count=5)])
    log, graph = read(frame)
    task = settle_task(log, graph, ForecasterOptions("x"))
    assert log_notes(task, log) == []
    log, *_ = apply(log, events(days("2024-05-02", "2024-05-12"), count=50))
    assert [(note.reason, f"'{name}'" in note.message) for note in log_notes(task, log)] == [
        ("GONE_SILENT", True)
    ]


def test_a_batch_is_read_by_the_logs_own_convention():
    monthly, _ = read(
        events(pd.date_range("2024-01-01", periods=6, freq="MS") + pd.Timedelta(days=14))
    )
    assert "2024-07-01" in totals(apply(monthly, events(["2024-07-15"]))[0])
    zoned = events(["2024-05-02"]).assign(date=lambda f: f.date.dt.tz_localize("Africa/Lagos"))
    assert totals(apply(read(busy())[0], zoned)[0])["2024-05-02"] == 1


def test_a_place_listed_only_with_zeros_is_forecast():
    log, graph = read(pd.concat([busy(), events(["2024-02-01"], count=0, location="calm")]))
    assert settle_task(log, graph, ForecasterOptions("x")).places == ("a", "calm")


def test_appended_covariate_values_change_no_earlier_ones(town):
    months = pd.date_range(town.date(0), periods=8, freq="MS")
    log, graph = read(town.events, covariates=[pd.DataFrame({"date": months, "price": range(8)})])
    task = settle_task(log, graph, ForecasterOptions("unrest", known_ahead=("price",)))
    extra = pd.DataFrame({"date": months[-1] + pd.to_timedelta([3, 5, 9], "D"), "price": 7})
    after, *_ = Batch(covariates=[table(extra)]).apply(log, task.places)
    np.testing.assert_equal(*(task.covariate(one, "price", 240) for one in (log, after)))


def test_a_log_written_in_utc_keeps_to_it():
    written = days("2024-01-01", "2024-01-05").strftime("%Y-%m-%dT12:00:00Z")
    log, _ = read(events(days("2024-01-01", "2024-01-05")).assign(date=written))
    late = events(["2024-01-03 02:00Z"], 10)
    late["date"] = late.date.dt.tz_convert("America/New_York")
    assert totals(Batch(table(late)).apply(log, log.places)[0])["2024-01-03"] == 11


@pytest.mark.parametrize(
    ("date", "reason"),
    [("2024-02", "INVALID_DATE"), ("Feb 2024", "INVALID_DATE"), ("03/02/2024", "AMBIGUOUS_DATE")],
)
def test_a_date_option_that_is_not_one_day_is_refused(date, reason):
    log, _ = read(events(days("2024-01-01", "2024-03-05")))
    with refused(reason, date):
        Batch(replace=[date]).apply(log, log.places)
