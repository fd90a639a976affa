"""The errors and warnings of forecasters that no test of their methods meets."""

import numpy as np
import pandas as pd
import pytest

from causecast_models.forecasting.data.batches import Batch
from tests.harness import refused, table
from tests.models.forecasting.fitting import as_events, read

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")

DAYS = pd.date_range("2024-01-01", periods=260).strftime("%Y-%m-%d")
TRAINED = 240


def reasons(notes):
    return {note.reason for note in notes}


def test_a_batch_says_what_it_did_to_the_log():
    events = as_events(unrest=np.random.default_rng(0).poisson(0.5, (60, 2))).query("count > 0")
    log, _ = read(events, observed_until=DAYS[59])

    def appended(day, **options):
        rows = pd.DataFrame({"date": [day], "location": 0, "event_type": "unrest", "count": 1})
        return reasons(Batch(table(rows), **options).apply(log, log.places).notes)

    assert "TAKEN_AS_QUIET" in appended(DAYS[62])
    assert "EVENTS_REPLACED" in appended(DAYS[50], replace=[DAYS[50]])
    with refused("EMPTY_BATCH"):
        Batch().apply(log, log.places)


def test_a_running_total_that_starts_again_is_reported():
    totals = np.random.default_rng(0).poisson(50, (61, 2)).cumsum(axis=0)
    log, _ = read(as_events(unrest=totals[:-1]), cumulative=True)
    later = as_events(unrest=np.where(np.arange(61)[:, None] < 60, totals, 40))
    applied = Batch(table(later[later.date == DAYS[60]])).apply(log, log.places)
    assert "TOTALS_RESTARTED" in reasons(applied.notes)


def test_a_place_has_one_position():
    places = pd.DataFrame({"location": [0, 1, 1], "lat": [1, 2, 3], "lon": 0})
    with refused("DUPLICATE_LOCATION"):
        read(as_events(unrest=np.ones((60, 2))), locations=places)


@pytest.fixture(scope="module")
def erratic(cc):
    """Busy places whose level jumps about together, and follows the day before's heat. The graph
    says otherwise, and flyers do nothing."""
    random = np.random.default_rng(0)
    heat, flyers = random.normal(size=(TRAINED, 4)), random.random((TRAINED, 4)) < 0.15
    level = np.repeat(random.normal(size=TRAINED // 20), 20)[:, None]
    counts = random.poisson(np.exp(5 + level + 0.3 * np.roll(heat, 1, axis=0)))
    return cc.train_forecaster(
        as_events(calls=counts, flyer=flyers),
        outcome="calls",
        name="erratic",
        edges=pd.DataFrame({"source": [0, 1], "target": [1, 2]}),
        covariates=as_events(heat=heat)
        .drop(columns="event_type")
        .rename(columns={"count": "heat"}),
        knowledge="flyer -> calls -> heat",
        bounds_weight=0.1,
    )


def test_training_says_what_is_odd_about_the_log(erratic):
    expected = {"ISOLATED_LOCATIONS", "OUTCOME_ALMOST_CERTAIN", "KNOWLEDGE_OVERRULED"}
    assert expected <= reasons(erratic.warnings)


def test_a_plan_says_how_little_it_rests_on(erratic):
    assert "NO_CLEAR_EFFECT" in reasons(erratic.rank("flyer", 1).attrs["warnings"])
    plan = erratic.scenario({"flyer": 0}, periods=12)
    assert "LONGER_THAN_SEEN" in reasons(plan.attrs["warnings"])
    with refused("ANSWER_TOO_LARGE"):
        erratic.paths(10**6)


def test_forecasts_say_what_has_gone_wrong_with_the_feed(erratic):
    """The counts now swing between two extremes, which no forecast follows, and heat stops."""
    for number, day in enumerate(DAYS[TRAINED : TRAINED + 12]):
        erratic.forecast()
        count = 40_000 if number % 3 == 2 else 30
        erratic.append(
            pd.DataFrame({"date": day, "location": range(4), "event_type": "calls", "count": count})
        )
    assert {"LOW_COVERAGE", "NO_GAIN"} <= reasons(erratic.performance().attrs["warnings"])

    noon = pd.DataFrame(
        {"date": [f"{DAYS[TRAINED + 12]} 12:00"], "location": 0, "event_type": "calls"}
    )
    erratic.append(noon.assign(count=1), covariates=pd.DataFrame({"date": DAYS[:9], "rain": 1}))
    expected = {"UNUSUAL_COUNT", "COVARIATE_MISSING", "PARTIAL_PERIOD", "NEW_COVARIATES"}
    assert expected <= reasons(erratic.forecast().attrs["warnings"])
