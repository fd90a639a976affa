"""Answers against the simulator's own."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from causecast_models.forecasting.effects.averages import Comparison, time_blocks
from causecast_models.forecasting.serving import ranking, scenarios
from causecast_models.forecasting.serving.contrasts import FIGURES
from causecast_models.forecasting.serving.scenarios import Intervention
from causecast_models.forecasting.serving.treatments import treatment_notes
from causecast_models.forecasting.serving.what_if import what_if
from causecast_models.simulation.city import TREATMENTS
from tests.models.forecasting.fitting import as_events, fit, in_rows

pytestmark = pytest.mark.slow

TEST_DAYS = np.arange(720, 760)


def scenario(*arguments):
    return scenarios.scenario(*arguments).rows


def rank(*arguments, **options):
    return ranking.rank(*arguments, **options).rows


@pytest.mark.parametrize("treatment", TREATMENTS)
@pytest.mark.parametrize("lead", [1, 2])
def test_what_if_finds_the_true_effects(city, live, treatment, lead):
    truth = city.truth(treatment, TEST_DAYS, lead, draws=60)
    answer = what_if(live, treatment, start=city.date(720), end=city.date(759)).query(
        "lead == @lead"
    )
    assert answer.supported.mean() > 0.95
    assert answer.effect.mean() == pytest.approx(truth.effect.mean(), abs=0.03)
    assert answer.spillover.mean() == pytest.approx(truth.spillover.mean(), abs=0.06)
    assert answer.spillover_low.mean() < truth.spillover.mean() < answer.spillover_high.mean()
    covered = (answer.ci_low.to_numpy() <= truth.effect) & (
        truth.effect <= answer.ci_high.to_numpy()
    )
    assert covered.mean() >= 0.85


@pytest.mark.parametrize("treatment", TREATMENTS)
@pytest.mark.parametrize("lead", [1, 2])
def test_the_risk_if_withheld_is_the_true_one(city, live, treatment, lead):
    """Over enough days for the hidden tension, which no model can see, to average out."""
    days = np.arange(600, 760, 4)
    answer = what_if(live, treatment, start=city.date(600), end=city.date(759))
    answer = answer[answer.treatment_date.isin(map(city.date, days)) & (answer.lead == lead)]
    truth = city.truth(treatment, days, lead, draws=20)
    assert answer.p0.mean() == pytest.approx(truth.p0.mean(), abs=0.025)


def test_the_change_in_count_is_the_true_one(city, live):
    truth = city.truth("crackdown", TEST_DAYS)
    answer = what_if(live, "crackdown", start=city.date(720), end=city.date(759)).query("lead == 1")
    true_change = np.log((1 - truth.p0) / (1 - truth.p1))
    assert answer.count_change.mean() == pytest.approx(true_change.mean(), rel=0.25)


def test_averages_cover_the_truth_where_the_naive_difference_does_not(city, live):
    for summary in (s for s in live.model.summaries if s.lead == 1):
        truth = city.truth(summary.treatment, np.arange(10, 720, 8), draws=10).effect.mean()
        assert summary.ci_low <= truth <= summary.ci_high
        assert not summary.ci_low <= summary.naive <= summary.ci_high


def test_only_the_treatment_that_echoes_the_day_fails_its_placebo(live):
    failed = {name: [note.reason for note in treatment_notes(live, [name])] for name in TREATMENTS}
    assert "PLACEBO_FAILED" in failed["rumour"]
    assert failed["crackdown"] == failed["dialogue"] == []
    rumour = live.model.effects[2].summaries[0]
    assert abs(rumour.ate) < abs(rumour.history_only)


def test_forecasts_beat_the_baselines_and_are_calibrated(live):
    scores = pd.DataFrame(live.model.validation).query("lead == 1").set_index("model")
    assert scores.brier.idxmin() == scores.count_deviance.idxmin() == "causecast"
    assert scores.calibration_error["causecast"] < 0.04


def test_a_scenario_of_one_intervention_is_its_what_if(live):
    alone = what_if(live, "crackdown", ["district-07"]).set_index("lead")
    joint = scenario(live, [Intervention("crackdown", "district-07")])
    there = joint[joint.treated].set_index("lead")
    for column in FIGURES:
        assert there[column].tolist() == pytest.approx(alone[column].tolist())
    elsewhere = joint[~joint.treated].groupby("lead").effect.sum()
    assert elsewhere.tolist() == pytest.approx(alone.spillover.tolist())


def test_a_joint_scenario_finds_the_true_total(city, live):
    chosen = np.zeros((1, 20, 3), bool)
    chosen[0, :10, 0] = chosen[0, 8:12, 1] = True
    steps = [Intervention(TREATMENTS[j], city.places[i]) for i, j in np.argwhere(chosen[0])]
    days = TEST_DAYS[::4]
    ours = sum(
        scenario(live, steps, city.date(day)).query("lead == 1").effect.sum() for day in days
    )
    assert ours == pytest.approx(
        sum(np.diff(city.intervene(d, chosen), axis=0).sum() for d in days), rel=0.2
    )


def test_ranking_agrees_with_trying_every_pair(city, live):
    def total(places):
        return (
            scenario(live, [Intervention("dialogue", p) for p in places])
            .query("lead == 1")
            .count_change.sum()
        )

    candidates = city.places[:7]
    ranked = rank(live, "dialogue", k=2, locations=candidates)
    assert ranked.total_change.iloc[-1] == pytest.approx(total(ranked.location))
    assert total(ranked.location) <= 0.99 * min(map(total, combinations(candidates, 2)))
    assert rank(live, "crackdown").empty
    notes = [[note.reason for note in ranking.rank(live, name).notes] for name in TREATMENTS]
    assert [one.count("NO_CLEAR_EFFECT") for one in notes] == [0, 0, 1]
    assert len(rank(live, "crackdown", goal="increase")) == 5


@pytest.fixture(scope="module")
def lopsided(town):
    """A patrol that only two districts ever see, and a curfew imposed five times."""
    days = pd.date_range(town.date(0), periods=240)
    random = np.random.default_rng(0)
    patrols = [
        pd.DataFrame(
            {"date": days[random.random(240) < 0.5], "location": place, "event_type": "patrol"}
        )
        for place in town.places[:2]
    ]
    curfews = pd.DataFrame(
        {"date": days[20:120:20], "location": town.places[0], "event_type": "curfew"}
    )
    events = pd.concat([town.events, *patrols, curfews]).fillna({"count": 1})
    return fit(events, treatments={"patrol": "", "curfew": ""}, bounds_weight=0.1)


def test_without_a_comparable_case_there_is_no_number(lopsided):
    answer = what_if(lopsided, "patrol")
    assert answer.supported.tolist() == [True] * 2 + [False] * 7
    assert answer[2:][["p1", "effect", "ci_low", "ci_high", "count_change"]].isna().all(axis=None)
    assert answer.p0.notna().all()
    assert what_if(lopsided, "patrol", extrapolate=True).effect.notna().all()
    assert set(rank(lopsided, "patrol", 9).location) <= {"district-01", "district-02"}
    assert scenario(lopsided, [Intervention("patrol", "district-05")]).effect.isna().all()

    patrol = next(s for s in lopsided.model.summaries if s.treatment == "patrol")
    assert patrol.ate is None
    assert patrol.att_ci_low < 0 < patrol.att_ci_high
    assert patrol.checks[0].reason == "NO_OVERLAP"


def test_a_rare_treatment_gets_no_number_even_on_request(lopsided):
    assert what_if(lopsided, "curfew", extrapolate=True).effect.isna().all()
    assert rank(lopsided, "curfew").empty
    assert treatment_notes(lopsided, ["curfew"])[0].reason == "TOO_RARE"


def test_spillover_is_unknown_without_a_graph(lopsided):
    assert what_if(lopsided, "patrol").spillover.isna().all()
    assert "NO_NEIGHBOURS" in [note.reason for note in treatment_notes(lopsided, ["patrol"])]


def test_an_effect_through_a_mediator_needs_it_named():
    """Raids cause arrests the same day, and arrests cause the next day's unrest."""
    random = np.random.default_rng(0)
    raid = random.random((400, 10)) < 0.4
    arrest = random.random((400, 10)) < 0.1 + 0.7 * raid
    unrest = random.random((400, 10)) < 0.2 + 0.4 * np.roll(arrest, 1, axis=0)
    events = as_events(raid=raid, arrest=arrest, unrest=unrest)
    options = {"treatments": {"raid": ""}, "bounds_weight": 0.1}
    (hidden,) = fit(events, **options).model.summaries
    (named,) = fit(events, mediators=("arrest",), **options).model.summaries
    assert hidden.ate == pytest.approx(0, abs=0.08)
    assert hidden.history_only == pytest.approx(0.28, abs=0.04)
    assert [check.reason for check in hidden.checks] == ["ESTIMATES_DISAGREE"]
    assert named.ate == pytest.approx(0.28, abs=0.04)
    assert not named.checks


