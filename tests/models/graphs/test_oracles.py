"""With perfect knowledge of independences, the searches and the orientation rules are exact."""

import numpy as np
import pytest
from hypothesis import assume, given, settings

from causecast_models.graphs.graph import Graph
from causecast_models.graphs.knowledge import Knowledge, Rules
from causecast_models.graphs.learning import skeleton
from causecast_models.graphs.learning.fci import fci
from causecast_models.graphs.learning.pc import pc
from causecast_models.graphs.orientation import equivalence_class, extension
from causecast_models.progress import silent
from tests.models.graphs import worlds
from tests.models.graphs.worlds import graph_of, names, random_dag, seeds, spelled


def perfect(arcs, seen):
    return skeleton.Tests(worlds.oracle(arcs), 0.5, silent), Rules.of(Knowledge(), names(seen))


@given(seeds)
def test_the_class_is_what_all_equivalent_dags_that_keep_the_rules_share(seed):
    random = np.random.default_rng(seed)
    arcs = random_dag(random, 6, 0.5)
    assume(arcs.sum() <= 9)
    banned = arcs.T & (random.random(arcs.shape) < 0.2)
    members = [dag for dag in worlds.equivalent_dags(arcs) if not (dag & banned).any()]
    pattern = equivalence_class(arcs, banned)
    assert (pattern.marks == worlds.shared_marks(members)).all()
    assert any((dag == extension(pattern.arcs, pattern.undirected)).all() for dag in members)


@given(seeds)
def test_pc_finds_the_class_and_mmpc_its_skeleton(seed):
    arcs = random_dag(np.random.default_rng(seed), 7, 0.3)
    pattern, is_class = pc(*perfect(arcs, 7))
    assert is_class
    assert (pattern.marks == equivalence_class(arcs).marks).all()
    assert (skeleton.max_min_skeleton(*perfect(arcs, 7)) == (arcs | arcs.T)).all()


@given(seeds)
@settings(max_examples=60)
def test_fci_finds_the_marks_that_all_equivalent_ancestral_graphs_share(seed):
    random = np.random.default_rng(seed)
    arcs = np.zeros((7, 7), bool)
    arcs[:5, :5] = random_dag(random, 5, 0.4)
    for cause in (5, 6):
        arcs[cause, random.choice(5, 2, replace=False)] = True
    truth = worlds.true_pag(arcs, 5)
    assume(truth is not None)
    assert (fci(*perfect(arcs, 5)) == truth).all()


@pytest.mark.parametrize(
    ("truth", "seen", "expected"),
    [
        (  # Only a set with a node adjacent to neither end separates a and e.
            "u -> a, u -> b, w -> d, w -> e, b -> e, d -> a, c -> b, c -> d",
            5,
            {"a <-> b", "b -> e", "c o-> b", "c o-> d", "d -> a", "d <-> e"},
        ),
        ("a -> b, c -> b, b -> d", 4, {"a o-> b", "c o-> b", "b -> d"}),
    ],
)
def test_fci_on_textbook_graphs(truth, seen, expected):
    graph = graph_of(truth)
    assert (
        spelled(Graph.from_marks(graph.nodes[:seen], fci(*perfect(graph.arcs, seen)), "pag"))
        == expected
    )
