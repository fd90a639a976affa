"""The parts of a treatment's response, fitted directly to panels with known effects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import nbinom

from benchmarks.stage_one import fit_stage_one
from causecast_models.forecasting.components.blend import Blend
from causecast_models.forecasting.components.distribution import SCORES, Distribution
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.effects.averages import Comparison, time_blocks
from causecast_models.forecasting.effects.controls import Projection, shape_columns
from causecast_models.forecasting.effects.hurdle import Hurdle
from causecast_models.forecasting.effects.last_layer import LastLayer, Rows
from causecast_models.forecasting.effects.signals import Signals
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.alone import far_apart
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.scenarios import Intervention, scenario
from causecast_models.forecasting.serving.treatments import plan_notes
from causecast_models.forecasting.stored.dynamics import Spliced
from tests.models.forecasting.fitting import as_events, read

PLACES = 8
ROAD = PlaceGraph(tuple("abcdefgh"), np.c_[:7, 1:8])


@given(st.floats(-4, 2), st.floats(0.01, 2), st.integers(1, 6))
def test_equal_positions_are_one_negative_binomial(log_mean, dispersion, threshold):
    counts = nbinom(1 / dispersion, 1 / (1 + dispersion * np.exp(log_mean)))
    truth = counts.sf([threshold - 1]), counts.sf([0]), np.exp([log_mean])
    hurdle = Hurdle(threshold, dispersion)
    found = hurdle.outcomes(np.full((2 + (threshold > 1), 1), log_mean))
    assert np.ravel(found) == pytest.approx(np.ravel(truth), rel=1e-3, abs=1e-6)
    assert hurdle.positions(*truth)[:2] == pytest.approx(log_mean, abs=0.01)


@given(st.lists(st.floats(-12, 8), min_size=3, max_size=3), st.integers(1, 40))
def test_no_positions_give_a_chance_above_what_the_count_allows(positions, threshold):
    chance, _, count = Hurdle(threshold, 0.3).outcomes(np.array(positions)[:, None])
    assert 0 <= chance * threshold <= count * (1 + 1e-9)


def layer_for(effects):
    """Effects are [period, place], and all neighbours' treatment adds 0.2."""
    random, shape = np.random.default_rng(0), (700, PLACES)
    modifiers, ones = random.normal(size=(4, *shape)), np.ones((1, *shape))
    propensity = expit(modifiers[0])
    residual = (random.random(shape) < propensity) - propensity
    baseline, exposure = 2 + 0.3 * modifiers[0], ROAD.average(residual)
    linear = baseline + effects(modifiers) * residual + 0.2 * exposure
    counts, wrong = random.poisson(np.exp(linear)), ones * (baseline - 0.3 + 0.1 * modifiers[0])
    terms, residuals = (np.r_[ones, modifiers], np.r_[ones, modifiers[:2]]), [residual, exposure]
    rows = Rows(
        counts, ones[0], np.r_[wrong, wrong], np.r_[ones, wrong], np.array(residuals), ones[:0]
    )
    layer, means = LastLayer.fit(rows, terms, 3, Hurdle(1, 1e-3), ROAD, 0)
    return layer.predict(terms, 129)[0], means, modifiers


def test_the_last_layer_finds_effects_that_vary_despite_a_wrong_baseline():
    def effects(modifiers):
        return 0.4 + 0.15 * modifiers[3] + np.linspace(-0.2, 0.2, PLACES)

    departures, (effect, spillover), modifiers = layer_for(effects)
    errors = effect + departures[0] - effects(modifiers)
    # statsmodels' Poisson regression, with a free effect for each place, has 0.052 on this panel.
    assert np.sqrt(np.mean(errors**2)) < 0.052
    assert spillover == pytest.approx(0.2, abs=0.03)


@pytest.mark.slow
def test_shocks_that_places_share_widen_a_plans_interval():
    """They move all places' effects together, for two weeks at a time."""

    def margin(shock):
        random = np.random.default_rng(0)
        patrol, effects = random.random((700, PLACES)) < 0.5, random.normal(size=50).repeat(14)
        riots = random.poisson(8 * np.exp(np.roll(shock * effects[:, None] * patrol, 1, axis=0)))
        live = fit_stage_one(*read(as_events(riot=riots, patrol=patrol)), ForecasterOptions("riot"))
        total = scenario(live, [Intervention("patrol", one) for one in live.task.places]).total
        return np.log(total["rate_ratio_high"] / total["rate_ratio_low"]) / 2

    assert margin(0.3) > 1.96 * 0.3 / 50**0.5 > margin(0)


@pytest.mark.parametrize("wrong", ["propensity", "outcome"])
def test_averages_are_doubly_robust(wrong):
    random = np.random.default_rng(0)
    risk = random.uniform(0.1, 0.6, (2000, 40))
    treated = random.random(risk.shape) < risk
    outcomes, flat = random.random(risk.shape) < risk * (1 + treated / 2), np.full_like(risk, 0.3)
    models = (flat, risk, 1.5 * risk) if wrong == "propensity" else (risk, flat, flat)
    comparison = Comparison(outcomes, treated, *models, time_blocks(2000))
    assert comparison.ate().values[0] == pytest.approx(risk.mean() / 2, abs=0.008)
    assert comparison.att().values[0] == pytest.approx(risk[treated].mean() / 2, abs=0.008)


