import math
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

from causecast_models.errors import Refusal
from causecast_models.graphs.evaluation.comparison import compare_graphs
from causecast_models.graphs.formats import read_graph
from causecast_models.graphs.graph import Edge, as_dag
from causecast_models.graphs.inference.sampling import Noise, sample
from causecast_models.graphs.knowledge import Knowledge, Rules
from causecast_models.graphs.learning.learn import learn_graph
from causecast_models.graphs.learning.options import ALGORITHMS, LearningOptions
from causecast_models.graphs.learning.scores import (
    Counts,
    Score,
    column_masks,
    mask_of,
)
from causecast_models.graphs.variables import read_variables
from causecast_models.progress import in_threads
from causecast_models.tables import Table, read_table
from tests.harness import refused, table
from tests.models.graphs import worlds
from tests.models.graphs.worlds import (
    categories,
    edges,
    graph_of,
    names,
    random_dag,
    seeds,
    spelled,
)


def learn(frame, knowledge=None, **options):
    rows = table(frame) if isinstance(frame, pd.DataFrame) else Table(frame)
    return learn_graph(rows, knowledge or Knowledge(), LearningOptions(**options))


@pytest.fixture(scope="module")
def fork():
    """a -> c <- b, c -> d, and e alone."""
    weights = graph_of("a -> c, b -> c, c -> d", nodes="e").arcs * 1.0
    return worlds.linear_rows(np.random.default_rng(0), weights, 2000).set_axis([*"abcde"], axis=1)


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "hc"])
def test_each_algorithm_finds_a_collider_and_leaves_the_rest_open(fork, algorithm):
    into = "o->" if algorithm == "fci" else "->"
    assert spelled(learn(fork, algorithm=algorithm).graph) == {
        f"a {into} c",
        f"b {into} c",
        "c -> d",
    }
    chain = learn(fork[["a", "c", "d"]], algorithm=algorithm).graph
    assert {edge.arrow for edge in chain.edges} == {"o-o" if algorithm == "fci" else "--"}


def test_mixed_columns_with_gaps(fork):
    random = np.random.default_rng(1)
    mixed = fork.assign(a=random.choice(["x", "y", "z"], len(fork)))
    mixed["c"] = mixed.b + mixed.a.map({"x": 0, "y": 2, "z": -1}) + random.normal(size=len(fork))
    mixed["d"] = np.where(mixed.c + random.logistic(size=len(fork)) > 0, "yes", "no")
    learned = learn(mixed.mask(random.random(mixed.shape) < 0.15))
    assert spelled(learned.graph) == {"a -> c", "b -> c", "c -> d"}
    assert [note.reason for note in learned.notes] == ["MISSING_AT_RANDOM"]


