"""What a network would predict for the same rows, had some variables been set otherwise."""

from collections.abc import Mapping

import networkx as nx
import numpy as np
import pyarrow as pa
from scipy.special import log_softmax

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import Unanswerable, invalid_option, quote
from causecast_models.graphs.graph import as_dag, reachable
from causecast_models.networks.model import Network, in_blocks
from causecast_models.progress import Progress, silent
from causecast_models.tables import Table
from causecast_models.tables.names import find

LEAST_CHANCE = 0.02
DRAWS = 64
"""A category's noise is not known from its row, so it is drawn, in keeping with the row."""


def what_if(
    model: Network,
    table: Table,
    do: Mapping[str, str],
    *,
    extrapolate: bool = False,
    progress: Progress = silent,
) -> pa.Table:
    """Each descendant moves by the change in its own sub-network, so its residual is kept."""
    _check_graph(model)
    layout, column = model.layout, model.column
    nodes = [find(name, layout.names, "column", field="do") for name in do]
    if not nodes or model.target in nodes:
        raise invalid_option("do", f"must set a variable other than {quote(column.name)}")
    forced = layout.read(Table.of_text(dict(do), "do"), nodes)[0]
    arcs = model.permitted.copy()
    arcs[:, nodes] = False
    between = reachable(arcs, nodes) & reachable(arcs.T, [model.target])
    moved = [
        n
        for n in nx.topological_sort(as_dag(arcs))
        if between[n] and n not in (*nodes, model.target)
    ]
    acting = [node for node in nodes if between[node]]
    parents = model.permitted[:, [*acting, *moved, model.target]].any(axis=1)
    read = sorted({*moved, *np.flatnonzero(parents).tolist()})
    rows, is_set = layout.read(table, read), np.isin(layout.owners, nodes)
    draws = DRAWS if any(layout.columns[node].states for node in moved) else 1

    parts = []
    for facts in in_blocks(rows, progress):
        after, inside = np.zeros_like(before := model.expect(facts)), np.zeros(len(facts))
        random = np.random.default_rng(0)
        for _ in range(draws):
            world = np.where(is_set, forced, facts)
            for node in moved:
                world[:, layout.block(node)] = _follow(model, node, facts, world, random)
            after += model.expect(world) / draws
            could = [_could_happen(model, node, world) for node in acting]
            inside += np.all([layout.covers(world, read), *could], axis=0) / draws
        parts.append((before, after, layout.covers(facts, read) & (inside > 0.5)))
    before, after, supported = map(np.concatenate, zip(*parts, strict=True))

    shown = {"": column.positive} if len(column.states) == 2 else {"": 0}
    if len(column.states) > 2:
        shown = {f"_{state}": index for index, state in enumerate(column.states)}
    answer, withheld = {}, ~(supported | extrapolate)
    for suffix, index in shown.items():
        answer[f"factual{suffix}"] = pa.array(before[:, index])
        answer[f"prediction{suffix}"] = pa.array(after[:, index], mask=withheld)
        answer[f"effect{suffix}"] = pa.array(after[:, index] - before[:, index], mask=withheld)
    return pa.table(answer | {"supported": supported})


def _check_graph(model: Network) -> None:
    if model.guidance != "full":
        had = {"none": "no graph", "partial": "a partial graph", "learned": "a learned graph"}
        raise Unanswerable(
            "NEEDS_FULL_GRAPH",
            f"This network has {had[model.guidance]}, so its inputs may not be causes. A what-if "
            "needs your own DAG, with every edge directed and no hidden cause.",
        )


def _could_happen(model: Network, node: int, world: Floats) -> Bools:
    """Whether rows with these parents ever have the value that is set. If not, the data cannot
    tell its effect from theirs."""
    outputs, block = model.outputs(world, node), model.layout.block(node)
    if model.layout.columns[node].states:
        chances = np.exp(log_softmax(outputs, axis=1))
        return np.asarray(
            np.sum(chances * world[:, block], axis=1) > LEAST_CHANCE * 2 / outputs.shape[1]
        )
    (low,), (high,) = model.residual_ranges[:, block]
    return np.asarray(
        np.abs(world[:, block] - outputs - (low + high) / 2)[:, 0] <= (high - low) / 2
    )


def _follow(
    model: Network, node: int, facts: Floats, world: Floats, random: np.random.Generator
) -> Floats:
    seen = facts[:, model.layout.block(node)]
    before, after = model.outputs(facts, node), model.outputs(world, node)
    if not model.layout.columns[node].states:
        return seen + (after - before)
    # Gumbel noise under which the row's own state won (Oberst and Sontag 2019). All rows share
    # their draws, so that no row's answer depends on the others.
    top, *others = random.gumbel(size=1 + seen.shape[1])
    levels = np.where(seen > 0, top, -np.logaddexp(-top, -(log_softmax(before, axis=1) + others)))
    return np.asarray(np.eye(seen.shape[1])[(levels + after - before).argmax(axis=1)])
