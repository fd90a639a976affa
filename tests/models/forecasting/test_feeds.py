"""Feeds as they really come give the log that a clean table gives."""

import numpy as np
import pandas as pd
import pytest

from causecast_models import archive
from causecast_models.forecasting.data.batches import Batch
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.data.ids import read_ids
from causecast_models.forecasting.data.log import Change, EventLog
from causecast_models.forecasting.data.sources import Sources
from tests.harness import refused, table

PLACES = ["a", "b", "c"]
WEEKS = pd.date_range("2024-01-01", periods=40, freq="7D")
COUNTS = np.random.default_rng(0).poisson([900, 60, 0.7], (40, 3))
WIDE = pd.DataFrame(COUNTS, WEEKS.rename("date"), pd.Index(PLACES, name="location"))


def long(wide):
    return wide.reset_index().melt("date", var_name="location", value_name="cases")


def read(frame, outcome="cases", **options):
    options = {k: table(v) if isinstance(v, pd.DataFrame) else v for k, v in options.items()}
    sources = Sources(table(frame), outcome=outcome, **options)
    return sources.read()[0], {note.reason: note.message for note in sources.notes}


def append(log, frame=None, **options):
    options = {k: table(v) if isinstance(v, pd.DataFrame) else v for k, v in options.items()}
    applied = Batch(None if frame is None else table(frame), **options).apply(log, log.places)
    return applied.log, applied.events, {note.reason: note.message for note in applied.notes}


def known(log, event_type="cases"):
    """[period, place], NaN where unreported."""
    return np.where(log.reported(PLACES, event_type), log.exact(PLACES, event_type), np.nan)


def expecting(**cells):
    """`COUNTS`, but for cells named as in `a12=nan`."""
    expected = COUNTS.astype(float)
    for name, value in cells.items():
        expected[int(name[1:]), PLACES.index(name[0])] = value
    return expected


def test_running_totals_are_named_and_then_read():
    with refused("RUNNING_TOTALS", "cumulative=True"):
        read(long(WIDE.cumsum()))
    assert (known(read(long(WIDE.cumsum()), cumulative=True)[0]) == COUNTS).all()
    assert (known(read(long(WIDE.cumsum()), cumulative=False)[0]) == COUNTS.cumsum(0)).all()


def test_totals_that_began_before_the_log_give_no_first_count():
    log, _ = read(long(WIDE.cumsum() + np.array([5 * 10**9, 0, 0])), cumulative=True)
    np.testing.assert_equal(known(log), expecting(a0=np.nan))


def test_daily_totals_in_weekly_periods_resent_in_any_order():
    days = pd.date_range("2024-01-01", periods=70, name="date")
    daily = pd.DataFrame(np.random.default_rng(1).poisson(30, (70, 3)), days, PLACES)
    log, _ = read(long(daily.cumsum()[:45]), cumulative=True, period="1w")
    log, added, notes = append(log, long(daily.cumsum()[30:]))
    assert (added, notes) == (daily[45:].sum().sum(), {})
    log, added, _ = append(log, long(daily.cumsum()[63:66]))
    assert added == 0
    assert (known(log) == daily.resample("W").sum()).all().all()


