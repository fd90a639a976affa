"""Necessity and counterfactual states, against a sum over every value of the noise."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

from causecast_models.graphs.inference.coupling import follow, joint
from causecast_models.graphs.inference.queries import FittedGraph
from causecast_models.graphs.inference.sampling import in_causal_order, sample
from causecast_models.graphs.inference.twin import Twin
from causecast_models.graphs.mechanisms.mechanism import Mechanism, ProbabilityTable
from tests.harness import refused
from tests.models.graphs.test_queries import fitted
from tests.models.graphs.worlds import graph_of, random_dag, seeds, to_graph

QUARTERS = 4


def world(seed, count=6):
    """Every probability is a number of quarters, so each noise has just four cases."""
    random = np.random.default_rng(seed)
    arcs = random_dag(random, count, 0.55)
    graph, sizes = to_graph(arcs), random.integers(2, 4, count)
    return FittedGraph(
        graph,
        {
            name: Mechanism(
                tuple(graph.nodes[parent] for parent in np.flatnonzero(column)),
                tuple("abc"[:size]),
                ProbabilityTable(
                    random.multinomial(QUARTERS, [1 / size] * size, tuple(sizes[column])) / QUARTERS
                ),
            )
            for name, size, column in zip(graph.nodes, sizes, arcs.T, strict=True)
        },
    )


def every_case(model, forced):
    noise = (
        np.array(list(product(range(QUARTERS), repeat=len(model.mechanisms)))) + 0.5
    ) / QUARTERS
    values = {}
    for uniforms, (name, one) in zip(noise.T, in_causal_order(model.mechanisms), strict=True):
        upto = one.table.probabilities[tuple(values[p] for p in one.parents)].cumsum(axis=-1)
        values[name] = np.sum(upto < uniforms[:, None], axis=1) * (name not in forced)
        values[name] += forced.get(name, 0)
    return pd.DataFrame(values).map("abc".__getitem__)


@given(seeds)
@settings(max_examples=40, deadline=None)
def test_necessity_equals_brute_force_and_lies_within_its_bounds(seed):
    model, random = world(seed), np.random.default_rng(seed)
    cases, order = every_case(model, {}), [name for name, _ in in_causal_order(model.mechanisms)]
    row = cases.iloc[random.integers(len(cases))]
    observed, seen = row[order[-random.integers(1, 3) :]], row[random.choice(order[:4], seed % 2)]
    fits = (cases[[*observed.index, *seen.index]] == [*observed, *seen]).all(axis=1)
    candidates, _ = model.diagnose(dict(observed), dict.fromkeys(order[:3], "a"), dict(seen))
    for one in candidates:
        differs = (every_case(model, {one.cause: 0})[observed.index] != observed).any(axis=1)
        assert one.posterior == pytest.approx((cases[one.cause] != "a")[fits].mean())
        assert one.necessity == pytest.approx(differs[fits].mean(), abs=1e-9)
        assert one.lower_bound - 1e-9 <= differs[fits].mean() <= one.upper_bound + 1e-9
    assert np.all(np.diff([one.necessity for one in candidates]) < 1e-9)


@given(seeds)
@settings(max_examples=25, deadline=None)
def test_a_counterfactual_passes_through_categories(seed):
    model = world(seed)
    cases, (first, *_, last) = every_case(model, {}), dict(in_causal_order(model.mechanisms))
    row = cases.iloc[seed % len(cases)]
    would = every_case(model, {first: 1})[last][(cases == row).all(axis=1)]
    for one in model.counterfactual(dict(row), {first: "b"}, [last]).rows:
        assert one.estimate == pytest.approx(np.mean(would == one.state), abs=1e-9)
        assert one.factual == (row[last] == one.state)


def test_simulation_agrees_with_elimination():
    model = world(3)
    first, *_, last = dict(in_causal_order(model.mechanisms))
    question = Twin(model.mechanisms, {last: 1}, {first: 0})._pruned({last: 1})
    simulated = question.simulate(lambda values: values[last] == 1)[0, 0]
    assert simulated == pytest.approx(question.by_elimination({last: 1})[0], abs=0.01)


def test_an_unordered_category_changes_only_to_states_that_gained():
    p, q = np.array([0.5, 0.1, 0.3, 0.1]), np.array([0.2, 0.3, 0.2, 0.3])
    both = joint(p, q, ordered=False)
    assert (both.sum(axis=1), both.sum(axis=0)) == (pytest.approx(p), pytest.approx(q))
    assert both[0].tolist() == pytest.approx([0.2, 0.15, 0, 0.15])
    rows, category = 1000, Mechanism((), tuple("abcd"))
    uniforms = (np.arange(rows) + 0.5) / rows
    drawn = follow(category, np.tile(p, (rows, 1)), np.tile(q, (rows, 1)), np.zeros(rows), uniforms)
    assert np.bincount(drawn) / rows == pytest.approx(both[0] / 0.5)


def test_a_likely_bystander_explains_nothing():
    """Damp usually comes with a leak and causes no fault. A number lies between leak and fault."""
    random = np.random.default_rng(0)
    storm = random.random(6000) < 0.3
    leak, damp = random.random(6000) < 0.05 + 0.5 * storm, random.random(6000) < 0.6 + 0.39 * storm
    noise = random.normal(size=(2, 6000))
    pressure = 5 - 3 * leak + noise[0]
    fault, otherwise = (level + noise[1] / 2 < 2.8 for level in (pressure, 5 + noise[0]))
    frame = pd.DataFrame(
        {"storm": storm, "leak": leak, "damp": damp, "p": pressure, "fault": fault}
    )
    model = fitted(graph_of("storm -> leak, storm -> damp, leak -> p, p -> fault"), frame)
    (first, second), _ = model.diagnose({"fault": "true"}, {"damp": "false", "leak": "false"}, {})
    assert (first.cause, second.necessity, second.posterior > 0.8) == ("leak", 0, True)
    assert first.ci_low - 0.01 < 1 - otherwise[fault].mean() < first.ci_high + 0.01
    with refused("INVALID_OPTION", "categories"):
        model.diagnose({"p": "2"}, {"leak": "false"}, {})


def test_fitted_tables_give_an_interval_around_the_true_necessity():
    tables = {"c": [0.6, 0.4], "y": [[0.9, 0.1], [0.3, 0.7]]}
    truth = {
        name: Mechanism(("c",) * (name == "y"), ("no", "yes"), ProbabilityTable(np.array(values)))
        for name, values in tables.items()
    }
    model = fitted(graph_of("c -> y"), sample(truth, 2000).to_pandas())
    ((one,), _) = model.diagnose({"y": "yes"}, {"c": "no"}, {})
    assert one.ci_low < 0.4 * 0.6 / 0.34 < one.ci_high < one.ci_low + 0.15
