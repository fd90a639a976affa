"""The last layer and the dynamics, fitted directly to panels with known effects."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from causecast_models.forecasting.components.features import Preprocessor
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.effects.averages import Comparison, time_blocks
from causecast_models.forecasting.effects.draws import interval, standard_draws
from causecast_models.forecasting.effects.dynamics.alone import far_apart
from causecast_models.forecasting.effects.dynamics.model import Dynamics
from causecast_models.forecasting.effects.dynamics.signals import Signals
from causecast_models.forecasting.effects.dynamics.simulate import FREE
from causecast_models.forecasting.effects.last_layer import EffectLayer, Terms, TrainingRows
from causecast_models.forecasting.inputs.task import settle_task
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.progress import silent
from causecast_models.stats.families import NegativeBinomial
from tests.models.forecasting.fitting import as_events, read

PLACES = 8
ROAD = PlaceGraph(tuple("abcdefgh"), np.c_[:7, 1:8])


def layer_for(effects, shock=0.0):
    """Effects are [period, place], and all neighbours' treatment adds 0.2. The `shock` moves all
    places' effects together for two weeks at a time."""
    random, shape = np.random.default_rng(0), (700, PLACES)
    modifiers, ones = random.normal(size=(*shape, 4)), np.ones((*shape, 1))
    propensity = expit(modifiers[..., 0])
    residual = (random.random(shape) < propensity) - propensity
    shocks = shock * random.normal(size=50).repeat(14)[:, None]
    baseline, exposure = 2 + 0.3 * modifiers[..., 0], ROAD.average(residual)
    linear = baseline + (effects(modifiers) + shocks) * residual + 0.2 * exposure
    counts, wrong = random.poisson(np.exp(linear)), baseline - 0.3 + 0.1 * modifiers[..., 0]
    terms = Terms(np.c_[ones, 0 * ones, modifiers], np.c_[ones, modifiers[..., :2]], ones[..., 0])
    rows = TrainingRows(counts, wrong, [ones[..., 0], wrong], residual, exposure)
    return EffectLayer.fit(rows, terms, ROAD, NegativeBinomial(), time_blocks(700))[0], terms


def test_the_last_layer_finds_effects_that_vary_despite_a_wrong_baseline():
    def effects(modifiers):
        return 0.4 + 0.15 * modifiers[..., 3] + np.linspace(-0.2, 0.2, PLACES)

    layer, terms = layer_for(effects)
    errors = layer.predict(terms) - effects(terms.effect[..., 2:])
    assert np.sqrt(np.mean(errors**2)) < 0.04
    assert layer.spillover[0] == pytest.approx(0.2, abs=0.03)
    drawn, _ = layer.draws(terms, standard_draws(6 + 3 + PLACES, 0))
    assert drawn[0] == pytest.approx(layer.predict(terms))
    assert drawn[1:].var(axis=0) == pytest.approx(layer.variance(terms), rel=1e-3)


def test_shocks_that_places_share_widen_the_last_layers_errors():
    calm, shaken = (layer_for(lambda _: 0.0, shock)[0] for shock in (0, 0.3))
    assert abs(calm.effect[0]) < 2 * calm.covariance[0, 0] ** 0.5
    assert shaken.covariance[0, 0] > 0.3**2 / 50 > calm.covariance[0, 0]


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
    log, graph = read(as_events(riot=riots, curfew=on))
    task = settle_task(log, graph, ForecasterOptions("riot"))
    signals = Signals.of(task, Preprocessor().fit(task, log))
    return on, signals, Dynamics.fit(signals, silent)


def test_lags_are_the_last_value_and_pandas_averages_of_those_before(curfews):
    on, signals, _ = curfews
    last, *averages = signals.lags(np.array([90]), np.zeros((1, PLACES)))[:, 0, 1, 0]
    assert last.tolist() == on[89].tolist()
    for half_life, ours in zip(signals.task.architecture.lag_half_lives, averages, strict=True):
        theirs = pd.DataFrame(on[:89] * 1.0).ewm(halflife=half_life, adjust=False).mean()
        assert ours == pytest.approx(theirs.iloc[-1], abs=1e-5)


def test_the_dynamics_simulate_a_plans_true_counts(curfews):
    _, signals, dynamics = curfews
    arms = np.broadcast_to(np.reshape([0, 1], (1, 2, 1, 1, 1)), (1, 2, 20, 1, PLACES))
    counts = dynamics.predict(signals, 300, silent).draws(arms, 20)[:, 1].mean(axis=(2, 3))
    assert counts[0] == pytest.approx([8, 4], rel=0.04)
    _, low, high = interval(counts[:, 1] - counts[:, 0])
    assert -4.6 < low < -4 < high < -3.4
    assert dynamics.natural_course_error < 0.05
    (summary,) = dynamics.summaries(signals, 0, silent)
    assert summary.rate_ratio_low < 0.5 < summary.rate_ratio_high


def test_a_spell_left_free_goes_on_as_in_the_log(curfews):
    on, signals, dynamics = curfews
    arms = np.reshape([0, 1], (1, 2, 1, 1, 1)) + np.zeros(PLACES, int)
    arms = np.concatenate([arms, np.full_like(arms, FREE)], axis=2)
    counts = dynamics.predict(signals, 300, silent).estimate(arms, 6)[0, 1].mean(axis=-1)
    assert counts[1] - counts[0] == pytest.approx(-4 * 0.86 ** np.arange(6), abs=0.4)
    (support,) = dynamics.support
    assert (support.stays_on, support.widest) == (True, on.sum(axis=1).max())


@pytest.mark.parametrize("edges", [0, 1, 3])
def test_places_that_are_simulated_together_lie_far_apart(edges):
    groups = list(far_apart(ROAD, np.arange(PLACES), edges))
    assert sorted(np.concatenate(groups)) == list(range(PLACES))
    assert all(np.all(np.diff(group) > edges) for group in groups)
    assert len(groups) == edges + 1