def test_the_treatment_periods_covariates_are_adjusted_for_unless_they_are_mediators():
    """Heat brings out patrols, which do nothing, and the next day's unrest."""
    random = np.random.default_rng(0)
    heat = random.normal(size=(400, 10))
    patrol, unrest = (random.random(heat.shape) < expit(1.2 * heat - 1) for _ in range(2))
    events = as_events(patrol=patrol, unrest=np.roll(unrest, 1, axis=0))
    options = {
        "covariates": [in_rows(heat).rename(columns={"count": "heat"})],
        "bounds_weight": 0.1,
    }
    (adjusted,) = fit(events, **options).model.summaries
    (named,) = fit(events, mediators=("heat",), **options).model.summaries
    assert adjusted.ate == pytest.approx(0, abs=0.05)
    assert named.ate == pytest.approx(adjusted.naive, abs=0.03)
    assert adjusted.naive > 0.2


def test_a_curfew_over_the_whole_town_has_an_average_effect_and_none_by_place():
    random = np.random.default_rng(0)
    curfew = np.zeros((400, 9), bool)
    for day in range(1, 400):
        curfew[day] = random.random() < 0.2 + 0.45 * curfew[day - 1, 0]
    unrest = random.random(curfew.shape) < 0.5 - 0.3 * np.roll(curfew, 1, axis=0)
    chain = pd.DataFrame({"source": range(8), "target": range(1, 9)})
    live = fit(as_events(curfew=curfew, unrest=unrest), chain, horizon=2, bounds_weight=0.1)
    first, second = ({check.reason for check in one.checks} for one in live.model.summaries)
    assert "APPLIED_JOINTLY" in first
    assert "TREATMENT_CONTINUES" in second - first
    assert live.model.summaries[0].att == pytest.approx(-0.3, abs=0.08)
    assert what_if(live, "curfew").effect.isna().all()
    assert rank(live, "curfew").empty


