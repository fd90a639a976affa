"""Nothing may see the future."""

import numpy as np
import pandas as pd
import pytest

from causecast_models import archive
from causecast_models.forecasting.backtest import backtest
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.ranking import rank
from causecast_models.forecasting.serving.scenarios import Intervention, scenario
from causecast_models.forecasting.serving.what_if import what_if
from tests.harness import refused
from tests.models.forecasting.fitting import fit, read

CHANGE = 215
QUICK = {"horizon": 2, "bounds_weight": 0.1}


def altered(town):
    """From one day on: other counts, a silent week, a new place and a new type."""
    events = town.events
    later = events[events.date >= town.date(CHANGE)].assign(count=lambda f: f["count"] * 5 + 2)
    later = later[~later.date.between(town.date(CHANGE + 3), town.date(CHANGE + 9))]
    strangers = later.head(40).assign(location="annex", event_type="aaa")
    return pd.concat([events[events.date < town.date(CHANGE)], later, strangers])


@pytest.fixture(scope="module")
def original(town):
    return fit(town.events, town.edges, train_until=town.date(199), **QUICK)


def test_altering_events_changes_no_answer_up_to_their_date(town, original):
    other = fit(altered(town), town.edges, train_until=town.date(199), **QUICK)
    start, date, after = town.date(150), town.date(CHANGE), town.date(CHANGE + 1)
    both = [Intervention("dialogue", "district-01"), Intervention("crackdown", "district-02")]
    questions = [
        lambda live, end: live.forecast(start, end),
        lambda live, end: what_if(live, "crackdown", start=start, end=end),
        lambda live, end: scenario(live, both, at=end).rows,
        lambda live, end: scenario(live, both, at=end, periods=5, leads=8).rows,
        lambda live, end: rank(live, "dialogue", at=end).rows,
    ]
    for ask in questions:
        pd.testing.assert_frame_equal(ask(original, date), ask(other, date), check_exact=True)
        assert not ask(original, after).equals(ask(other, after))

    ahead = [live.forecast(after, after).query("lead == 2") for live in (original, other)]
    pd.testing.assert_frame_equal(*(one.reset_index(drop=True) for one in ahead), check_exact=True)
    assert other.model.summaries == original.model.summaries
    assert {note.reason for note in other.notes} == {"OUTAGE", "NEW_LOCATIONS", "NEW_EVENT_TYPES"}


@pytest.mark.slow
def test_the_same_seed_gives_the_same_model_in_any_row_order(town, original):
    events, edges = (frame.sample(frac=1, random_state=0) for frame in (town.events, town.edges))
    again = fit(events, edges, train_until=town.date(199), **QUICK)
    assert again.model.summaries == original.model.summaries
    assert again.forecast().equals(original.forecast())
    reseeded = fit(events, edges, train_until=town.date(199), seed=1, **QUICK)
    assert not reseeded.forecast().equals(original.forecast())


def test_a_stored_model_gives_the_same_answers(original):
    loaded = LiveForecaster(
        archive.load(Forecaster, archive.dump(original.model)),
        archive.load(type(original.log), archive.dump(original.log)),
    )
    assert loaded.forecast().equals(original.forecast())
    assert what_if(loaded, "dialogue").equals(what_if(original, "dialogue"))


def test_which_rows_a_forecast_has(town, original):
    def rows(*bounds):
        frame = original.forecast(*map(town.date, bounds), locations=["district-03"])
        return list(zip(frame.date, frame.lead, frame.in_sample, strict=True))

    day = town.date
    assert rows() == [(day(240), 1, False), (day(241), 2, False)]
    assert rows(240, 260) == [(day(240), 1, False), (day(240), 2, False), (day(241), 2, False)]
    assert rows(199, 200) == [(day(d), lead, d == 199) for d in (199, 200) for lead in (1, 2)]
    assert rows(0, 1) == [(day(1), 1, True)]
    with refused("DATE_OUT_OF_RANGE", day(241)):
        rows(242)


def test_which_rows_a_what_if_has(town, original):
    frame = what_if(original, "dialogue", ["district-03"])
    assert frame[["treatment_date", "date", "lead"]].to_numpy().tolist() == [
        [town.date(240), town.date(240 + lead), lead] for lead in (1, 2)
    ]
    for bound in ("start", "end"):
        with refused("DATE_OUT_OF_RANGE", town.date(240)):
            what_if(original, "dialogue", **{bound: town.date(241)})


def test_an_answer_does_not_depend_on_what_else_was_asked(town, original):
    wide = original.forecast(town.date(100), town.date(230))
    narrow = original.forecast(town.date(222), town.date(222))
    assert np.array_equal(wide.probability[wide.date == town.date(222)], narrow.probability)


@pytest.mark.slow
def test_each_fold_of_a_backtest_is_a_model_trained_up_to_its_cut(town, original):
    options = ForecasterOptions("unrest", **QUICK)
    result = backtest(*read(town.events, town.edges), options, town.date(200), refit_every=20)
    assert result.cuts == (town.date(200), town.date(220))
    keys = ["date", "lead", "location"]
    rows = result.predictions.merge(original.forecast(town.date(200)), on=keys)
    assert len(rows) == len(result.predictions) == 9 * (40 + 39)
    origin = (pd.to_datetime(rows.date) - pd.Timestamp(town.date(0))).dt.days - rows.lead
    assert origin.min() == 199
    assert (rows.probability_x == rows.probability_y).tolist() == (origin < 219).tolist()
    unrest = town.events.query("event_type == 'unrest'").assign(date=lambda f: f.date.astype(str))
    actual = rows.merge(unrest, on=["date", "location"], how="left").fillna({"count_y": 0})
    assert (actual.count_x == actual.count_y).all()
