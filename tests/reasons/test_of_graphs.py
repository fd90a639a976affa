"""The errors and warnings of graphs and networks that no test of their methods meets."""

import numpy as np
import pandas as pd
import pytest

from causecast_models.graphs.learning import skeleton
from causecast_models.graphs.variables import read_variables
from causecast_models.tables import Table, read_table
from tests.harness import confounded, refused
from tests.models.graphs import models
from tests.models.graphs.worlds import graph_of

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


def reasons(answer):
    notes = answer.attrs["warnings"] if isinstance(answer, pd.DataFrame) else answer.warnings
    return [note.reason for note in notes]


@pytest.fixture(scope="module")
def fitted(cc):
    return cc.import_graph("x -> t -> y <- x").fit(confounded())


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        ("digraph {}", "EMPTY_GRAPH"),
        ([(f"a{n}", f"b{n}") for n in range(6_000)], "GRAPH_TOO_LARGE"),
        ("a o-o b; b -- c", "CONFLICTING_EDGES"),
        (pd.DataFrame({"source": ["a"], "target": "b", "arrow": "=>"}), "INVALID_ARROW"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_graph_is_refused(cc, graph, reason):
    with refused(reason):
        cc.import_graph(graph)


def test_a_graph_of_numbers_has_no_bif(fitted, tmp_path):
    with refused("NOT_DISCRETE", "DOT"):
        fitted.export(tmp_path / "graph.bif")


def test_a_counterfactual_says_what_it_assumes_or_that_nothing_changes(fitted):
    row = {"x": 0.2, "t": 1, "y": 2.0}
    assert "MONOTONE_COUPLING" in reasons(fitted.counterfactual(row, do={"x": 0.5}))
    with refused("NO_DESCENDANTS", "'y'"):
        fitted.counterfactual(row, do={"y": 1})


def test_a_state_or_a_class_must_be_one_of_the_table_s(cc, fitted):
    with refused("UNKNOWN_STATE", "'maybe'"):
        fitted.query("y", given={"t": "maybe"})
    with refused("UNKNOWN_CLASS", "'maybe'"):
        cc.train_network(confounded(), target="t", positive="maybe")


def test_na_is_a_label_in_one_column_and_a_gap_in_several():
    def noted(frame):
        rows = Table(read_table(frame.to_csv(index=False).encode()))
        return [note.reason for note in read_variables(rows).notes]

    regions = pd.DataFrame({"home": ["NA", "EU", "AS"] * 20, "sex": ["f", "m"] * 30})
    assert "NA_IS_A_LABEL" in noted(regions)
    assert "NA_IS_A_GAP" in noted(regions.assign(work=["NA", "EU", "AS", "EU"] * 15))


def test_evidence_that_no_simulation_meets_is_refused(cc):
    x, *noise = np.random.default_rng(0).normal(size=(3, 500))
    twins = pd.DataFrame({"x": x, "a": x + noise[0] / 50, "b": x + noise[1] / 50})
    with refused("RARE_EVIDENCE"):
        cc.import_graph("a <- x -> b").fit(twins).query("x", given={"a": -1, "b": 1})


def test_a_question_that_takes_too_much_work_gets_no_interval(monkeypatch):
    monkeypatch.setattr("causecast_models.graphs.inference.elimination.MAX_WORK", 100)
    graph = models.fitted(graph_of("group -> t"), confounded()[["group", "t"]])
    answer = graph.query("t", {}, {})
    assert [note.reason for note in answer.notes] == ["NO_INTERVAL"]


def test_nodes_must_each_find_a_column_of_their_own(cc):
    with refused("AMBIGUOUS_NODE", "'X'"):
        cc.import_graph("x -> y <- X").fit(confounded())
    assert "NODES_HIDDEN" in reasons(cc.import_graph("x -> t -> y <- u").check(confounded()))


def test_a_mechanism_s_size_is_bounded(cc):
    random = np.random.default_rng(0)
    labels = pd.DataFrame(random.integers(45, size=(2_000, 4)), columns=list("abcy")).map(
        "k{}".format
    )
    with refused("TABLE_TOO_LARGE", "'y'"):
        cc.import_graph("a -> y <- b; c -> y").fit(labels, independent=True)


def test_a_learned_graph_says_how_it_read_codes_and_that_it_may_be_wrong(cc):
    random = np.random.default_rng(0)
    cause = random.integers(3, size=500)
    frame = pd.DataFrame({"a": cause, "b": (cause + (random.random(500) < 0.2)) % 3})
    graph = cc.learn_graph(frame, required=["a -> b"], bootstrap=0)
    assert "CODES_ARE_CATEGORIES" in reasons(graph)
    assert "LEARNED_GRAPH" in reasons(graph.query("b", do={"a": 1}))
    with refused("TOO_FEW_COLUMNS"):
        cc.learn_graph(frame.assign(b=1))


def test_a_search_stops_at_its_limit_of_tests(monkeypatch):
    monkeypatch.setattr(skeleton, "MAX_TESTS", 2)
    tests = skeleton.Tests(lambda *_: 0.5, 0.05, lambda *_: None)
    assert tests.p_value(0, 1, ()) == tests.p_value(0, 2, ()) == tests.p_value(1, 0, ())
    with refused("GRAPH_TOO_DENSE"):
        tests.p_value(1, 2, ())


def test_a_network_says_where_its_graph_is_open_and_its_knowledge_broken(cc):
    network = cc.train_network(confounded(), target="y", graph="x -- y; z -> y", highest=-50)
    assert {"UNDIRECTED_INPUTS", "KNOWLEDGE_BROKEN"} <= set(reasons(network))


def test_predictors_that_are_the_same_are_tied(cc):
    frame = confounded().assign(a=lambda f: 2 * f.x, b=lambda f: 2 * f.x)
    ranking = cc.rank_predictors(frame, target="y", graph="x -> y <- z", candidates=["a", "b"])
    assert "TIED" in reasons(ranking)


def test_a_direction_is_only_a_lead(cc):
    random = np.random.default_rng(0)
    x, noise = random.uniform(-1, 1, (2, 500))
    assert "WEAK_EVIDENCE" in reasons(cc.causal_direction(x, x**3 + noise / 5))
    cause, *own = random.normal(size=(3, 500, 3))
    assert "DEPENDENT" in reasons(cc.causal_direction(cause / 2 + own[0], cause / 2 + own[1]))
