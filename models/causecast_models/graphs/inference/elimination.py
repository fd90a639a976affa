"""Exact inference on tables of probabilities, by variable elimination."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.errors import TooLarge, Unanswerable
from causecast_models.graphs.mechanisms.mechanism import Mechanism, ProbabilityTable
from causecast_models.progress import Progress

MOST_CELLS, MOST_WORK = 2**24, 2**28  # Bound the cells of one factor, and of all together.
DRAWS, FEWEST_DRAWS = 400, 40  # Judgements. With 40, one draw lies in each 2.5% tail.


class Factor(NamedTuple):
    scope: tuple[str, ...]
    values: Floats
    """[draw, variable, ...]. A known table has a single draw."""


class Plan(NamedTuple):
    order: list[str]
    largest: int
    work: int


def by_elimination(
    needed: Mapping[str, Mechanism],
    target: str,
    seen: Mapping[str, float],
    forced: Mapping[str, float],
    progress: Progress,
) -> tuple[Floats, Floats]:
    """The target's probabilities, and [draw, state] under draws of the tables, if they have any."""
    fixed = {name: int(state) for name, state in {**seen, **forced}.items()}
    tables = {}
    for name, one in needed.items():
        table = one.table
        assert table
        # Rows for other states of fixed parents are cut away before any is drawn.
        index = tuple(fixed.get(parent, slice(None)) for parent in one.parents)
        counts = None if table.counts is None else table.counts[index]
        tables[name] = ProbabilityTable(table.probabilities[index], counts, table.prior_rows)
    scopes = {n: tuple(v for v in (*one.parents, n) if v not in fixed) for n, one in needed.items()}
    sizes = {name: len(one.states) for name, one in needed.items()}
    plan = _plan(list(scopes.values()), sizes, target)

    def solve(values: Mapping[str, Floats]) -> Floats:
        factors = [
            Factor(scopes[name], value[..., fixed[name]] if name in fixed else value)
            for name, value in values.items()
        ]
        weights = _eliminate(factors, plan.order)
        if not (totals := weights.sum(axis=1, keepdims=True)).all():
            raise Unanswerable("IMPOSSIBLE_EVIDENCE", "What is given cannot happen in this graph.")
        return np.asarray(weights / totals)

    best = solve({name: table.probabilities[None] for name, table in tables.items()})[0]
    work = plan.work + sum(table.probabilities.size for table in tables.values())
    count = min(DRAWS, MOST_WORK // work)
    if count < FEWEST_DRAWS or all(table.counts is None for table in tables.values()):
        return best, np.zeros(0)
    random, draws = np.random.default_rng(0), []
    step = 2 * max(1, min(FEWEST_DRAWS, 2**22 // plan.largest) // 2)  # Even, for the two priors.
    for done in range(0, count, step):
        progress("Drawing parameters", done / count)
        draws.append(solve({name: table.draws(step, random) for name, table in tables.items()}))
    return best, np.concatenate(draws)


def _plan(scopes: Sequence[Sequence[str]], sizes: Mapping[str, int], keep: str) -> Plan:
    """The min-weight heuristic: eliminate next the variable that makes the smallest factor."""
    around: dict[str, set[str]] = {}
    for scope in scopes:
        for name in scope:
            around.setdefault(name, set()).update(scope)
    cells = {n: math.prod(sizes[m] for m in near) for n, near in around.items() if n != keep}
    order, steps = [], [sizes[keep]]
    while cells:
        order.append(name := min(cells, key=lambda n: (cells[n], n)))
        steps.append(cells.pop(name))
        if steps[-1] > MOST_CELLS or sum(steps) > MOST_WORK:
            raise TooLarge(
                "QUERY_TOO_LARGE",
                f"An exact answer needs a table of over {MOST_CELLS:,} cells, or {MOST_WORK:,} in "
                "all. Condition on fewer variables, or draw a sample and count in it.",
            )
        for other in (near := around.pop(name) - {name}):
            around[other] = (around[other] | near) - {name}
            if other != keep:
                cells[other] = math.prod(sizes[m] for m in around[other])
    return Plan(order, max(steps), sum(steps))


def _eliminate(factors: Sequence[Factor], order: Sequence[str]) -> Floats:
    """[draw, state] of the variable that is left, up to a constant for each draw."""
    for name in order:
        product = _multiply([factor for factor in factors if name in factor.scope])
        scope = tuple(other for other in product.scope if other != name)
        summed = Factor(scope, product.values.sum(axis=1 + product.scope.index(name)))
        factors = [*(factor for factor in factors if name not in factor.scope), summed]
    return _multiply(factors).values


def _multiply(factors: Sequence[Factor]) -> Factor:
    scope = tuple(sorted({name for factor in factors for name in factor.scope}))
    product = np.ones((1,) * (1 + len(scope)))
    for own, values in factors:
        axes = [0, *(1 + own.index(name) for name in scope if name in own)]
        spare = [1 + axis for axis, name in enumerate(scope) if name not in own]
        product = product * np.expand_dims(values.transpose(axes), spare)
        # Rescaled, as the chance of much evidence would underflow.
        product /= product.max(axis=tuple(range(1, product.ndim)), keepdims=True) + 1e-300
    return Factor(scope, product)
