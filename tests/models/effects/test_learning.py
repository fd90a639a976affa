"""The learned models of the treatment and the outcome, against known truth."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from causecast_models.effects.binary.sample import BinarySample
from causecast_models.effects.learning import nuisance
from causecast_models.effects.learning.basis import Bins, Factor, Inputs
from causecast_models.effects.learning.nuisance import Learner
from causecast_models.effects.learning.screening import Screen
from causecast_models.stats.design import Design
from causecast_models.stats.families import NegativeBinomial


def sample_of(x, treated, outcome, **more):
    rows = len(outcome)
    design = Design.of(tuple(map(str, range(len(x)))), np.vstack([np.ones(rows), x]))
    plain = BinarySample(
        np.arange(rows), treated, outcome, design, np.ones(rows), None, 0 * treated
    )
    return replace(plain, **more)


def world(rows, seed=0):
    """A long tail, a U, a step and a product, and an effect that depends on the step."""
    random = np.random.default_rng(seed)
    x = np.vstack([random.normal(size=(3, rows)), random.random(rows) < 0.4])
    shape = x[0] + 0.5 * x[1] ** 2 + (x[2] > 0.4) + x[1] * x[3]
    x[0] = np.exp(2 * x[0])
    logits, effect = 0.6 * shape - 1, 1 + (x[2] > 0.4)
    treated = random.random(rows) < expit(logits)
    outcome = 2 * shape + effect * treated + random.normal(size=rows)
    return x, treated, outcome, logits, 2 * shape, effect


def error(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2))


@pytest.mark.parametrize("limits", [(10_000, 60_000), (500, 2_000)], ids=["small", "subsampled"])
def test_curves_steps_and_products_are_learned(limits, monkeypatch):
    monkeypatch.setattr(nuisance, "MAX_CROSS_SEARCH_ROWS", limits[0])
    monkeypatch.setattr(nuisance, "MAX_SEARCH_ROWS", limits[1])
    x, treated, outcome, logits, baseline, effect = world(4_000)
    learner = Learner.of(sample_of(x, treated, outcome))
    fit = learner.regress(outcome, treated)

    assert error(expit(learner.logits(treated)), expit(logits)) < 0.08
    assert error(fit.predict(0), baseline) < 0.3
    assert error(fit.predict(1) - fit.predict(0), effect) < 0.25


@pytest.mark.parametrize("rows", [30, 300, 3_000])
def test_a_right_plain_model_loses_little(rows):
    ours, plain = [], []
    for seed in range(4):
        random = np.random.default_rng(seed)
        x, treated = random.normal(size=(5, rows)), np.arange(rows) % 2 == 0
        outcome = (truth := x.sum(axis=0) + treated) + random.normal(size=rows)
        fit = Learner.of(sample_of(x, treated, outcome)).regress(outcome, treated)
        columns = np.c_[np.ones(rows), x.T, treated]
        ours.append(error(fit.predict(), truth))
        hat = columns @ np.linalg.pinv(columns)
        plain.append(error(outcome - (outcome - hat @ outcome) / (1 - np.diag(hat)), truth))

    assert np.mean(ours) < 1.5 * np.mean(plain)


def test_a_rows_own_outcome_does_not_reach_its_prediction():
    random = np.random.default_rng(0)
    x, treated, noise = random.normal(size=(40, 200)), np.arange(200) < 90, random.normal(size=200)
    outcome = x.sum(axis=0) + noise
    before, after = (
        Learner.of(sample_of(x, treated, one)).regress(one).predict()
        for one in (outcome, outcome + 5 * (np.arange(200) == 0))
    )

    # A fit on all rows would move by the row's leverage times 5, which is about 1.
    assert abs(after[0] - before[0]) < 0.05
    assert np.abs(after - before).max() > 0.1


@pytest.mark.parametrize("has_clusters", [False, True])
def test_order_units_and_labels_change_nothing(has_clusters):
    x, treated, outcome, *_ = world(600)
    x, random = x.round(0 if has_clusters else 6), np.random.default_rng(1)
    clusters = np.arange(600) // 6 if has_clusters else None
    weights, order = random.integers(1, 3, 600) / 1.5, random.permutation(600)
    first = Learner.of(sample_of(x, treated, outcome, clusters=clusters, sampling=weights))
    moved = np.vstack([1 - x[3], x[2] * -1e4, x[3], x[1] + 50, x[0] / 7])[:, order]
    more = {"clusters": 99 - clusters[order] if has_clusters else None, "sampling": weights[order]}
    second = Learner.of(sample_of(moved, ~treated[order], 5 - 3 * outcome[order], **more))

    assert second.logits(~treated[order]) == pytest.approx(-first.logits(treated)[order], abs=1e-9)
    assert second.regress(5 - 3 * outcome[order], ~treated[order]).predict(0) == pytest.approx(
        5 - 3 * first.regress(outcome, treated).predict(1)[order], abs=1e-9
    )


def test_the_score_ignores_the_outcome_and_ties_equal_rows():
    x, treated, outcome, *_ = world(900)
    x = np.clip(x.round(), -1, 2)
    first, second = (
        Learner.of(sample_of(x, treated, one)).logits(treated) for one in (outcome, 0 * outcome)
    )

    assert first == pytest.approx(second, abs=1e-12)
    assert len(np.unique(first.round(10))) <= np.unique(x, axis=1).shape[1]


def test_clusters_own_levels_are_not_learned():
    random, clusters = np.random.default_rng(0), np.arange(3_000) // 100
    x, treated = random.normal(size=(2, 30))[:, clusters], clusters % 2 == 0
    outcome = random.normal(size=30)[clusters] + 0.1 * random.normal(size=3_000)
    learner = Learner.of(sample_of(x, treated, outcome, clusters=clusters))

    assert error(learner.regress(outcome).predict(), outcome) > 0.8 * outcome.std()
    assert learner.logits(treated).std() < 2  # Separated arms would give about 9.


def test_weights_decide_whose_mean_is_fitted():
    random = np.random.default_rng(0)
    x, is_heavy = random.normal(size=(1, 2_000)), random.random(2_000) < 0.5
    outcome = x[0] * np.where(is_heavy, 1, -1)
    sample = sample_of(x, is_heavy, outcome, sampling=np.where(is_heavy, 1.5, 0.5))

    assert error(Learner.of(sample).regress(outcome).predict(), 0.5 * x[0]) < 0.12
    assert error(Learner.of(sample).regress(outcome, rows=~is_heavy).predict(), -x[0]) < 0.02


def test_classes_rates_and_amounts():
    x, treated, outcome, logits, baseline, _ = world(3_000)
    random, learner = np.random.default_rng(2), Learner.of(sample_of(x, treated, outcome))
    chances = softmax(np.array([logits, 0 * logits, -logits]), axis=0)
    classes = (random.random(3_000) > chances.cumsum(axis=0)).sum(axis=0)
    exposure, log_rate = random.uniform(500, 2_000, 3_000), np.tanh(logits) - 7
    counts = random.poisson(exposure * np.exp(log_rate)) * 1.0
    rates = learner.regress(counts, family=NegativeBinomial(), offset=np.log(exposure))

    assert error(np.exp(learner.class_logits([classes == k for k in range(3)])), chances) < 0.06
    assert error(rates.linear(), log_rate) < 0.25
    assert error(learner.means(baseline + random.normal(size=3_000)), baseline) < 0.3


def test_implied_weights_are_those_of_least_squares():
    random = np.random.default_rng(0)
    x, treated = random.integers(2, size=(3, 4_000)) * 1.0, random.random(4_000) < 0.3
    outcome = 3 * x.sum(axis=0) + treated + random.normal(size=4_000)
    fit = Learner.of(sample_of(x, treated, outcome)).regress(outcome, treated)
    columns, totals = np.c_[np.ones(4_000), x.T, treated], x[0] * treated
    wanted = totals @ np.c_[columns[:, :-1], np.zeros(4_000)] @ np.linalg.pinv(columns)

    assert fit.implied_weights(totals, 0) == pytest.approx(wanted, abs=0.01)


def test_the_screen_gives_the_gains_of_least_squares():
    random = np.random.default_rng(0)
    values = random.integers(8, size=(2, 400)).astype(np.float32)
    inputs = Inputs(tuple(values), tuple(map(Bins.of, values)))
    parent, residuals = random.random(400).astype(np.float32), random.normal(size=400)
    gains = Screen.of(inputs).gains(parent[None], residuals, np.ones(400))

    def explained(*factors):
        columns = (inputs.evaluate([(), *((one,) for one in factors)]) * parent).T
        return -np.linalg.lstsq(columns.astype(float), residuals)[1][0]

    line, step, hinge = (
        Factor(1, "line", True),
        Factor(1, "step", knot=3),
        Factor(1, "hinge", True, 3),
    )
    assert gains.by_step[8 + 3, 0] == pytest.approx(explained(step) - explained(), rel=0.01)
    assert gains.by_hinge[8 + 3, 0] == pytest.approx(
        explained(line, hinge) - explained(line), rel=0.01
    )
