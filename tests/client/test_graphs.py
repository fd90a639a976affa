import json

import grpc
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from causecast import DataWarning
from causecast.v1 import graphs_pb2 as pb
from causecast.v1.graphs_pb2_grpc import GraphServiceStub
from tests.harness import confounded, eventually, refused, taken_up

TRUTH = [(cause, end) for cause in ("x", "z", "group") for end in "ty"] + [("t", "y")]
BIF = """variable rain { type discrete [ 2 ] { yes, no }; }
variable wet { type discrete [ 2 ] { yes, no }; }
probability ( rain ) { table 0.2, 0.8; }
probability ( wet | rain ) { (yes) 0.9, 0.1; (no) 0.1, 0.9; }"""


def pairs(graph):
    return set(graph.edges[["source", "target", "arrow"]].itertuples(index=False, name=None))


def test_from_a_table_and_a_file_of_knowledge_to_an_effect(cc, tmp_path):
    frame = confounded(rows=5000)
    (known := tmp_path / "known.toml").write_text('tiers = [["x", "z", "group"], ["t"], ["y"]]')
    graph = cc.learn_graph(
        frame, knowledge=known, forbidden=pd.DataFrame([("x", "z")]), bootstrap=4, name="learned"
    )
    assert pairs(graph) == {(*edge, "->") for edge in TRUTH}
    assert graph.edges.directed.all()
    assert graph.edges.confidence.min() > 0.5
    assert graph.compare(TRUTH)["shd"] == 0
    assert graph.check(frame).failed == 0

    study = cc.estimate_effect(frame, treatment="t", outcome="y", graph=graph)
    assert study.ci_low < 2 < study.ci_high
    assert list(study.adjusted_for.variable) == ["group", "x", "z"]
    with pytest.warns(DataWarning, match="learned from data"):
        change = graph.query("y", do={"t": 1.0}, versus={"t": False})
    assert change.ci_low[0] < 2 < change.ci_high[0] < change.ci_low[0] + 0.3

    with refused("GRAPH_EXISTS"):
        cc.learn_graph(frame, name="learned")
    assert "learned" in [one.name for one in cc.graphs()]
    cc.delete_graph("learned")
    with refused("GRAPH_NOT_FOUND"):
        cc.graph("learned")


def test_a_graph_can_be_given_in_any_form(cc, tmp_path):
    listed = pd.DataFrame({"source": ["a", "c"], "target": ["b", "b"]})
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        listed[:1].to_excel(book, sheet_name="Draft")
        listed.to_excel(book, sheet_name="Final")
    expected = {("a", "b", "->"), ("c", "b", "->")}
    for form in (
        [("a", "b"), ("c", "b")],
        "a -> b <- c",
        "a --> b; b <-- c",
        "dag { a -> b  c -> b }",
        nx.DiGraph([("a", "b"), ("c", "b")]),
        listed,
        f"{tmp_path}/book.xlsx#Final",
    ):
        assert pairs(cc.import_graph(form)) == expected
    with refused("MEDIATOR"):
        cc.estimate_effect(
            confounded(), treatment="t", outcome="y", covariates="x", graph="t -> x -> y"
        )


@pytest.mark.parametrize("suffix", [".dot", ".csv", ".parquet"])
def test_an_export_comes_back_whole(cc, tmp_path, suffix):
    graph = cc.import_graph('dag { "=1+1" -> NA  NA -- "007"  u -> NA  u [latent]  alone }')
    graph.export(file := tmp_path / f"graph{suffix}")
    again = cc.import_graph(file)
    assert (pairs(again), again.kind) == (pairs(graph), "partial")
    assert again.to_dict()["nodes"] == graph.to_dict()["nodes"]


def test_an_open_direction_stays_open_through_any_export(cc, tmp_path):
    smoking, noise = np.random.default_rng(0).random((2, 500)) < [[0.3], [0.2]]
    frame = pd.DataFrame({"smoking": smoking, "cough": smoking ^ noise})
    with pytest.warns(DataWarning, match="other programs"):
        cc.learn_graph(frame).export(tmp_path / "graph.bif")
    with refused("UNDIRECTED_EDGE"):
        cc.import_graph(tmp_path / "graph.bif").query("cough", do={"smoking": True})
    cc.import_graph("digraph { a -> b [tentative=true] }").export(tmp_path / "graph.csv")
    assert cc.import_graph(tmp_path / "graph.csv").edges.tentative.all()


def test_fitting_and_a_counterfactual(cc):
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    frame, graph = pd.DataFrame({"x": x, "y": 3 * x + noise}), cc.import_graph("x -> y")
    with refused("NOT_FITTED"):
        graph.query("y")
    answer = graph.fit(frame, na_values={"x": [999]}).counterfactual(
        frame.iloc[0], do={"x": x[0] + 1}
    )
    assert answer.ci_low[0] < frame.y[0] + 3 < answer.ci_high[0]


def test_the_commands(server, tmp_path):
    def graph(*arguments):
        return server.run("graph", *arguments).stdout

    (tmp_path / "lawn.bif").write_text(BIF)
    graph("import", tmp_path / "lawn.bif", "--name", "lawn")
    answer = json.loads(graph("query", "lawn", "--target", "rain", "--given", "wet=yes", "--json"))
    assert answer["rows"][0]["estimate"] == pytest.approx(0.18 / 0.26)
    graph("sample", "lawn", "--rows", 500, "--missing", 0.1, "-o", rows := tmp_path / "rows.csv")
    assert "rain    ->     wet" in graph("learn", rows, "--tiers", "rain<wet", "--name", "again")
    assert json.loads(graph("compare", "again", "lawn", "--json"))["f1"] == 1
    assert "No adjustment" in graph("adjustment", "lawn", "--treatment", "rain", "--outcome", "wet")


def test_a_comparison_that_would_take_hours_stops_at_its_deadline(server):
    names = [f"v{n}" for n in range(990)]
    arcs = [pb.Edge(source=a, target=b) for n, a in enumerate(names) for b in names[n + 1 : n + 9]]
    arcs += [pb.Edge(source="hidden", target=name) for name in names]
    request = pb.CompareGraphsRequest(graph={"nodes": names}, truth={"edges": arcs})
    with grpc.insecure_channel(server.address) as channel:
        start = GraphServiceStub(channel).CompareGraphs.future
        call = taken_up(channel, lambda: start(request, 3, [("x-request-id", "endless")]))
        assert call.code().name == "DEADLINE_EXCEEDED"
    eventually(lambda: "endless" in server.log)
