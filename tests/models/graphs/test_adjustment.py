import numpy as np
import pytest

from causecast_models.effects import StudyOptions, estimate_effect
from causecast_models.effects.binary.estimators import ESTIMATORS
from causecast_models.errors import Refusal
from causecast_models.graphs.adjustment import choose_adjustment
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.knowledge import Knowledge, Rules
from causecast_models.graphs.learning import skeleton
from causecast_models.graphs.learning.fci import fci
from causecast_models.graphs.orientation import equivalence_class
from causecast_models.graphs.stored import StoredGraph
from causecast_models.progress import silent
from tests.harness import confounded, refused, table
from tests.models.graphs import worlds
from tests.models.graphs.worlds import graph_of, names, random_dag, to_graph


def bias(weights, x, y, given):
    """In a linear model a set is valid just when regression on it gives the total effect."""
    total = np.linalg.inv(np.eye(len(weights)) - weights)
    covariance, columns = total.T @ total, [x, *given]
    slopes = np.linalg.solve(covariance[np.ix_(columns, columns)], covariance[columns, y])
    return abs(slopes[0] - total[x, y])


def as_known(kind, arcs, random):
    if kind == "hidden":
        return to_graph(arcs, hidden=(6, 7))
    if kind == "cpdag":
        return Graph.from_marks(names(8), equivalence_class(arcs).marks, kind)
    if kind == "partial":
        return Graph.from_marks(
            names(8), arcs.T + arcs * random.choice([1, 2, 2, 2], arcs.shape), kind
        )
    tests = skeleton.Tests(worlds.oracle(arcs), 0.5, silent)
    return Graph.from_marks(names(6), fci(tests, Rules.of(Knowledge(), names(6))), kind)


@pytest.mark.parametrize("kind", ["hidden", "cpdag", "partial", "pag"])
def test_every_set_is_valid_and_a_dag_is_refused_only_if_none_is(kind):
    answered = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        arcs = random_dag(random, 8, 0.35)
        graph, weights = as_known(kind, arcs, random), worlds.random_weights(random, arcs)
        for _ in range(6):
            x, y, *others = random.permutation(6).tolist()
            asked = [names(6)[node] for node in others[: random.integers(3)]]
            try:
                chosen = choose_adjustment(graph, names(6)[x], names(6)[y], asked).covariates
            except Refusal as refusal:
                if kind == "hidden" and refusal.reason == "NOT_IDENTIFIABLE":
                    assert all(bias(weights, x, y, z) > 1e-9 for z in worlds.powerset(others))
                continue
            answered += 1
            assert set(asked) <= {one.variable for one in chosen}
            assert bias(weights, x, y, [graph.find(one.variable) for one in chosen]) < 1e-9
    assert answered > 30


@pytest.mark.parametrize(
    ("graph", "given", "reason", "words"),
    [
        ("t -> m, m -> y", ["m"], "MEDIATOR", ["'m' is a mediator"]),
        ("t -> y, t -> c, y -> c", ["c"], "COLLIDER", ["'c'"]),
        ("t -> y, t -> c, u -> c, u -> y", ["c"], "COLLIDER", ["'c'"]),
        ("t -> y, a -> t, a -> m, b -> m, b -> y", ["m"], "COLLIDER", ["t <- a -> m <- b -> y"]),
        ("c -> t, c -> y, t -> y, t <-> m, m <-> y", ["c", "m"], "COLLIDER", ["'m' is a"]),
        ("t -> y, t -> d", ["d"], "POST_TREATMENT", ["'d'"]),
        ("t -> y, t <-> y", [], "NOT_IDENTIFIABLE", ["t <- (hidden) -> y"]),
        ("t -> y, t -- z, z -> y", [], "UNDIRECTED_EDGE", ["'t' -- 'z'"]),
        ("y -> t", [], "OUTCOME_COMES_FIRST", []),
        ("t o-> y", [], "NOT_IDENTIFIABLE", []),
        ("t -> y", ["q"], "UNKNOWN_NODE", ["'q'"]),
    ],
)
def test_refusals_name_the_cause(graph, given, reason, words):
    with refused(reason, *words):
        choose_adjustment(graph_of(graph), "t", "y", given)


def test_it_takes_confounders_and_predictors_but_no_instrument_and_says_why():
    graph = graph_of("i -> t, c -> t, c -> y, p -> y, t -> m, m -> y")
    reasons = {one.variable: one.why for one in choose_adjustment(graph, "t", "y").covariates}
    assert reasons == {"c": "blocks t <- c -> y", "p": "predicts the outcome"}
    assert [one.variable for one in choose_adjustment(graph, "t", "y", ["p"]).covariates] == [
        "c",
        "p",
    ]


def test_a_study_by_graph_equals_one_by_hand_and_needs_the_confounders_in_the_table():
    frame = confounded()
    graph = StoredGraph(graph_of("x -> t, x -> y, z -> t, z -> y, group -> t, group -> y, t -> y"))
    options = StudyOptions("t", (), "y")
    by_hand = estimate_effect(table(frame), StudyOptions("t", ("x", "z", "group"), "y")).study
    assert estimate_effect(table(frame), options, graph=graph).study.estimate == pytest.approx(
        by_hand.estimate
    )
    spare = StoredGraph(Graph.of([*graph.graph.edges, Edge("w", "y")]))
    study = estimate_effect(table(frame.assign(w=np.nan)), options, graph=spare).study
    assert study.estimate == pytest.approx(by_hand.estimate)
    with refused("NOT_IDENTIFIABLE", "t <- z -> y"):
        estimate_effect(table(frame.drop(columns="z")), options, graph=graph)


@pytest.mark.parametrize("method", ESTIMATORS)
def test_with_nothing_to_adjust_for_every_method_gives_the_difference_in_means(method):
    options = StudyOptions("t", (), "y", method=method)
    study = estimate_effect(
        table(frame := confounded()), options, graph=StoredGraph(graph_of("t -> y"))
    ).study
    welch = np.sqrt((frame.groupby("t").y.sem() ** 2).sum())
    assert study.estimate == pytest.approx(study.naive, abs=0.2 * welch)
    assert study.std_error == pytest.approx(welch, rel=0.15)
