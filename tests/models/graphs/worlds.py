"""Random graphs, and slow but plain answers about them."""

from itertools import chain, combinations, product

import networkx as nx
import numpy as np
import pandas as pd
from hypothesis import strategies as st

from causecast_models.graphs.graph import ARROW, CIRCLE, TAIL, Edge, Graph, as_dag
from causecast_models.graphs.inference.sampling import sample
from causecast_models.graphs.mechanisms.mechanism import Mechanism, ProbabilityTable

seeds = st.integers(0, 2**30)


def edges(text):
    """`a -> b, b -- c`"""
    parts = [item.split() for item in text.split(",") if item.strip()]
    return tuple(Edge(source, target, arrow) for source, arrow, target in parts)


def graph_of(text, **options):
    return Graph.of(edges(text), **options)


def spelled(graph):
    return {f"{edge.source} {edge.arrow} {edge.target}" for edge in graph.edges}


def names(count):
    return [f"v{node:02}" for node in range(count)]


def random_dag(random, count, density=0.35):
    order = random.permutation(count)
    return np.triu(random.random((count, count)) < density, 1)[np.ix_(order, order)]


def to_graph(arcs, hidden=()):
    labels = names(len(arcs))
    found = [Edge(labels[a], labels[b]) for a, b in np.argwhere(arcs)]
    return Graph.of(found, labels, [labels[node] for node in hidden])


def random_tables(random, arcs):
    labels, sizes = names(len(arcs)), random.integers(2, 4, len(arcs))
    return {
        labels[node]: Mechanism(
            tuple(labels[parent] for parent in np.flatnonzero(column)),
            tuple("abc"[: sizes[node]]),
            ProbabilityTable(
                0.9 * random.dirichlet(np.full(sizes[node], 0.6), tuple(sizes[column]))
                + 0.1 / sizes[node]
            ),
        )
        for node, column in enumerate(arcs.T)
    }


def categories(seed, count=6, rows=600):
    random = np.random.default_rng(seed)
    return sample(random_tables(random, random_dag(random, count)), rows, seed).to_pandas()


def random_weights(random, arcs):
    return arcs * random.uniform(0.5, 1.2, arcs.shape) * random.choice([-1, 1], arcs.shape)


def linear_rows(random, weights, rows):
    values = random.normal(size=(rows, len(weights))) @ np.linalg.inv(
        np.eye(len(weights)) - weights
    )
    return pd.DataFrame(values, columns=names(len(weights)))


def powerset(items):
    return chain.from_iterable(combinations(items, size) for size in range(len(items) + 1))


def oracle(arcs):
    dag = as_dag(arcs)
    return lambda x, y, given: float(nx.is_d_separator(dag, x, y, set(given)))


def equivalent_dags(arcs):
    """Every DAG with this skeleton and these unshielded colliders."""

    def colliders(dag):
        return {
            (a, b, c)
            for b in range(len(dag))
            for a, c in combinations(np.flatnonzero(dag[:, b]), 2)
            if not (arcs[a, c] or arcs[c, a])
        }

    pairs, wanted = np.argwhere(arcs), colliders(arcs)
    for flips in product([1, -1], repeat=len(pairs)):
        dag = np.zeros_like(arcs)
        for pair, flip in zip(pairs, flips, strict=True):
            dag[tuple(pair[::flip])] = True
        if colliders(dag) == wanted and nx.is_directed_acyclic_graph(as_dag(dag)):
            yield dag


def shared_marks(dags):
    dags = np.array(list(dags))
    return np.where(dags.all(axis=0), ARROW, TAIL * (dags[0] | dags[0].T))


def true_pag(arcs, seen):
    """The marks that all ancestral graphs with the same separations share, or None if too large."""
    questions = [
        (x, y, given)
        for x, y in combinations(range(seen), 2)
        for given in powerset([node for node in range(seen) if node not in (x, y)])
    ]
    test = oracle(arcs)
    answers = {question: test(*question) for question in questions}
    apart = {(x, y): given for (x, y, given), answer in answers.items() if answer}
    pairs = [pair for pair in combinations(range(seen), 2) if pair not in apart]
    if len(pairs) > 7:
        return None
    members = []
    for ends in product([(TAIL, ARROW), (ARROW, TAIL), (ARROW, ARROW)], repeat=len(pairs)):
        marks = np.zeros((seen, seen), int)
        for (a, b), end in zip(pairs, ends, strict=True):
            marks[b, a], marks[a, b] = end
        if all(
            (marks[a, b] == marks[c, b] == ARROW) == (b not in given)
            for (a, c), given in apart.items()
            for b in np.flatnonzero(marks[a] * marks[c])
        ) and _has_separations(marks, answers):
            members.append(marks)
    return np.where((np.array(members) == members[0]).all(axis=0), members[0], CIRCLE)


def _has_separations(marks, answers):
    dag = as_dag((marks == ARROW) & (marks.T == TAIL))
    both = np.argwhere(np.triu((marks == ARROW) & (marks.T == ARROW))).tolist()
    if not nx.is_directed_acyclic_graph(dag) or any(
        nx.has_path(dag, a, b) or nx.has_path(dag, b, a) for a, b in both
    ):
        return False
    dag.add_edges_from((cause, end) for cause, pair in enumerate(both, len(marks)) for end in pair)
    return all(nx.is_d_separator(dag, x, y, set(z)) == a for (x, y, z), a in answers.items())
