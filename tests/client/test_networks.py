import json

import numpy as np
import pytest

from tests.harness import confounded, refused

ROWS = confounded(rows=600)
GRAPH = [(cause, end) for cause in ("x", "z", "group") for end in "ty"] + [("t", "y")]


@pytest.fixture(scope="module")
def network(cc):
    return cc.train_network(
        ROWS, target="y", graph=cc.import_graph(GRAPH), name="net", signs={"x": 1}
    )


def test_single_rows_bulk_and_an_imported_copy_agree(cc, network, tmp_path):
    rows = ROWS[5:8]
    bulk = network.predict(rows)
    assert list(bulk.index) == [5, 6, 7]
    assert list(network.predict(rows.to_dict("records")).prediction) == list(bulk.prediction)
    long_list = network.predict(rows.to_dict("records") * 400)
    assert list(long_list.prediction[-3:]) == pytest.approx(list(bulk.prediction))
    cc.export_model("net", tmp_path / "net.model")
    cc.import_model(tmp_path / "net.model", "net-copy")
    assert cc.network("net-copy").predict(rows).equals(bulk)
    assert list(network.violations.statement) == ["y never falls with x"]


def test_what_if_and_ranking(cc, network):
    assert network.what_if(ROWS[ROWS.t == 0], {"t": 1}).effect.mean() == pytest.approx(2, abs=0.35)
    rows = ROWS.assign(elsewhere=ROWS.y + np.random.default_rng(0).normal(size=600))
    ranking = cc.rank_predictors(rows, target="y", graph=GRAPH, candidates=["elsewhere", network])
    assert list(ranking.name) == ["models/net", "elsewhere"]


@pytest.mark.slow
def test_a_refined_graph_counts_as_learned_until_the_user_vouches_for_it(cc):
    rows = ROWS[:100]
    castle = cc.train_network(rows, target="y", refine=True)
    edges = castle.refined_edges(castle.refinement.threshold.iloc[-1])
    with refused("NEEDS_FULL_GRAPH"):
        cc.train_network(rows, target="y", graph=edges).what_if(rows, {edges.source[0]: 0})
    own = cc.train_network(rows, target="y", graph=edges.drop(columns="origin"))
    assert own.to_dict()["guidance"] == "full"


def test_classes_come_back_as_they_were_given(cc):
    answer = cc.train_network(ROWS, target="t", columns=["x", "z"]).predict({"x": 2, "z": -2})
    assert (answer.prediction[0], answer.probability[0] > 0.6) == (1, True)


def test_direction_from_arrays_and_from_a_file(cc, server, network, tmp_path):
    assert cc.causal_direction(ROWS.x, ROWS.x.to_numpy() ** 2 + ROWS.z / 4).label == "x->y"
    ROWS.rename(columns={"x": "e_1", "z": "e_2"}).to_csv(file := tmp_path / "rows.csv", index=False)
    record = json.loads(server.run("direction", file, "--x", "e_*", "--y", "y", "--json").stdout)
    assert (record["method"], record["subsets"]) == ("ncinet", 6)
    assert "never falls" in server.run("models", "show", "net").stdout


def test_an_open_network_follows_a_new_versions_classes(cc):
    rows = ROWS[["x", "t"]][:200]
    network = cc.train_network(rows, target="t", name="classes")
    cc.train_network(
        rows.assign(t=rows.t.mask(rows.x > 0.5, 2)), target="t", categorical="t", name="classes"
    )
    assert network.predict({"x": 1.5}).prediction[0] == 2
