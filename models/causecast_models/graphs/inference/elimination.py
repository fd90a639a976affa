"""Exact inference on tables of probabilities, by variable elimination."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.errors import TooLarge, Unanswerable
from causecast_models.graphs.mechanisms.mechanism import Mechanism, ProbabilityTable
from causecast_models.progress import Progress, checkpoint

MAX_CELLS, MAX_WORK = 2**24, 2**28  # Bound the cells of one factor, and of all together.
DRAWS, MIN_DRAWS = 400, 40  # Judgements. With 40, one draw lies in each 2.5% tail.

Cut = tuple[int | None, ...]
"""The state of each parent that is fixed."""


class Factor(NamedTuple):
    scope: tuple[str, ...]
    values: Floats
    """[draw, variable, ...]. A known table has a single draw."""

    def given(self, fixed: Mapping[str, int]) -> "Factor":
        """With these variables at their states. Any axes beyond the scope stay."""
        index = (slice(None), *(fixed.get(name, slice(None)) for name in self.scope))
        return Factor(tuple(name for name in self.scope if name not in fixed), self.values[index])

    def over(self, scope: Sequence[str]) -> Floats:
        """The values, to be broadcast over a wider scope."""
        own = [1 + self.scope.index(name) for name in scope if name in self.scope]
        spare = [1 + axis for axis, name in enumerate(scope) if name not in self.scope]
        return np.expand_dims(np.moveaxis(self.values, own, range(1, 1 + len(own))), spare)


class Plan(NamedTuple):
    order: list[str]
    largest: int
    work: int


def by_elimination(
    needed: Mapping[str, Mechanism],
    target: str,
    seen: Mapping[str, float],
    arms: Sequence[Mapping[str, float]],
    progress: Progress,
) -> tuple[Floats, Floats]:
    """The target's probabilities [arm, state] under each intervention, and [arm, draw, state]
    under draws of the tables, if they have any. All arms force the same variables."""
    fixed = [{name: int(state) for name, state in {**seen, **arm}.items()} for arm in arms]
    # Rows for other states of fixed parents are cut away before any is drawn. Arms that keep the
    # same rows share their draws.
    cuts = [{n: tuple(map(arm.get, one.parents)) for n, one in needed.items()} for arm in fixed]
    tables = {(n, cut): _cut(needed[n], cut) for arm in cuts for n, cut in arm.items()}
    scopes = {n: tuple(v for v in (*m.parents, n) if v not in fixed[0]) for n, m in needed.items()}
    sizes = {name: len(one.states) for name, one in needed.items()}
    plan = plan_elimination(list(scopes.values()), sizes, target)

    def solve(values: Mapping[tuple[str, Cut], Floats]) -> Floats:
        answers = []
        for states, arm in zip(fixed, cuts, strict=True):
            factors = [
                Factor(scopes[n], values[n, cut][..., states[n]] if n in states else values[n, cut])
                for n, cut in arm.items()
            ]
            answers.append(eliminate(factors, plan.order, progress))
        if not (totals := np.sum(answers, axis=2, keepdims=True)).all():
            raise impossible_evidence()
        return np.asarray(answers / totals)

    best = solve({key: table.probabilities[None] for key, table in tables.items()})[:, 0]
    work = plan.work + sum(table.probabilities.size for table in tables.values())
    count = min(DRAWS, MAX_WORK // work)
    if count < MIN_DRAWS or all(table.counts is None for table in tables.values()):
        return best, np.zeros((len(arms), 0, sizes[target]))
    random, draws = np.random.default_rng(0), []
    step = 2 * max(1, min(MIN_DRAWS, 2**22 // plan.largest) // 2)  # Even, for the two priors.
    for done in range(0, count, step):
        progress("Drawing parameters", done / count)
        draws.append(solve({key: table.draws(step, random) for key, table in tables.items()}))
    return best, np.concatenate(draws, axis=1)


def interval(draws: Floats) -> list[float | None]:
    """The 95% interval from [draw], or two Nones without any."""
    return np.quantile(draws, [0.025, 0.975]).tolist() if len(draws) else [None, None]


def impossible_evidence() -> Unanswerable:
    return Unanswerable("IMPOSSIBLE_EVIDENCE", "What is given cannot happen in this graph.")


def _cut(mechanism: Mechanism, states: Cut) -> ProbabilityTable:
    table, index = mechanism.table, tuple(slice(None) if s is None else s for s in states)
    assert table
    counts = None if table.counts is None else table.counts[index]
    return ProbabilityTable(table.probabilities[index], counts, table.prior_rows)


def plan_elimination(scopes: Sequence[Sequence[str]], sizes: Mapping[str, int], keep: str) -> Plan:
    """The min-weight heuristic: eliminate next the variable that makes the smallest factor."""
    around: dict[str, set[str]] = {}
    for scope in scopes:
        for name in scope:
            around.setdefault(name, set()).update(scope)
    cells = {n: math.prod(sizes[m] for m in near) for n, near in around.items() if n != keep}
    order, steps = [], [sizes[keep]]
    while cells:
        checkpoint()
        order.append(name := min(cells, key=lambda n: (cells[n], n)))
        steps.append(cells.pop(name))
        if steps[-1] > MAX_CELLS or sum(steps) > MAX_WORK:
            raise TooLarge(
                "QUERY_TOO_LARGE",
                f"An exact answer needs a table of over {MAX_CELLS:,} cells, or {MAX_WORK:,} in "
                "all. Condition on fewer variables, or draw a sample and count in it.",
            )
        for other in (near := around.pop(name) - {name}):
            around[other] = (around[other] | near) - {name}
            if other != keep:
                cells[other] = math.prod(sizes[m] for m in around[other])
    return Plan(order, max(steps), sum(steps))


def eliminate(factors: Sequence[Factor], order: Sequence[str], progress: Progress) -> Floats:
    """[draw, state] of the variable that is left, up to a constant for each draw."""
    for name in order:
        progress("Eliminating variables", 0)
        product = _multiply([factor for factor in factors if name in factor.scope])
        scope = tuple(other for other in product.scope if other != name)
        summed = Factor(scope, product.values.sum(axis=1 + product.scope.index(name)))
        factors = [*(factor for factor in factors if name not in factor.scope), summed]
    return _multiply(factors).values


def _multiply(factors: Sequence[Factor]) -> Factor:
    scope = tuple(sorted({name for factor in factors for name in factor.scope}))
    product = np.ones((1,) * (1 + len(scope)))
    for factor in factors:
        checkpoint()
        product = product * factor.over(scope)
        # Rescaled, as the chance of much evidence would underflow.
        product /= product.max(axis=tuple(range(1, product.ndim)), keepdims=True) + 1e-300
    return Factor(scope, product)