@pytest.mark.parametrize("wrong", ["propensity", "outcomes"])
def test_averages_survive_either_model_being_wrong(wrong):
    random = np.random.default_rng(0)
    x = random.random((2000, 50))
    propensity, p0, p1 = 0.1 + 0.8 * x, 0.1 + 0.5 * x, 0.1 + 0.8 * x
    treated = random.random(x.shape) < propensity
    outcomes = random.random(x.shape) < np.where(treated, p1, p0)
    flat = np.full(x.shape, 0.4)
    models = (flat, p0, p1) if wrong == "propensity" else (propensity, flat, flat)
    comparison = Comparison(outcomes, treated, *models, time_blocks(2000))
    assert comparison.ate().values[0] == pytest.approx(0.15, abs=0.01)
    assert comparison.att().values[0] == pytest.approx((p1 - p0)[treated].mean(), abs=0.01)


def test_places_that_move_together_count_as_one():
    random = np.random.default_rng(0)
    outcomes, treated = random.random((2, 600, 1)) < 0.5

    def std_error(places):
        half = np.full((600, places), 0.5)
        copies = (np.tile(values, places) for values in (outcomes, treated))
        return Comparison(*copies, half, half, half, time_blocks(600)).ate().std_errors[0]

    assert std_error(40) == pytest.approx(std_error(1))