def random_knowledge(random, algorithm):
    labels, by_score = names(6), algorithm not in ("pc", "fci")

    def some(count, arrows):
        pairs = [random.choice(labels, 2, replace=False) for _ in range(random.integers(count + 1))]
        return tuple(Edge(str(a), str(b), str(random.choice(arrows))) for a, b in pairs)

    tier = random.integers(-2, 3, 6)
    return Knowledge(
        required=some(3, ["->", "--"]),
        forbidden=some(4, ["--"] if algorithm == "fci" else ["->", "--"]),
        tiers=tuple(tuple(np.array(labels)[tier == level].tolist()) for level in range(3)),
        initial=some(by_score, ["->"]),
        connected=algorithm != "fci" and random.random() < 0.4,
        targets=("v00",) if by_score and random.random() < 0.3 else (),
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(seeds)
def test_whatever_knowledge_is_accepted_holds(algorithm, seed):
    knowledge = random_knowledge(np.random.default_rng(seed), algorithm)
    try:
        learned = learn(categories(seed % 7), knowledge, algorithm=algorithm)
    except Refusal as refusal:
        assert refusal.reason in ("CONTRADICTORY_KNOWLEDGE", "CANNOT_CONNECT")  # noqa: PT017
        return
    graph = learned.graph
    arcs, joined = graph.arcs, graph.marks > 0
    for edge in knowledge.required:
        assert (arcs if edge.arrow == "->" else joined)[
            graph.find(edge.source), graph.find(edge.target)
        ]
    for edge in knowledge.forbidden:
        a, b = graph.find(edge.source), graph.find(edge.target)
        assert not joined[a, b] or (edge.arrow == "->" and arcs[b, a])
    assert nx.is_directed_acyclic_graph(
        dag := as_dag(learned.fitted_dag if learned.mechanisms else arcs)
    )
    for earlier, later in combinations(knowledge.tiers, 2):
        for a in map(graph.find, earlier):
            for b in map(graph.find, later):
                assert not nx.has_path(dag, b, a)
                assert not joined[a, b] or graph.marks[a, b] == 2
    assert not knowledge.connected or nx.is_connected(nx.from_numpy_array(joined))


def test_knowledge_that_some_dag_obeys_is_accepted():
    for seed in range(20):
        arcs = random_dag(random := np.random.default_rng(seed), 6)
        order, true = list(nx.topological_sort(as_dag(arcs))), worlds.to_graph(arcs).edges
        tiers = np.split(np.array(names(6))[order], [random.integers(1, 6)])
        reverses = tuple(Edge(edge.target, edge.source) for edge in true)
        knowledge = Knowledge(true[::2], reverses, tuple(map(tuple, tiers)), true[1::2])
        assert not (Rules.of(knowledge, names(6)).banned & arcs).any()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(seeds)
@settings(max_examples=8)
def test_order_and_names_of_columns_change_nothing(algorithm, seed):
    random, frame = np.random.default_rng(seed), categories(seed, 7, 300)
    if seed % 2:
        frame = worlds.linear_rows(
            random, worlds.random_weights(random, random_dag(random, 7)), 100
        )
    shuffle = random.permutation(7)
    other = frame.iloc[random.permutation(len(frame)), shuffle].set_axis(names(7), axis=1)
    first, second = (learn(one, algorithm=algorithm).graph for one in (frame, other))
    if len({tuple(sorted(column.value_counts())) for _, column in frame.items()}) == 7 or seed % 2:
        assert (first.marks[np.ix_(shuffle, shuffle)] == second.marks).all()
    assert learn(frame.iloc[:, shuffle], algorithm=algorithm).graph == first


@pytest.mark.parametrize(
    ("knowledge", "words"),
    [
        (
            {"required": edges("a -> b"), "forbidden": edges("b -- a")},
            ["required 'a' -> 'b'", "forbidden"],
        ),
        ({"required": edges("a -> b, b -> c, c -> a")}, ["'a' -> 'b'", "'b' -> 'c'", "'c' -> 'a'"]),
        (
            {"required": edges("d -> c, c -> a"), "tiers": (("a",), ("d",))},
            ["'a' in tier 1", "'c' -> 'a'"],
        ),
        ({"tiers": (("a",), ("b",), ("a",))}, ["'a' in tier 1", "'a' in tier 3"]),
        (
            {"required": edges("a -- b"), "forbidden": edges("a -> b"), "tiers": (("a",), ("b",))},
            ["forbidden"],
        ),
        ({"initial": edges("a -> b"), "required": edges("b -> a")}, ["initial"]),
        ({"connected": True, "forbidden": edges("e -- a, e -- b, e -- c, e -- d")}, ["'e'"]),
    ],
)
def test_a_contradiction_is_named(fork, knowledge, words):
    with refused("CONTRADICTORY_KNOWLEDGE", *words):
        learn(fork, Knowledge(**knowledge))


def test_knowledge_that_cannot_be_honoured_is_refused(fork):
    for algorithm, knowledge in [
        ("pc", Knowledge(initial=edges("a -> b"))),
        ("pc", Knowledge(targets=("a",))),
        ("fci", Knowledge(forbidden=edges("a -> b"))),
        ("fci", Knowledge(connected=True)),
    ]:
        with refused("UNSUPPORTED_KNOWLEDGE", algorithm):
            learn(fork, knowledge, algorithm=algorithm)


def test_edges_that_the_data_did_not_choose_are_marked_and_have_no_direction(fork):
    for knowledge, origin in [
        (Knowledge(connected=True), "connection"),
        (Knowledge(targets=("e",), target_rate=30), "target"),
    ]:
        added = [e for e in learn(fork, knowledge).graph.edges if "e" in (e.source, e.target)]
        assert {(edge.origin, edge.arrow) for edge in added} == {(origin, "--")}


def test_the_default_reaches_the_best_score_where_hill_climbing_does_not():
    frame = categories(8, 5, 2000)
    variables = read_variables(table(frame)).variables
    score = Score(Counts(variables, 4), np.ones(5), math.log(5))
    best = max(
        sum(
            max(score.family(node, mask_of(some)) for some in worlds.powerset(order[:place]))
            for place, node in enumerate(order)
        )
        for order in permutations(range(5))
    )

    def reached(algorithm):
        dag = learn(frame, algorithm=algorithm).fitted_dag
        return sum(score.family(node, mask) for node, mask in enumerate(column_masks(dag)))

    assert reached("order") == pytest.approx(best)
    assert reached("hc") < best - 1


def test_confidence_tells_a_strong_edge_from_a_marginal_one_in_any_number_of_threads(fork):
    frame = fork[:300].assign(e=fork.e[:300] + 0.3 * fork.a[:300])
    knowledge, options = Knowledge(), LearningOptions(bootstrap=30)
    graph = learn_graph(table(frame), knowledge, options).graph
    confidence = {edge.source + edge.target: edge.confidence for edge in graph.edges}
    assert confidence["cd"] == 1
    assert 0.2 < confidence["ae"] < 0.95
    assert learn_graph(table(frame), knowledge, options, spread=in_threads).graph == graph


def test_ids_constants_and_dates_are_named_and_na_can_be_a_place(fork):
    frame = fork.assign(
        row=range(len(fork)),
        key=[f"k{row}" for row in range(len(fork))],
        one=1,
        day=pd.date_range("2020-01-01", periods=len(fork)).astype(str),
        region=np.resize(["NA", "EU", "None"], len(fork)),
    )
    learned = learn(read_table(frame.to_csv(index=False).encode()))
    assert learned.graph.nodes == (*"abcde", "region")
    assert learned.mechanisms["region"].states == ("EU", "NA", "None")
    aside = next(note.message for note in learned.notes if note.reason == "COLUMNS_SET_ASIDE")
    assert all(f"'{name}'" in aside for name in ("row", "key", "one", "day"))
    with refused("UNUSABLE_COLUMN", "'one' is constant"):
        learn(frame, Knowledge(required=edges("one -> a")))


def test_na_in_several_columns_is_a_gap():
    frame = categories(4).mask(np.random.default_rng(0).random((600, 6)) < 0.05)
    blank, spelled_out = (
        read_table(frame.to_csv(index=False, na_rep=na).encode()) for na in ("", "NA")
    )
    assert learn(blank).graph == learn(spelled_out).graph
    assert learn(spelled_out).mechanisms["v00"].states == learn(blank).mechanisms["v00"].states


def test_alarm_clean_and_with_gaps(data):
    truth, mechanisms = read_graph((data / "graphs/networks/alarm.bif").read_bytes())
    rows = read_table((data / "graphs/samples/alarm_n10000_seed1.csv.gz").read_bytes())
    assert compare_graphs(learn(rows).graph, truth).shd <= 4
    gappy = sample(mechanisms, 5000, 0, Noise(missing=0.1))
    assert compare_graphs(learn(gappy).graph, truth).shd <= 8


@pytest.mark.parametrize("algorithm", ["order", "pc"])
def test_many_gaps_among_numbers_make_no_edges_and_hide_none(algorithm):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(2000, 8)), columns=names(8))
    frame["v01"] += frame.v00
    graph = learn(frame.mask(random.random(frame.shape) < 0.6), algorithm=algorithm).graph
    assert graph.marks[0, 1]
    assert len(graph.edges) <= 2


def test_a_copy_in_other_units_is_named_and_costs_no_edge(fork):
    learned = learn(fork.assign(pounds=(2.2 * fork.c).round(3)), algorithm="pc")
    assert spelled(learned.graph) == {"a -> c", "b -> c", "c -> d"}
    assert "'pounds' says the same as 'c'" in learned.notes[0].message


def test_a_declared_category_keeps_its_case(fork):
    frame = fork.assign(gene=np.resize(["AA", "Aa", "aa"], len(fork)))
    assert learn(frame, categorical=("gene",)).mechanisms["gene"].states == ("AA", "Aa", "aa")
