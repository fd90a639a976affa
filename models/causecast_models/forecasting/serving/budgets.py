"""The best plan within a budget: a multiple-choice knapsack, with one bundle for each place."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import TooLarge, invalid_option
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.treatments import find_treatment
from causecast_models.tables.names import locate

MAX_BUNDLES = 100_000
"""Places times the ways to combine the treatments at one. A judgement that bounds the time."""
GAP, MAX_NODES = 1e-3, 2_000
"""The share of the best gain that the solver may leave, and how far it searches. Judgements."""


class Cost(NamedTuple):
    """Of a treatment at a place, for the whole plan. With no name, it is of every one."""

    cost: float
    treatment: str = ""
    location: str = ""
    per_unit: bool = False
    """Whether it is for each unit by which an amount is moved from its usual one."""


class Choices(NamedTuple):
    """What one treatment can do at each place. Axes are [choice, place]."""

    usual: Floats
    """[place]: its own outcome, with nothing done."""
    ratios: Floats
    """By which a choice multiplies that, or NaN if it is unsupported."""
    spillovers: Floats
    costs: Floats
    most: int
    """The places that may have it at once."""

    @property
    def changes(self) -> Floats:
        return self.usual * (self.ratios - 1) + self.spillovers


def cost_table(live: LiveForecaster, costs: Sequence[Cost]) -> Floats:
    """[cost or per unit, treatment, place]. The most specific row applies, and by default 1."""
    table = np.zeros((2, len(live.task.treatments), len(live.task.places)))
    table[0] = 1
    costs = sorted(costs, key=lambda one: (bool(one.location), bool(one.treatment)))
    named = [one.location for one in costs if one.location]
    found = locate(named, live.task.places, "location", field="costs")
    places = dict(zip(named, found, strict=True))
    for one in costs:
        if not 0 <= one.cost < np.inf:
            raise invalid_option("costs", f"are 0 or more, not {one.cost:g}")
        treatments = find_treatment(live, one.treatment, "costs") if one.treatment else slice(None)
        at = treatments, places.get(one.location, slice(None))
        table[0][at], table[1][at] = one.cost, one.per_unit
    return table


def best_bundles(choices: Sequence[Choices], sign: int, budget: float, most: int | None) -> Ints:
    """[treatment, place]: each one's choice, or -1 for none, with at `most` so many in all.

    Treatments at one place multiply its outcome, so they are chosen together. What places do to
    each other's gains is left out, as it is far smaller.
    """
    sizes, usual = [len(one.costs) + 1 for one in choices], choices[0].usual
    if prod(sizes) * len(usual) > MAX_BUNDLES:
        message = f"That is over {MAX_BUNDLES:,} choices. Give fewer treatments, values or places."
        raise TooLarge("ANSWER_TOO_LARGE", message, field="treatments")
    bundles = np.array(list(product(*map(range, sizes))))

    def parts(field: str, none: float) -> Floats:
        """[treatment, bundle, place]"""
        padded = (np.insert(getattr(one, field), 0, none, axis=0) for one in choices)
        return np.array([one[at] for one, at in zip(padded, bundles.T, strict=True)])

    gains = usual * (parts("ratios", 1).prod(axis=0) - 1) + parts("spillovers", 0).sum(axis=0)
    gains, costs = np.nan_to_num(sign * gains), parts("costs", 0).sum(axis=0)
    bundle, place = np.nonzero((gains > 0) & (costs <= budget * (1 + 1e-9)))
    chosen = np.full((len(choices), len(usual)), -1)
    if not len(place):
        return chosen
    used = (bundles[bundle] > 0).T
    one_each = csr_array((np.ones(len(place)), (place, np.arange(len(place)))))
    limits = [
        LinearConstraint(one_each, ub=1),
        LinearConstraint(costs[bundle, place] / (budget or 1), ub=1),
        LinearConstraint(used, ub=[one.most for one in choices]),
        LinearConstraint(used.sum(axis=0), ub=most or np.inf),
    ]
    solved = milp(
        -gains[bundle, place] / gains[bundle, place].max(),
        integrality=np.ones_like(place),
        bounds=Bounds(0, 1),
        constraints=limits,
        # scipy 1.17's HiGHS prints a stray line now and then, and more often with presolve.
        options={"mip_rel_gap": GAP, "node_limit": MAX_NODES, "presolve": False},
    )
    taken = np.asarray(solved.x) > 0.5
    chosen[:, place[taken]] = bundles[bundle[taken]].T - 1
    return chosen
