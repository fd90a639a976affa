"""What a network would predict for the same rows, had some variables been set otherwise."""

import math
from collections.abc import Iterator, Mapping, Sequence

import networkx as nx
import numpy as np
import pyarrow as pa
from scipy.special import softmax

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import TooLarge, Unanswerable, invalid_option, quote
from causecast_models.graphs.graph import as_dag, reachable
from causecast_models.graphs.inference.coupling import joint
from causecast_models.networks.model import ROWS_PER_BLOCK, Network, in_blocks
from causecast_models.stats.influence import critical_value
from causecast_models.tables import Table
from causecast_models.tables.names import find

MAX_BRANCHES = 1_024


def what_if(
    model: Network, table: Table, do: Mapping[str, str], *, extrapolate: bool = False
) -> pa.Table:
    """Counterfactuals under additive noise: in causal order, each mediator m becomes

        m' = m + f_m(parents') - f_m(parents)

    so that each row keeps its residuals. A categorical mediator is summed over its states.
    """
    _check_graph(model)
    layout, column = model.layout, model.column
    nodes = [find(name, layout.names, "column", field="do") for name in do]
    if not nodes or model.target in nodes:
        raise invalid_option("do", f"must set a variable other than {quote(column.name)}")
    forced = layout.read(Table.of_text(dict(do), "do"), nodes)[0]
    arcs = model.permitted.copy()
    arcs[:, nodes] = False
    between = reachable(arcs, nodes) & reachable(arcs.T, [model.target])
    order = nx.topological_sort(as_dag(arcs))
    mediators = [n for n in order if between[n] and n not in (*nodes, model.target)]
    acting = [node for node in nodes if between[node]]
    parents = model.permitted[:, [*acting, *mediators, model.target]].any(axis=1)
    read = sorted({*mediators, *np.flatnonzero(parents).tolist()})
    rows, is_set = layout.read(table, read, allow_unseen=True), np.isin(layout.variable_of, nodes)
    count = math.prod(len(layout.columns[node].states) or 1 for node in mediators)
    if count > MAX_BRANCHES:
        message = f"The categories on the way to {quote(column.name)} combine in {count:,} ways."
        raise TooLarge("QUERY_TOO_LARGE", f"{message} The limit is {MAX_BRANCHES:,}.", field="do")

    def counterfactuals(network: Network, facts: Floats) -> Iterator[tuple[Floats, Floats]]:
        return _counterfactuals(network, mediators, facts, np.where(is_set, forced, facts))

    def is_inside(world: Floats) -> Bools:
        plausible = [_is_plausible(model, node, world) for node in acting]
        return np.asarray(np.all([layout.covers(world, read), *plausible], axis=0))

    def change(network: Network, facts: Floats) -> Floats:
        before, cases = network.expect(facts), counterfactuals(network, facts)
        return np.asarray(sum(p * (network.expect(w) - before) for p, w in cases))

    parts = []
    for facts in in_blocks(rows, ROWS_PER_BLOCK // min(count, 64)):
        effect = change(model, facts)
        deviations = [change(refit, facts) - effect for refit in model.refitted]
        se = model.what_if.se_inflation * np.sqrt(np.mean(np.square(deviations), axis=0))
        bias = critical_value(0.95) * model.what_if.relative_bias * effect
        margin = np.hypot(critical_value(0.95, len(deviations)) * se, bias)
        inside = sum(p[:, 0] * is_inside(w) for p, w in counterfactuals(model, facts)) > 0.5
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
    return layout.withhold_unseen(pa.table(answer | {"supported": supported}), rows, read)


def _check_graph(model: Network) -> None:
    if model.guidance != "full":
        had = {"none": "no graph", "prior": "only a prior"}.get(model.guidance)
        raise Unanswerable(
            "NEEDS_FULL_GRAPH",
            f"This network has {had or f'a {model.guidance} graph'}, so its inputs may not be "
            "causes. A what-if needs your own DAG, with every edge directed and no hidden cause.",
        )


def _is_plausible(model: Network, node: int, world: Floats) -> Bools:
    """Positivity: whether the value that is set is plausible for rows with these parents."""
    outputs, block = model.outputs(world, node), model.layout.block(node)
    if model.layout.columns[node].states:
        probability = np.sum(softmax(outputs, axis=1) * world[:, block], axis=1)
        return np.asarray(probability > model.what_if.positivity / outputs.shape[1])
    (low,), (high,) = model.residual_quantiles[:, block]
    residuals = (world[:, block] - outputs)[:, 0]
    return np.asarray((low <= residuals) & (residuals <= high))


def _counterfactuals(
    model: Network, mediators: Sequence[int], facts: Floats, world: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """For each combination of the mediators' states: its probability [row, 1], and the rows."""
    if not mediators:
        yield np.ones((len(world), 1)), world
        return
    block, world = model.layout.block(node := mediators[0]), world.copy()
    seen, before, after = facts[:, block], model.outputs(facts, node), model.outputs(world, node)
    branches = [(np.ones(len(world)), seen + (after - before))]
    if model.layout.columns[node].states:
        # A row does not reveal a category's noise, so as few rows as possible change state.
        before, after = softmax(before, axis=1), softmax(after, axis=1)
        chances = np.einsum("rs,rst->rt", seen / (before + 1e-300), joint(before, after, False))
        branches = list(zip(chances.T, np.eye(seen.shape[1]), strict=True))
    for chance, value in branches:
        world[:, block] = value
        for later, result in _counterfactuals(model, mediators[1:], facts, world):
            yield chance[:, None] * later, result
