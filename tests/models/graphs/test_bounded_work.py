"""Many orientations at once, and work that stops when it is no longer wanted."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from causecast_models.graphs.adjustment import choose_adjustment
from causecast_models.graphs.evaluation.comparison import compare_graphs
from causecast_models.graphs.formats import read_graph, write_graph
from causecast_models.graphs.graph import Edge, Graph, as_dag
from causecast_models.graphs.inference.queries import FittedGraph
from causecast_models.graphs.inference.sampling import sample
from causecast_models.graphs.orientation import orientations
from causecast_models.graphs.separation import Dags
from causecast_models.progress import checked_by, checkpoint
from tests.models.graphs.worlds import random_dag, random_tables, seeds, to_graph


@given(seeds)
def test_separation_in_every_orientation_is_networkxs(seed):
    random = np.random.default_rng(seed)
    arcs = random_dag(random, 7)
    loose = arcs & (random.random(arcs.shape) < 0.4)
    choices = list(orientations(arcs & ~loose, loose | loose.T))
    dags, plain = Dags(arcs & ~loose, choices), list(map(as_dag, choices))
    assert [set(dag.edges) for dag in dags] == [set(dag.edges) for dag in plain]
    for size in range(5):
        x, y, *rest = random.permutation(7)[: 2 + size].tolist()
        assert dags.connecting(x, y, rest) == [
            n for n, dag in enumerate(plain) if not nx.is_d_separator(dag, x, y, set(rest))
        ]
        assert dags.ancestors([x]) == {x}.union(*(nx.ancestors(dag, x) for dag in plain))


def test_an_adjustment_among_512_orientations_of_a_large_graph():
    causes = [f"c{n}" for n in range(900)]
    edges = [Edge(a, b) for n, a in enumerate(causes) for b in causes[n + 2 : n + 10]]
    edges += [Edge(causes[n], causes[n + 1], "--") for n in range(0, 90, 10)]
    edges += [Edge("c899", "t"), Edge("c898", "y"), Edge("t", "y")]
    found = choose_adjustment(Graph.of(edges), "t", "y")
    assert [one.variable for one in found.covariates] == ["c898"]


ARCS = np.triu(np.ones((5, 5), bool), 1)
GRAPH, TABLES = to_graph(ARCS), random_tables(np.random.default_rng(0), ARCS)
BIF = write_graph(GRAPH, TABLES, "bif")
WORK = {
    "reading": lambda: read_graph(BIF),
    "writing": lambda: write_graph(GRAPH, TABLES, "bif"),
    "adjusting": lambda: choose_adjustment(GRAPH, "v03", "v04"),
    "comparing": lambda: compare_graphs(to_graph(ARCS[:4, :4]), GRAPH),
    "querying": lambda: FittedGraph(GRAPH, TABLES).query("v04", {"v00": "a"}, {"v01": "a"}),
    "sampling": lambda: sample(TABLES, 10),
}


@pytest.mark.parametrize("name", WORK)
def test_work_stops_at_a_checkpoint(name):
    calls = []

    def check(*_):
        calls.append(1)
        if len(calls) == 8:
            raise TimeoutError

    with pytest.raises(TimeoutError), checked_by(check):
        WORK[name]()
    checkpoint()
    assert len(calls) == 8