@pytest.fixture(scope="module")
def curfews():
    """Spells of ten days on average halve the next day's riots, and nothing else."""
    random, on = np.random.default_rng(0), np.zeros((400, PLACES), bool)
    for day in range(1, 400):
        on[day] = random.random(PLACES) < np.where(on[day - 1], 0.9, 0.04)
    riots = random.poisson(8 * 0.5 ** np.roll(on, 1, axis=0))
    return on, fit_stage_one(*read(as_events(riot=riots, curfew=on)), ForecasterOptions("riot"))


def everywhere(live, periods, leads):
    steps = [Intervention("curfew", place) for place in live.task.places]
    return scenario(live, steps, periods=periods, leads=leads)


def test_lags_are_the_last_value_and_pandas_averages_of_those_before(curfews):
    on, live = curfews
    signals = Signals.of(live.task, live.features)
    last, *averages = signals.lags(np.array([90]), np.zeros((1, PLACES)))[:, 0, 1, 0]
    assert last.tolist() == on[89].tolist()
    for half_life, ours in zip(signals.task.architecture.lag_half_lives, averages, strict=True):
        theirs = pd.DataFrame(on[:89] * 1.0).ewm(halflife=half_life, adjust=False).mean()
        assert ours == pytest.approx(theirs.iloc[-1], abs=1e-5)


def test_a_plan_has_its_true_counts(curfews):
    total = {
        name: one / (20 * PLACES) for name, one in everywhere(curfews[1], 20, 20).total.items()
    }
    assert (total["count0"], total["count1"]) == pytest.approx([8, 4], rel=0.04)
    assert -4.6 < total["count_low"] < -4 < total["count_high"] < -3.4
    (summary,) = curfews[1].model.summaries
    assert summary.rate_ratio_low < 0.5 < summary.rate_ratio_high


def test_a_spell_left_free_goes_on_as_in_the_log(curfews):
    on, live = curfews
    changes = everywhere(live, 1, 6).path.count_change / PLACES
    assert changes.tolist() == pytest.approx(-4 * 0.86 ** np.arange(6), abs=0.4)
    support = live.model.effects[0].support
    assert (support.stays_on, support.widest) == (True, on.sum(axis=1).max())


def test_a_stored_model_whose_simulations_missed_says_so(curfews):
    live = curfews[1]
    for error, expected in ((0.1, []), (0.5, ["POOR_SIMULATION"])):
        stored = LiveForecaster(replace(live.model, spliced=Spliced((), None, error)), live.log)
        assert [note.reason for note in plan_notes(stored, 0, 5, 1)] == expected


@pytest.mark.parametrize("edges", [0, 1, 3])
def test_places_that_are_evaluated_together_lie_far_apart(edges):
    links = np.stack(ROAD.links).astype(np.int64).tobytes()
    groups = [group for group, _ in far_apart(links, PLACES, tuple(range(PLACES)), edges)]
    assert sorted(np.concatenate(groups)) == list(range(PLACES))
    assert all(np.all(np.diff(group) > edges) for group in groups)
    assert len(groups) == edges + 1


def test_a_step_that_no_line_holds_is_added_to_the_controls():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(3, 300, PLACES)).astype(np.float32)
    target = (inputs[1] > 0.37) + 0.3 * random.normal(size=inputs.shape[1:])
    weights = np.ones(target.shape)
    shapes = shape_columns(Projection(inputs, weights), inputs, target[None])
    left = Projection(np.r_[inputs, shapes], weights).residuals(target[None])
    assert left.std() == pytest.approx(0.3, abs=0.01)


def test_what_all_places_share_is_not_taken_for_a_forecast():
    """With 30 columns of noise for 60 periods, a plain regression would explain half of it."""
    random, ones = np.random.default_rng(0), np.ones((60, PLACES), np.float32)
    columns, target = np.split(random.normal(size=(31, 60, 1)).astype(np.float32) * ones, [30])
    assert Projection(columns, ones).regression(target).predict(columns).std() < 0.2


@pytest.mark.parametrize("truth", [0, 1])
def test_stage_one_counts_for_as_much_as_the_counts_bear_out(truth):
    random = np.random.default_rng(0)
    gaps = random.normal(0, 0.1, (300, 20))
    predicted = np.broadcast_to(np.r_[9, 9, np.log(50) + 0.25 * SCORES], (*gaps.shape, 15))
    means = Distribution.of(predicted, 1).mean()
    links = np.stack([predicted[..., 0], np.log(means) + gaps], axis=-1)
    counts = random.poisson(means * np.exp(truth * gaps)).astype(float)
    counts[::7] = np.nan
    assert Blend().fit(predicted, links, counts, 1).shares[1] == pytest.approx(truth, abs=0.06)
