"""Logs whose events are reported late, against the final counts that were simulated."""

import numpy as np
import pandas as pd
import pytest

from causecast_models import archive
from causecast_models.forecasting.data.batches import Batch
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.data.log import Change
from causecast_models.forecasting.data.nowcast import nowcast
from tests.harness import refused, table
from tests.models.forecasting.fitting import read

PLACES, WEEKS = list("abcdef"), pd.date_range("2022-01-03", periods=130, freq="7D")
DATED = EventColumns(reported="reported")


def simulate(shares=(0.1, 0.4, 0.3, 0.2)):
    """The rows of a feed, and the final counts. Place `a` reports a week sooner than the rest."""
    random = np.random.default_rng(0)
    wave = np.exp(np.sin(np.arange(120) / 8))[:, None]
    final = random.poisson(wave * [300, 300, 100, 30, 10, 2])
    delays = random.dirichlet(50 * np.array(shares), final.shape)
    delays[:, 0] = np.c_[delays[:, 0, :2].sum(axis=1), delays[:, 0, 2:], np.zeros(120)]
    week, place, delay = np.nonzero(counts := random.multinomial(final, delays))
    rows = {"date": WEEKS[week], "location": np.array(PLACES)[place], "event_type": "x"}
    return pd.DataFrame(
        rows | {"count": counts[counts > 0], "reported": WEEKS[week + delay]}
    ), final


ROWS, FINAL = simulate()


def until(week):
    return ROWS[ROWS.reported <= WEEKS[week]]


def replay(start, stop, columns):
    """The log in each week, through its stored changes."""
    kept = ROWS.columns if columns.reported else ROWS.columns[:-1]
    log, _ = read(until(start)[kept], columns=columns)
    for week in range(start + 1, stop):
        batch = Batch(table(ROWS[ROWS.reported == WEEKS[week]][kept]))
        log = log.changed(archive.load(Change, archive.dump(batch.apply(log, PLACES).change)))
        yield week, log


@pytest.mark.parametrize("columns", [DATED, EventColumns()])
def test_nowcasts_are_unbiased_and_cover_with_dates_of_reports_or_without(columns):
    ratios, covered = [], []
    for week, log in replay(50, 120, columns):
        if week > 56:
            found, final = nowcast(log, PLACES, "x"), FINAL[week - 2 : week + 1]
            low, high = found.quantiles(np.array([0.05, 0.95])[:, None, None]).round()[:, -3:]
            ratios.append(found.completed[-3:, :3] / final[:, :3])
            covered.append((low <= final) & (final <= high))
            assert not log.outages[week - 4 :].any()
    assert np.mean(ratios, axis=0) == pytest.approx(1, abs=0.05)
    assert 0.85 < np.mean(covered) < 0.97


def test_the_past_is_read_as_it_was_known():
    whole, _ = read(ROWS, columns=DATED)
    *_, (_, appended) = replay(70, 90, EventColumns())
    then, _ = read(until(80), columns=DATED)
    for log in (whole, appended):
        assert (log.as_known(80).exact(PLACES, "x") == then.exact(PLACES, "x")).all()
    expected = nowcast(then, PLACES, "x").completed
    assert nowcast(whole, PLACES, "x", 80).completed == pytest.approx(expected)
    assert nowcast(whole.as_known(80), PLACES, "x").completed == pytest.approx(expected)


def test_draws_agree_with_the_mean_and_the_variance():
    found = nowcast(read(until(80), columns=DATED)[0], PLACES, "x")
    draws = found.draw(4000, np.random.default_rng(0))
    assert not (draws % 1).any()
    assert (draws >= found.known[found.first :]).all()
    assert draws.mean(axis=0) == pytest.approx(found.mean, rel=0.05, abs=0.1)
    assert draws.var(axis=0)[-1] == pytest.approx(found.variance[-1], rel=0.15)


def test_reports_that_are_sent_again_keep_their_dates():
    log, _ = read(
        rows := until(80).assign(id=lambda f: f.index),
        columns=EventColumns(id="id", reported="reported"),
    )
    recent = rows[rows.date >= WEEKS[75]]
    for options in ({}, {"replace": list(WEEKS[75:81].astype(str))}):
        again = Batch(table(recent), **options).apply(log, PLACES).log
        assert (again.as_known(77).counts == log.as_known(77).counts).all()


def test_one_correction_is_no_habit():
    log, _ = read(ROWS.drop(columns="reported"))
    for week, dates in enumerate([[119, 120], [121], [122], [123]]):
        batch = ROWS[:1].drop(columns="reported").iloc[[0] * len(dates)].assign(date=WEEKS[dates])
        log = Batch(table(batch)).apply(log, PLACES).log
        assert not log.has_late_reports, week
    assert (nowcast(log, PLACES, "x").completed == log.exact(PLACES, "x")).all()


def test_batches_out_of_order_are_no_late_reports():
    rows = pd.DataFrame({"date": WEEKS, "location": "a", "event_type": "x", "count": 5})
    log, _ = read(rows[:100])
    for week in 100 + (np.arange(12) ^ 1):
        log = Batch(table(rows[week : week + 1])).apply(log, PLACES).log
    assert not log.has_late_reports


def test_a_long_log_that_is_appended_on_time_stands_as_it_is():
    rows = pd.DataFrame({"date": WEEKS, "location": "a", "event_type": "x", "count": 5})
    log, _ = read(rows[:-2])
    for week in (128, 129):
        log = Batch(table(rows[week : week + 1])).apply(log, PLACES).log
    assert nowcast(log, ["a"], "x").completed.ravel().tolist() == [5] * 130


def test_a_period_whose_reports_are_still_arriving_is_not_the_present():
    rows = until(81).assign(reported=lambda f: f.reported + pd.to_timedelta(f.index % 5, "D"))
    log, _ = read(rows[rows.reported <= WEEKS[81]], columns=DATED, observed_until=str(WEEKS[80]))
    expected = nowcast(read(until(80), columns=DATED)[0], PLACES, "x").completed
    assert nowcast(log, PLACES, "x").completed == pytest.approx(expected)


@pytest.mark.parametrize(
    ("date", "reason"), [("2021-12-01", "INVALID_DATE"), ("2042-01-03", "DATE_OUT_OF_RANGE")]
)
def test_a_report_before_its_event_or_years_ahead_is_refused(date, reason):
    with refused(reason, date):
        read(pd.concat([ROWS, ROWS[:1].assign(reported=pd.Timestamp(date))]), columns=DATED)
