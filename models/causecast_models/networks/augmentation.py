"""New rows that a DAG says could as well have been seen (Teshima and Sugiyama 2021)."""

import networkx as nx
import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.graphs.graph import as_dag
from causecast_models.networks.layout import Layout

MOST_ROWS = 3_000
NEW_ROWS = 3_000
NARROWING = 0.3
"""Of Silverman's bandwidth, which suits a density and would blur a mechanism."""


def augment(rows: Floats, layout: Layout, dag: Bools, random: np.random.Generator) -> Floats:
    """In causal order, each variable takes its value from a row whose parents are like these."""
    new = np.zeros((NEW_ROWS, rows.shape[1]), np.float32)
    is_state = np.array([bool(column.states) for column in layout.columns])[layout.owners]
    for node in nx.topological_sort(as_dag(dag)):
        parents = dag[layout.owners, node]
        numbers = np.sum(parents & ~is_state)
        bandwidth = NARROWING * (4 / (numbers + 2) / len(rows)) ** (1 / (numbers + 4))
        # States must match, unless no row has that combination.
        scale = np.where(is_state, 1e3, 1 / bandwidth)[parents]
        old, wanted = rows[:, parents] * scale, new[:, parents] * scale
        closeness = wanted @ old.T - np.sum(old**2, axis=1) / 2
        donors = (closeness + random.gumbel(size=closeness.shape)).argmax(axis=1)
        new[:, layout.block(node)] = rows[donors, layout.block(node)]
    return new
