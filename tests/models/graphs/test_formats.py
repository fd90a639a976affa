import gzip
import json
import shutil
import subprocess

import numpy as np
import pytest

from causecast_models.graphs.evaluation.comparison import compare_graphs
from causecast_models.graphs.formats import read_graph, write_graph
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.inference.queries import FittedGraph
from tests.harness import refused
from tests.models.graphs import worlds
from tests.models.graphs.worlds import graph_of, spelled

BIF = """// Rain wets the lawn.
network "a lawn" { property made = by hand; }
variable rain { type discrete [ 2 ] { TRUE, NA }; property position = (1, 2); }
variable lawn { type discrete[3] { Asy/Patch, <5, "very wet" }; }
probability ( rain ) { table 0.2, 0.8; }
probability ( lawn | rain ) { %s }
"""


@pytest.mark.parametrize(
    "rows",
    [
        "(NA) 0.5, 0.4, 0.1; (TRUE) 0.1, 0.2, 0.7;",
        "default 0.5 0.4 0.1; (TRUE) 0.1 0.2 0.7;",
        "table 0.1, 0.5, 0.2, 0.4, 0.7, 0.1;",
    ],
)
def test_bif_in_each_layout_and_back(rows):
    graph, mechanisms = read_graph((BIF % rows).encode())
    again = read_graph(gzip.compress(write_graph(graph, mechanisms, "bif")))[1]
    for lawn in (mechanisms["lawn"], again["lawn"]):
        assert lawn.states == ("Asy/Patch", "<5", "very wet")
        assert np.allclose(lawn.table.probabilities, [[0.1, 0.2, 0.7], [0.5, 0.4, 0.1]])


