"""What a network would predict for the same rows, had some variables been set otherwise."""

from collections.abc import Iterator, Mapping

import networkx as nx
import numpy as np
import pyarrow as pa
from scipy.special import log_softmax, stdtrit

from causecast_models.arrays import Z_95, Bools, Floats
from causecast_models.errors import Unanswerable, invalid_option, quote
from causecast_models.graphs.graph import as_dag, reachable
from causecast_models.networks.model import ROWS_PER_BLOCK, Network, in_blocks
from causecast_models.progress import Progress, silent
from causecast_models.tables import Table
from causecast_models.tables.names import find

LEAST_CHANCE = 0.02
DRAWS = 64
"""A category's noise is not known from its row, so it is drawn, in keeping with the row."""
WIDENING, SMOOTHING = 1.3, 0.05
"""For the error that all refits share: a factor on their spread, and a share of the effect, as
every network rounds a curve off. Without them, 95% intervals cover under 90%."""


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

    def worlds(network: Network, facts: Floats) -> Iterator[Floats]:
        random = np.random.default_rng(0)
        for _ in range(draws):
            world = np.where(is_set, forced, facts)
            for node in moved:
                world[:, layout.block(node)] = _follow(network, node, facts, world, random)
            yield world

    def is_inside(world: Floats) -> Bools:
        could = [_could_happen(model, node, world) for node in acting]
        return np.asarray(np.all([layout.covers(world, read), *could], axis=0))

    def change(network: Network, facts: Floats) -> Floats:
        before = network.expect(facts)
        return np.asarray(sum(network.expect(w) - before for w in worlds(network, facts)) / draws)

    parts = []
    for facts in in_blocks(rows, progress, ROWS_PER_BLOCK // min(draws, 8)):
        effect = change(model, facts)
        misses = [change(refit, facts) - effect for refit in model.refitted]
        spread = WIDENING * np.sqrt(np.mean(np.square(misses), axis=0))
        margin = np.hypot(stdtrit(len(misses), 0.975) * spread, Z_95 * SMOOTHING * effect)
        inside = sum(map(is_inside, worlds(model, facts))) > draws / 2
        parts.append((model.expect(facts), effect, margin, layout.covers(facts, read) & inside))
    before, effect, margin, supported = map(np.concatenate, zip(*parts, strict=True))
    ends = (-1, 1) if column.states else (-np.inf, np.inf)
    figures = {
        "prediction": before + effect,
        "effect": effect,
        "ci_low": np.clip(effect - margin, *ends),
        "ci_high": np.clip(effect + margin, *ends),
    }

    shown = {"": column.positive} if len(column.states) == 2 else {"": 0}
    if len(column.states) > 2:
        shown = {f"_{state}": index for index, state in enumerate(column.states)}
    answer, withheld = {}, ~(supported | extrapolate)
    for suffix, index in shown.items():
        answer[f"factual{suffix}"] = pa.array(before[:, index])
        for name, values in figures.items():
            answer[name + suffix] = pa.array(values[:, index], mask=withheld)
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
