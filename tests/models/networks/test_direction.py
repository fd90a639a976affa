from itertools import product

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier

from benchmarks.direction_families import ridge_features
from causecast_models.networks.direction import train
from causecast_models.networks.direction.dependence import correlation_p_value, independence_p_value
from causecast_models.networks.direction.examples import CLEAN, FAMILIES, draw_examples
from causecast_models.networks.direction.judge import causal_direction
from causecast_models.networks.direction.train import load_shipped, train_ncinet
from tests.harness import refused

SWAP = {"x->y": "y->x", "y->x": "x->y", "none": "none"}


def blocks(widths, seed=0, rows=1000):
    """A mechanism of none of the families that the weights were trained on."""
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, (rows, min(widths[0], 6)))
    shape = x.shape[1], widths[1]
    weights = random.uniform(0.7, 1.5, shape) * random.choice([-1, 1], shape)
    y = np.cos(x @ weights / np.sqrt(x.shape[1]))
    x = x if widths[0] <= 6 else x @ random.normal(size=(6, widths[0]))
    return x, y + 0.05 * random.normal(size=y.shape)


@pytest.mark.parametrize("widths", [(1, 1), (3, 1), (2, 5), (6, 8), (64, 32)])
def test_the_direction_swaps_with_the_inputs_and_vanishes_with_a_shuffle(widths):
    x, y = blocks(widths)
    forward, backward = causal_direction(x, y), causal_direction(y, x)
    assert (forward.label, backward.label) == ("x->y", "y->x")
    assert {SWAP[k]: v for k, v in backward.probabilities.items()} == pytest.approx(
        forward.probabilities
    )
    assert sum(forward.probabilities.values()) == pytest.approx(1)
    assert (forward.subsets, forward.consistency >= 0.7) == (10, True)
    assert causal_direction(x, y, expected="y->x").consistency <= 0.1
    assert causal_direction(x, np.roll(y, 1, axis=0)).label == "none"
    rearranged = causal_direction(7 * x[::-1, ::-1] + 3, y[::-1])
    assert rearranged.probabilities == pytest.approx(forward.probabilities, abs=1e-4)


def draw(families, seed, groups=30):
    return draw_examples(groups, families, [CLEAN], np.random.default_rng(seed))


def accuracy(network, examples):
    answers = network.probabilities(torch.from_numpy(examples.x), torch.from_numpy(examples.y))
    return np.mean(answers.numpy().argmax(axis=1) == examples.labels)


def test_the_shipped_weights_beat_a_forest_on_regression_errors():
    seen, test = draw(list(FAMILIES), 98, 100), draw(list(FAMILIES), 99)
    forest = RandomForestClassifier(50, random_state=0).fit(ridge_features(seen), seen.labels)
    baseline = forest.score(ridge_features(test), test.labels)
    assert accuracy(load_shipped(), test) > max(baseline + 0.05, 0.85)


def test_training_improves_on_the_initial_weights():
    test = draw(["quadratic"], 99)
    before, after = (accuracy(train_ncinet(["quadratic"], steps), test) for steps in (0, 150))
    assert after > max(before + 0.2, 0.6)


def test_weights_for_examples_of_another_size_are_refused(monkeypatch):
    monkeypatch.setattr(train, "ROWS", 200)
    with pytest.raises(ValueError, match="another size"):
        load_shipped.__wrapped__()


def test_unpaired_or_too_few_rows_are_refused():
    x, y = blocks((2, 2))
    with refused("UNEQUAL_ROWS"):
        causal_direction(x, y[1:])
    with refused("TOO_FEW_ROWS", "100"):
        causal_direction(x[:50], y[:50])
    for subsets in (-1, 11):
        with refused("INVALID_OPTION", "from 1 to 10"):
            causal_direction(x, y, subsets=subsets)


def test_a_block_too_wide_to_reduce_gets_no_confident_answer():
    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 256))
    found = causal_direction(x, np.tanh(x @ random.normal(size=(256, 4)) / 16))
    assert max(found.probabilities.values()) < 0.5
    assert found.warnings[0].reason == "TOO_WIDE"


def test_the_kernel_test_finds_a_dependence_that_correlation_misses():
    x, noise = np.random.default_rng(0).normal(size=(2, 100, 1))
    x, noise = np.r_[x, -x], np.r_[noise, noise]
    assert independence_p_value(x, x**2 + noise) < 1e-4
    assert correlation_p_value(x, x**2 + noise) > 0.5
    assert correlation_p_value(x, x + noise) < 1e-4


def test_independent_blocks_are_seldom_called_dependent():
    random = np.random.default_rng(0)
    for test, width in product((independence_p_value, correlation_p_value), (1, 30)):
        p_values = [test(*random.normal(size=(2, 60, width))) for _ in range(300)]
        assert np.mean(np.less(p_values, 0.05)) == pytest.approx(0.05, abs=0.035)
