"""Data augmentation that respects a DAG (Teshima and Sugiyama 2021)."""

import networkx as nx
import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.graphs.graph import as_dag
from causecast_models.networks.layout import Layout

MAX_ROWS = NEW_ROWS = 3_000
BANDWIDTH_FACTOR = 0.3
"""Narrows Silverman's bandwidth, which would blur a regression curve. A judgement."""


def augment(rows: Floats, layout: Layout, dag: Bools, random: np.random.Generator) -> Floats:
    """[row, column]. In causal order, each variable is copied from a training row, drawn with a
    Gaussian kernel's weight on the distance between that row's parents and the new row's."""
    new = np.zeros((NEW_ROWS, rows.shape[1]), np.float32)
    is_state = np.array([bool(column.states) for column in layout.columns])[layout.variable_of]
    for node in nx.topological_sort(as_dag(dag)):
        parents = dag[layout.variable_of, node]
        numbers = np.sum(parents & ~is_state)
        bandwidth = BANDWIDTH_FACTOR * (4 / (numbers + 2) / len(rows)) ** (1 / (numbers + 4))
        # States must match, unless no row has that combination.
        scale = np.where(is_state, 1e3, 1 / bandwidth)[parents]
        old, wanted = rows[:, parents] * scale, new[:, parents] * scale
        log_kernel = wanted @ old.T - np.sum(old**2, axis=1) / 2
        donors = (log_kernel + random.gumbel(size=log_kernel.shape)).argmax(axis=1)
        new[:, layout.block(node)] = rows[donors, layout.block(node)]
    return new