@pytest.mark.parametrize(
    "text",
    [
        'dag {\nbb="0,0,1,1"\na [exposure,pos="-1.0,2"]\nc [outcome]\na -> { b c }\nc <- b\n}',
        "/* note */ strict digraph G { size=4; node [a=b]; a:n -> b -> c [label=x]; a -> c }",
        "digraph { subgraph cluster_0 { a -> b } c -> b [dir=back]; a -> c; c -> a [style=invis] }",
        "My edges\n\nFrom;To\nA;b\nb ;c\na;c\n".replace("A", "a"),
        "source,target,directed\r\na,b,TRUE\r\nb,c,yes\r\na,c,1\r\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_one_graph_in_every_spelling(text, encoding):
    assert spelled(read_graph(text.encode(encoding))[0]) == {"a -> b", "b -> c", "a -> c"}


@pytest.mark.parametrize(
    "graph",
    [
        Graph.of([Edge('say "hi" \\', "node"), Edge("node", "é}", "--")], ["alone"], kind="cpdag"),
        graph_of("a -> b, a <-> b, u -> a", hidden="u"),
        Graph.of([Edge("a", "b", tentative=True)]),
        graph_of("a o-> b, b -> c, c <-> d, a o-o e"),
    ],
)
def test_dot_keeps_everything(graph):
    assert read_graph(write_graph(graph, {}, "dot"))[0] == graph


DOT = [
    "digraph { age, bmi -> t; age, bmi -> y; t -> y }",
    "digraph { a -> b, c -> d; u, v [latent=true]; u -> a }",
    'digraph { a [label=<<b>x</b> -- <i>y</i>>]; <b> -> a; "c" + "d" -> a }',
    'DiGraph /* x */ "a \\" b" // y\n{\n  # a -> z\n a -> b # b -> z\n °C -> b:p:n; -.5 -> b }',
    'digraph { u [observed="no"]; v [latent=no]; node [latent=true]; w; v -> u -> x }',
    "digraph { subgraph s { node [latent=true] a } b; subgraph s { c } -> b; {d {e}} -> f, g }",
    'strict digraph { a -> b -> c; a -> b [style="bold,invis"] }',
    "digraph { {edge [style=invis] c -> d} d -> e }",
    "digraph { rankdir=LR a -> b c -> d [x=1][y=2;z=3] graph [bb=1] }",
]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("text", DOT)
def test_dot_is_read_as_graphviz_reads_it(text):
    run = subprocess.run(
        ["dot", "-Tdot_json"], input=text.encode(), capture_output=True, check=True
    )
    theirs, ours = json.loads(run.stdout), read_graph(text.encode())[0]
    nodes = {one["_gvid"]: one for one in theirs["objects"][theirs["_subgraph_cnt"] :]}
    assert set(ours.nodes) == {one["name"] for one in nodes.values()}
    assert set(ours.hidden) == {
        one["name"]
        for one in nodes.values()
        if one.get("latent") == "true" or one.get("observed") == "no"
    }
    assert {(edge.source, edge.target) for edge in ours.edges} == {
        (nodes[edge["tail"]]["name"], nodes[edge["head"]]["name"])
        for edge in theirs["edges"]
        if "invis" not in edge.get("style", "")
    }


@pytest.mark.parametrize("edge", [Edge("v01", "v00", "--"), Edge("v00", "v01", tentative=True)])
def test_bif_does_not_settle_a_direction(edge):
    tables = worlds.random_tables(np.random.default_rng(0), np.eye(2, k=1, dtype=bool))
    graph = Graph.of([edge], kind="cpdag")
    again = FittedGraph(*read_graph(write_graph(graph, tables, "bif")))
    assert again.graph == graph
    for cause, effect in (graph.nodes, graph.nodes[::-1]):
        with refused("UNDIRECTED_EDGE"):
            again.query(effect, {}, {cause: "a"})


@pytest.mark.parametrize(
    ("text", "reason", "words"),
    [
        (BIF % "(NA) 0.5, 0.4, 0.1;", "INVALID_GRAPH_FILE", ["Line 6", "sum to 1"]),
        (BIF % "(maybe) 1, 0, 0;", "INVALID_GRAPH_FILE", ["'maybe'"]),
        ("digraph { a -> b\n b -> }", "INVALID_GRAPH_FILE", ["Line 2"]),
        ("dag { a -> b -> c -> a }", "CYCLIC_GRAPH", ["'a' -> 'b' -> 'c' -> 'a'"]),
        ("digraph { a [label=<<b>] }", "INVALID_GRAPH_FILE", ["Line 1"]),
        ("dag {" + "{" * 1000, "INVALID_GRAPH_FILE", ["nested"]),
        ("dag { s [selected] a -> s }", "INVALID_GRAPH_FILE", ["Selection on 's'"]),
        ("a,b\nx,y\n", "UNKNOWN_COLUMN", ["source and target"]),
    ],
)
def test_a_broken_file_says_where(text, reason, words):
    with refused(reason, *words):
        read_graph(text.encode())


@pytest.mark.parametrize(
    ("learned", "shd", "weighted", "f1", "bsf"),
    [
        ("a -> b, c -> b, c -> d", 2, 0.5, 0.8333, 0.8333),
        ("a -> b, c -> d", 1, 1, 0.8, 0.6667),
        ("a -- b, b -- c, c -- d", 0, 1.5, 0.5, 0.5),
    ],
)
def test_comparisons_give_the_published_figures(learned, shd, weighted, f1, bsf):
    found = compare_graphs(graph_of(learned), graph_of("a -> b, b -> c, c -> d"))
    assert (found.shd, found.weighted_shd, found.f1, found.bsf) == pytest.approx(
        (shd, weighted, f1, bsf), abs=1e-4
    )


def test_a_truth_with_hidden_nodes_is_judged_among_the_rest():
    truth = graph_of("a -> b, u -> b, u -> c, d -> c, c -> m, m -> e")
    assert compare_graphs(graph_of("a o-> b, b <-> c, d o-> c, c -> e"), truth).shd == 0


def test_a_numbered_node_of_dot_is_named_by_its_label():
    text = 'digraph { 0 [label="Age"]; n1 [label=pay]; b [label="A caption"]; 0 -> n1 -> b -> 2 }'
    assert spelled(read_graph(text.encode())[0]) == {"Age -> pay", "pay -> b", "b -> 2"}
    with refused("INVALID_GRAPH_FILE", "'age'"):
        read_graph(b"digraph { 0 [label=age]; 1 [label=age]; 0 -> 1 }")
