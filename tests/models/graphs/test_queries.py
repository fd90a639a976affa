from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from causecast_models.errors import Refusal
from causecast_models.graphs.graph import Graph
from causecast_models.graphs.inference.queries import FittedGraph
from causecast_models.graphs.inference.sampling import Noise, sample
from tests.harness import refused
from tests.models.graphs import worlds
from tests.models.graphs.models import CURVED, curved_rows, fitted
from tests.models.graphs.worlds import graph_of, names, random_dag, seeds, to_graph


def brute_force(mechanisms, target, seen, forced):
    chances = dict.fromkeys(mechanisms[target].states, 0.0)
    for states in product(*(one.states for one in mechanisms.values())):
        row = dict(zip(mechanisms, states, strict=True))
        if row | seen | forced == row:
            chances[row[target]] += np.prod(
                [
                    one.table.probabilities[
                        tuple("abc".index(row[n]) for n in (*one.parents, name))
                    ]
                    for name, one in mechanisms.items()
                    if name not in forced
                ]
            )
    return np.array(list(chances.values())) / sum(chances.values())


def random_question(random):
    target, *others = random.permutation(names(6)).tolist()
    seen = dict.fromkeys(others[: random.integers(3)], "a")
    return target, seen, dict.fromkeys(others[3 : 3 + random.integers(3)], "b")


@given(seeds)
def test_queries_equal_brute_force(seed):
    random = np.random.default_rng(seed)
    arcs = random_dag(random, 6, 0.5)
    mechanisms, question = worlds.random_tables(random, arcs), random_question(random)
    answer = FittedGraph(to_graph(arcs), mechanisms).query(*question)
    assert [row.estimate for row in answer.rows] == pytest.approx(
        brute_force(mechanisms, *question)
    )


def test_a_class_answers_only_what_all_its_members_agree_on():
    answered = 0
    for seed in range(25):
        random = np.random.default_rng(seed)
        arcs = random_dag(random, 6, 0.3)
        mechanisms, question = worlds.random_tables(random, arcs), random_question(random)
        members = worlds.shared_marks(worlds.equivalent_dags(arcs))
        model = fitted(Graph.from_marks(names(6), members, "cpdag"), sample(mechanisms, 40_000))
        try:
            rows = model.query(*question).rows
        except Refusal as refusal:
            assert refusal.reason == "UNDIRECTED_EDGE"  # noqa: PT017
            continue
        answered += 1
        for row, truth in zip(rows, brute_force(mechanisms, *question), strict=False):
            assert abs(row.estimate - truth) < 1.2 * (row.ci_high - row.ci_low) < 0.2
    assert 10 < answered < 25


def test_a_query_too_large_or_impossible_is_refused():
    side, random = 26, np.random.default_rng(0)
    arcs = np.eye(side**2, k=side, dtype=bool) | np.eye(side**2, k=1, dtype=bool)
    grid = FittedGraph(to_graph(arcs), worlds.random_tables(random, arcs))
    with refused("QUERY_TOO_LARGE"):
        grid.query(names(side**2)[-1], {}, {})
    pair = worlds.random_tables(random, arcs[:2, :2])
    pair["v00"].table.probabilities[:2] = 0, 1
    with refused("IMPOSSIBLE_EVIDENCE"):
        FittedGraph(to_graph(arcs[:2, :2]), pair).query("v01", {"v00": "a"}, {})


def test_doing_seeing_and_imagining_in_a_known_model():
    curved = curved_rows()
    model = fitted(CURVED, curved)
    (doing,), (seeing,) = (
        model.query("y", *pair).rows for pair in [({}, {"x": "2"}), ({"x": "2"}, {})]
    )
    assert doing.ci_low < 2 < doing.ci_high < doing.ci_low + 0.3
    assert seeing.estimate == pytest.approx(2 + 2 * 1, abs=0.12)
    truth = np.mean(1 / (1 + np.exp(-np.random.default_rng(1).normal(1, 5**0.5, 10**6))))
    assert model.query("sick", {}, {"x": "2"}).rows[1].estimate == pytest.approx(truth, abs=0.02)

    (row,) = model.counterfactual({"z": "1", "x": "1", "y": "5"}, {"x": "2"}, ["y"]).rows
    assert (row.factual, row.estimate) == (5, pytest.approx(5 + 1.5, abs=0.06))
    with refused("MISSING_VALUES", "'z'"):
        model.counterfactual({"x": "1", "y": "5"}, {"x": "2"}, ["y"])
    with refused("OUTSIDE_THE_DATA"):
        model.query("y", {}, {"x": "50"})
    with refused("HIDDEN_CAUSES"):
        fitted(graph_of("x -> y, x <-> y"), curved)


def test_each_kind_of_noise_has_its_stated_size():
    random = np.random.default_rng(2)
    mechanisms = worlds.random_tables(random, random_dag(random, 10))

    def draw(**noise):
        return sample(mechanisms, 5000, 0, Noise(**noise)).to_pandas().astype(object)

    clean = draw()
    assert draw(missing=0.1).isna().mean().mean() == pytest.approx(0.1, abs=0.005)
    assert (draw(wrong=0.1) != clean).mean().mean() == pytest.approx(0.1, abs=0.005)
    assert (clean.nunique() - draw(merged=0.2).nunique()).sum() == 2
    assert draw(hidden=0.3).shape == (5000, 7)


def test_a_direction_that_a_user_left_open_is_not_guessed_and_a_far_root_can_be_given():
    curved = curved_rows()
    with refused("UNDIRECTED_EDGE", "'x' -- 'y'"):
        fitted(graph_of("z -> x, x -- y"), curved).query("y", {}, {"z": "1"})
    skewed = pd.DataFrame({"a": np.exp(curved.z), "b": np.exp(curved.z) + curved.x - curved.z})
    assert fitted(graph_of("a -> b"), skewed).query("b", {"a": "20"}, {}).rows[
        0
    ].estimate == pytest.approx(20, abs=1)


def test_a_contrast_is_the_difference_and_leaves_out_the_error_that_both_share():
    random = np.random.default_rng(0)
    z, x, noise = random.normal(size=(3, 2000))
    frame = pd.DataFrame({"z": z, "x": x, "y": x + 20 * z + noise})
    model = fitted(graph_of("x -> y, z -> y"), frame)
    (one,), (change,) = (model.query("y", {}, {"x": "1"}, versus=v).rows for v in ({}, {"x": "0"}))
    assert change.ci_low < 1 < change.ci_high
    assert change.ci_high - change.ci_low == pytest.approx(2 * 1.96 / 2000**0.5, rel=0.4)
    assert one.ci_high - one.ci_low > 1
    with refused("INVALID_OPTION", "same variables"):
        model.query("y", {}, {"x": "1"}, versus={"z": "0"})

    flags = pd.DataFrame({"t": x > 0, "y": noise < 0.5 * (x > 0)})
    risks, counts = flags.groupby("t").y.mean(), flags.t.value_counts()
    row = (
        fitted(graph_of("t -> y"), flags)
        .query("y", {}, {"t": "true"}, versus={"t": "false"})
        .rows[1]
    )
    assert row.estimate == pytest.approx(risks[True] - risks[False], abs=1e-3)
    wald = 2 * 1.96 * np.sqrt(np.sum(risks * (1 - risks) / counts))
    assert row.ci_high - row.ci_low == pytest.approx(wald, rel=0.15)