def test_totals_that_restart_are_mistyped_or_miss_a_report():
    totals = WIDE.groupby(np.arange(40) // 25).cumsum().assign(c=WIDE.c.cumsum()).astype(float)
    totals.iloc[10, 0], totals.iloc[15, 1] = 0, np.nan
    counts = known(read(long(totals), cumulative=True)[0])
    for row, place in ((10, 0), (15, 1)):
        both = COUNTS[row : row + 2, place].sum()
        assert counts[row : row + 2, place].tolist() == [both // 2, both - both // 2]
        counts[row : row + 2, place] = COUNTS[row : row + 2, place]
    assert (counts == COUNTS).all()


def test_two_totals_for_one_date_are_refused_unless_equal():
    frame = long(WIDE.cumsum())
    assert (known(read(pd.concat([frame, frame]), cumulative=True)[0]) == COUNTS).all()
    with refused("CONFLICTING_TOTALS", "'a'", "2024-01-01"):
        read(pd.concat([frame, frame[:1].assign(cases=7)]), cumulative=True)


@pytest.mark.parametrize("cumulative", [False, True])
@pytest.mark.parametrize("trained", [40, 30])
def test_a_correction_comes_off_the_periods_before(cumulative, trained):
    sent = WIDE.copy()
    sent.iloc[33, 0], sent.iloc[26:34, 2] = -COUNTS[32, 0] - 50, [0, 0, 3, 0, 1, 0, 0, -2]
    sent.iloc[:26, 2] = 1
    frame = long(sent.cumsum() if cumulative else sent).sort_values("date")
    log, notes = read(frame[: 3 * trained], cumulative=cumulative)
    if trained < 40:
        log, _, notes = append(log, frame[3 * trained :])
    assert f"{COUNTS[32, 0] + 52:,} events" in notes["NEGATIVE_CORRECTIONS"]
    assert log.exact(PLACES, "cases").sum(axis=0).tolist() == sent.sum().tolist()
    np.testing.assert_equal(known(log)[31:34, 0], [COUNTS[31, 0] - 50, np.nan, np.nan])
    assert known(log)[26:34, 2].tolist() == [0, 0, 2, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("cumulative", [False, True])
def test_a_blank_or_a_busy_place_with_no_row_is_unreported(cumulative):
    frame = long(WIDE.cumsum() if cumulative else WIDE).sort_values(["date", "location"])
    log, _ = read(frame[:-3], cumulative=cumulative)
    blank, _, notes = append(
        log, frame[-3:].assign(cases=lambda f: f.cases.where(f.location < "c"))
    )
    np.testing.assert_equal(known(blank), expecting(c39=np.nan))
    assert "'c'" in notes["UNREPORTED"]

    absent, _, notes = append(log, frame[-2:-1])
    np.testing.assert_equal(known(absent), expecting(a39=np.nan, c39=0))
    assert "in 'a', and" in notes["UNREPORTED"]
    assert (known(append(absent, quiet=[str(WEEKS[-1])])[0]) == expecting(a39=0, c39=0)).all()
    for late, row in ((absent, frame[-3:-2]), (blank, frame[-1:])):
        assert not np.isnan(known(append(late, row)[0])).any()


def test_a_silence_that_lasts_or_follows_a_zero_is_a_closure():
    frame = long(WIDE).query("location != 'b' or date < '2024-05-20'")
    log, notes = read(frame)
    np.testing.assert_equal(known(log)[20:, 1], [np.nan] * 14 + [0] * 6)
    assert notes["COUNTS_LEFT_OUT"].startswith("14 counts")
    closed = pd.DataFrame({"date": WEEKS[[20]], "location": "b", "cases": 0})
    assert (known(append(log, closed)[0])[20:, 1] == 0).all()


def test_a_place_that_is_shut_on_sundays_did_report():
    days = pd.date_range("2024-01-01", periods=140, name="date")
    frame = long(pd.DataFrame(50, days, PLACES))
    is_shut = (frame.location == "a") & (frame.date.dt.day_of_week == 6)
    log, _ = read(frame[~is_shut].drop(index=120))
    assert np.argwhere(np.isnan(known(log))).tolist() == [[120, 0]]


def incidents():
    rows = long(WIDE.clip(upper=3)).sort_values("date")
    rows = rows.loc[rows.index.repeat(rows.pop("cases"))]
    return rows.assign(event_type="cases", event_id=np.arange(len(rows)) + 10**12, ward="x")


def test_overlapping_downloads_count_once_by_their_ids():
    rows, by_id = incidents(), EventColumns(id="event_id")
    log, notes = read(pd.concat([rows[:150], rows[100:200]]), columns=by_id)
    assert notes["REPEATS_DROPPED"].startswith("50 rows")
    log, added, _ = append(log, rows[180:].astype({"event_id": str}))
    assert added == len(rows) - 200
    assert (known(log) == COUNTS.clip(max=3)).all()

    moved, added, _ = append(
        log, rows[:1].assign(location="c", date=WEEKS[5]).astype({"event_id": float})
    )
    change = known(moved) - known(log)
    assert (added, change[5, 2], change[0].sum(), abs(change).sum()) == (0, 1, -1, 2)
    emptied, _, _ = append(log, replace=[str(WEEKS[0])])
    assert (known(append(emptied, rows[:30])[0]) == known(log)).all()


def test_an_id_column_is_noticed_only_when_it_repeats():
    rows = incidents().assign(district_id=lambda f: f.location.map(ord))
    log, notes = read(rows[:200])
    assert notes == {} == append(log, rows[200:])[2]
    assert "id_column='event_id'" in append(log, rows[190:])[2]["REPEATED_IDS"]
    assert "id_column='event_id'" in read(pd.concat([rows, rows[:9]]))[1]["REPEATED_IDS"]
    log, notes = read(rows[:200].assign(deaths=2, serial=range(200)))
    assert "one of 'deaths' holds" in notes["ROWS_COUNTED"]
    assert append(log, rows[200:].assign(deaths=2))[2] == {}


def test_the_hash_of_an_id_never_changes():
    """Stored logs hold the hashes."""
    assert read_ids(table({"id": ["NIG1", " 7", None]}), "id").tolist() == [
        3711486593774942296,
        639464881952108352,
        0,
    ]


@pytest.mark.parametrize(
    "layout",
    [
        lambda wide: wide.assign(Total=wide.sum(axis=1)).reset_index(),
        lambda wide: wide.where(wide > 0).reset_index(),
        lambda wide: wide.T.rename(columns=lambda date: f"{date:%Y-%m-%d}").reset_index(),
    ],
)
def test_wide_tables_and_long_ones_mix(layout):
    log, notes = read(layout(WIDE[:30]))
    assert list(notes) == ["WIDE_TABLE"]
    log, _, notes = append(append(log, long(WIDE[30:39]))[0], layout(WIDE[39:]))
    assert notes == {}
    assert (known(log) == COUNTS).all()


def test_the_outcome_and_treatments_may_be_columns():
    frame = long(WIDE).assign(ban=lambda f: f.index % 2, fips=6)
    log, _ = read(frame, other_types=["ban"])
    assert log.types == ("cases", "ban")
    assert (known(log) == COUNTS).all()
    with refused("UNKNOWN_COLUMN", "'cases'"):
        read(frame, outcome="case")


def test_a_new_period_can_be_replaced():
    log, _ = read(long(WIDE[:39]))
    new = {"replace": [str(WEEKS[39])], "observed_until": str(WEEKS[39])}
    for _ in range(2):
        log, _, _ = append(log, long(WIDE[39:]), **new)
        assert (known(log) == COUNTS).all()


def test_spells_are_on_in_every_period_that_they_touch():
    spells = pd.DataFrame(
        [
            ("ban", "a", "2023-06-01", "2024-01-08"),
            ("ban", "A", "2024-01-03", "2024-01-21"),
            ("ban", "c", "2024-09-18", None),
        ],
        columns=["treatment", "location", "start", "end"],
    )
    log, _ = read(long(WIDE[:39]), interventions=spells)
    log, _, _ = append(log, long(WIDE[39:]))
    on = [[0, 0], [1, 0], [2, 0], [37, 2], [38, 2], [39, 2]]
    assert (log.spell_types, known(log, "ban").sum()) == (("ban",), 6)
    assert np.argwhere(known(log, "ban")).tolist() == on
    ended, _, _ = append(log, interventions=spells[2:].assign(end="2024-09-22"))
    assert np.argwhere(known(ended, "ban")).tolist() == on[:4]
    with refused("INVALID_DATE", "before its start"):
        append(log, interventions=spells.assign(end="2023-12-31"))
    with refused("UNKNOWN_LOCATION", "'d'"):
        append(log, interventions=spells.assign(location="d"))


def test_regions_and_populations_come_from_the_locations():
    places = pd.DataFrame(
        {"location": [*"cba"], "Region": ["up", None, "up"], "population": [30, None, 10]}
    )
    regions = read(long(WIDE), locations=places)[0].regions
    assert regions.groups("region", PLACES) == {"(none)": ["b"], "up": ["a", "c"]}
    assert regions.groups("region", PLACES, ["UP"]) == {"up": ["a", "c"]}
    assert regions.groups("all", PLACES, ["b", "c"]) == {"all": ["b", "c"]}
    np.testing.assert_equal(regions.populations(PLACES), [10, np.nan, 30])
    with refused("UNKNOWN_COLUMN", "'Region'"):
        regions.groups("state", PLACES)


def test_any_batches_add_up_and_their_stored_changes_rebuild_the_log():
    random = np.random.default_rng(2)
    sent = [long(WIDE).assign(event_type="cases").rename(columns={"cases": "count"})]
    log = rebuilt = read(sent[0])[0]
    for step in range(40):
        size = random.integers(1, 4)
        batch = {
            "date": WEEKS[random.integers(40, size=size)] + pd.Timedelta(weeks=step // 8),
            "location": random.choice([*"abcde"], size),
            "event_type": random.choice(["cases", "deaths"], size),
            "count": 10 ** random.integers(10, size=size),
        }
        sent.append(pd.DataFrame(batch))
        log, _, _, change = Batch(table(batch)).apply(log, log.places)
        rebuilt = rebuilt.changed(archive.load(Change, archive.dump(change)))
    expected = pd.concat(sent).groupby(["date", "location", "event_type"])["count"].sum()
    for one in (log, rebuilt, archive.load(EventLog, archive.dump(log))):
        found = {
            (WEEKS[0] + pd.Timedelta(weeks=row), one.places[place], one.types[kind]): one.counts[
                row, place, kind
            ]
            for row, place, kind in np.argwhere(one.counts)
        }
        assert found == expected[expected > 0].to_dict()
        assert (one.totals == one.counts.sum(axis=(1, 2))).all()


def test_counting_only_the_new_periods_gives_what_counting_all_does():
    random = np.random.default_rng(3)
    spells = pd.DataFrame(
        [("ban", "a", WEEKS[30], None)], columns=["treatment", "location", "start", "end"]
    )
    log, _ = read(long(WIDE), interventions=spells)
    for week in range(1, 60):
        batch = long(WIDE[-1:]).assign(date=WEEKS[-1] + pd.Timedelta(weeks=week))
        if week % 20 == 0:
            batch = batch.assign(date=WEEKS[week // 2], cases=[-5000, 1, 1])
        log, _, _ = append(log, batch[random.random(3) < 0.7], observed_until=str(batch.date[0]))
        if random.random() < 0.7:
            afresh = archive.load(EventLog, archive.dump(log))
            for name in ("counts", "unreported", "outages"):
                assert (getattr(log, name) == getattr(afresh, name)).all(), (week, name)


def test_a_change_is_as_small_as_its_batch_and_leaves_the_log_as_it_was():
    wide = pd.DataFrame(5, WEEKS.rename("date"), [f"p{n}" for n in range(500)])
    log, _ = read(long(wide))
    after, _, _, change = Batch(table(long(wide)[:1])).apply(log, log.places)
    assert change.cells.values.size == 1
    assert after.cells.base is log.cells.base
    assert (log.totals[0], after.totals[0]) == (2500, 2505)


def test_running_totals_are_judged_by_each_periods_sum():
    parts = pd.concat([long(WIDE * share) for share in (9, 3, 1)]).sort_index(kind="stable")
    assert (known(read(parts)[0]) == 13 * COUNTS).all()
    with refused("RUNNING_TOTALS"):
        read(pd.concat([long(WIDE.cumsum() * share) for share in (1, 3)]))


@pytest.mark.parametrize("scale", [1e-5, 1 / 7, 1e7 + 0.01])
@pytest.mark.parametrize("cumulative", [False, True])
def test_amounts_of_any_size_are_stored_and_appended_as_counts_are(scale, cumulative):
    amounts = (WIDE + 1) * scale
    frame = long(amounts.cumsum() if cumulative else amounts).sort_values(["date", "location"])
    log, _ = read(frame[:90], cumulative=cumulative)
    log, _, notes = append(archive.load(EventLog, archive.dump(log)), frame[90:-1])
    assert (log.is_amount("Cases"), list(notes)) == (True, ["UNREPORTED"])
    expected = (expecting(c39=np.nan) + 1) * scale
    np.testing.assert_allclose(known(log), expected, rtol=1e-7)


def test_a_list_of_sales_has_empty_periods_and_ignores_its_order():
    random = np.random.default_rng(0)
    sales = long(WIDE.clip(upper=3)).pipe(lambda rows: rows.loc[rows.index.repeat(rows.cases)])
    sales = sales.assign(cases=random.gamma(9, 50, len(sales)).round(2))
    log, notes = read(sales)
    assert notes == {}
    assert ((known(log) > 0) == (COUNTS > 0)).all()
    assert (known(read(sales[::-1])[0]) == known(log)).all()


def test_counts_stay_whole_beside_amounts_and_whole_amounts_can_be_named():
    log, _ = read(long(WIDE).assign(price=1.5), other_types=["price"])
    assert (log.is_amount("cases"), log.exact(PLACES, "cases").dtype) == (False, np.int64)
    log, _ = read(long(WIDE[:39]), amounts=["cases"])
    assert known(append(log, long(WIDE[39:] + 0.5))[0])[39].tolist() == list(COUNTS[39] + 0.5)
    with refused("NEGATIVE_AMOUNTS", "'cases'"):
        read(long(WIDE - WIDE.mean()))


def test_a_place_that_is_busy_from_its_first_row_had_not_joined_before():
    frame = long(WIDE.assign(c=0)).query("location == 'a'")
    log, _, _ = append(read(frame)[0], long(WIDE.assign(c=1))[-41:].query("date == date.max()"))
    np.testing.assert_equal(known(log)[-2:, 1:], [[np.nan, 0], [COUNTS[39, 1], 1]])


def test_regions_can_be_crossed():
    places = pd.DataFrame({"location": PLACES, "state": [*"xxy"], "kind": ["shop", "bar", "bar"]})
    regions = read(long(WIDE), locations=places)[0].regions
    expected = {"x / bar": ["b"], "x / shop": ["a"], "y / bar": ["c"]}
    assert regions.groups("State, kind", PLACES) == expected
    with refused("UNKNOWN_COLUMN", "'size'"):
        regions.groups("state,size", PLACES)


def shop(days):
    """Daily rows, with a price that moves from day to day and whole numbers of staff."""
    dates = pd.date_range("2024-01-01", periods=days, name="date")
    rows = long(pd.DataFrame(np.random.default_rng(2).poisson(3, (days, 3)), dates, PLACES))
    return rows.assign(price=2 + rows.index % 11 / 10, staff=rows.index % 4)


def weekly(rows, name):
    return rows.pivot_table(name, pd.Grouper(key="date", freq="W"), "location").to_numpy()


def test_a_price_is_averaged_over_a_periods_rows_however_they_come():
    rows, amounts = shop(70), {"price": "amount", "staff": "amount"}
    rows.loc[5, "price"], rows.loc[69, "staff"] = np.nan, 4
    is_early = rows.date < "2024-02-15"
    log, _ = read(rows[is_early], period="1w", treatments=amounts)
    log = append(log, later := rows[~is_early].assign(staff=lambda f: f.staff + 0.5))[0]
    rows = pd.concat([rows[is_early], later])
    np.testing.assert_allclose(known(log, "price"), weekly(rows, "price"))
    np.testing.assert_allclose(known(log, "staff"), weekly(rows, "staff"))
    np.testing.assert_allclose(known(log), 7 * weekly(rows, "cases"))


def test_a_price_with_no_row_is_unknown_and_a_corrected_one_is_replaced():
    rows = shop(30).drop(1).rename_axis("id").reset_index()
    log, _ = read(rows, treatments={"price": ""}, columns=EventColumns(id="id"))
    log = append(log, rows[rows.id == 2].assign(price=9.5))[0]
    np.testing.assert_equal(known(log, "price")[:4, 0], [2, np.nan, 9.5, 2.3])


def test_doses_that_come_now_and_then_add_up_and_are_otherwise_zero():
    cases = long(WIDE).rename(columns={"cases": "count"}).assign(event_type="cases")
    doses = cases.iloc[[3, 3, 9]].assign(event_type="dose", count=[1.5, 2, 4])
    log, _ = read(pd.concat([cases, doses]), treatments={"dose": "amount"})
    assert known(log, "dose")[[3, 4, 9], 0].tolist() == [3.5, 0, 4]
