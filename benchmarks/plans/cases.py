"""The questions that are put to a model of each world, and their true answers."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp

from benchmarks.panels import read_frames
from benchmarks.plans.world import SIGNS, World
from benchmarks.stage_one import fit_stage_one
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving import ranking
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.scenarios import Intervention, scenario
from causecast_models.forecasting.serving.what_if import what_if

PERIODS, LEADS, PLACES = 14, 21, 6
HELD_OUT = 20
"""Every question is about one of the last periods, which training does not see."""
SCALES = {
    "chance": ("effect", "ci_low", "ci_high"),
    "count": ("count_change", "count_low", "count_high"),
}
BUSY_RATE = 3
"""From this mean count on, the outcome nearly always occurs, and only counts are scored."""
BUDGET_PERIODS = 4
Row = dict[str, Any]


def fit(world: World) -> LiveForecaster:
    until = world.date(world.design.periods - HELD_OUT - 1)
    options = ForecasterOptions("outcome", world.treatments, train_until=until, timing=world.timing)
    columns = {"outcome": "outcome", "treatments": world.treatments, "other_types": SIGNS}
    return fit_stage_one(*read_frames(world.events, world.edges, **columns), options)


def _origin(world: World, random: np.random.Generator) -> int:
    return world.design.periods - int(random.integers(HELD_OUT))


def _scales(world: World) -> list[tuple[int, str, tuple[str, str, str]]]:
    scales = [(index, *one) for index, one in enumerate(SCALES.items())]
    return scales[world.design.rate >= BUSY_RATE :]


def _limits(figures: Any, names: tuple[str, str, str]) -> Row:
    return dict(zip(("estimate", "low", "high"), (figures[name] for name in names), strict=True))


def long_plans(world: World, live: LiveForecaster) -> Iterator[Row]:
    """Two plans for each lever: at random places for 14 periods, and followed for 21. A price is
    cut by a tenth, and there are two more guards than usual."""
    random = np.random.default_rng(world.seed)
    for lever, _ in product(world.levers.values(), range(2)):
        at, places = _origin(world, random), random.permutation(len(world.places))[:PLACES]
        amount = {"price": {"percent": -10}, "guards": {"change": 2}}.get(lever.name, {})
        steps = [Intervention(lever.name, world.places[place], **amount) for place in places]
        plan = scenario(live, steps, world.date(at), PERIODS, LEADS)
        arms = np.full((2, PERIODS, len(world.places)), np.nan)
        arms[0][:, places], arms[1][:, places] = 0, 1
        for step in plan.steps.itertuples() if amount else ():
            dates = np.array([world.date(at + period) for period in range(PERIODS)])
            span = (dates >= step.start) & (dates <= step.end)
            arms[:, span, world.places.index(step.location)] = [[step.usual], [step.value]]
        truths = np.diff(world.follow(at, {lever.name: arms}, LEADS, 400).sum(axis=(-1, -2)))
        impossible = plan.rows.eval("p0 > count0 * 1.000001 or p1 > count1 * 1.000001").sum()
        for index, scale, names in _scales(world):
            row = {"scale": scale, "inert": lever.is_inert, "truth": truths[index, 0]}
            row["impossible"] = impossible
            yield row | _limits(plan.total, names)


def one_period(world: World, live: LiveForecaster) -> Iterator[Row]:
    """Each lever that is on or off, at one place at a time, on five dates: the supported rows at
    the first lead that it can act on."""
    size = len(world.places)
    arms = np.where(np.eye(size), np.reshape([0, 1], (2, 1, 1)), np.nan)[:, :, None]
    levers = [lever for lever in world.levers.values() if lever.kind == "occurs"]
    for lever, at in product(levers, world.design.periods - np.arange(0, HELD_OUT, 4)):
        lead, date = int(lever.timing != "immediate"), world.date(at)
        rows = what_if(live, lever.name, start=date, end=date).query(f"lead == {lead}")
        outcomes = world.follow(at, {lever.name: arms}, lead, 40)[..., lead, :]
        untreated, treated = np.diagonal(outcomes, axis1=-2, axis2=-1).swapaxes(0, 1)
        for (index, scale, names), place in product(_scales(world), np.flatnonzero(rows.supported)):
            row = {"scale": scale, "inert": lever.is_inert, "level": untreated[index].mean()}
            truth = (treated - untreated)[index, place]
            yield row | {"truth": truth} | _limits(rows.iloc[place], names)


def elasticity(world: World, live: LiveForecaster) -> Iterator[Row]:
    (summary,) = (one for one in live.model.summaries if one.lead == 0)
    names = ("elasticity", "elasticity_low", "elasticity_high")
    yield {"truth": world.levers["price"].weights[0]} | _limits(vars(summary), names)


def budgets(world: World, live: LiveForecaster) -> Iterator[Row]:
    """Three budgets, each for a third of what treating every place would cost, or less. Guards are
    for one period, and cost so much each."""
    random, size = np.random.default_rng(world.seed), len(world.places)
    names, is_amount = list(world.levers), "guards" in world.levers
    sign = 1 if "flyer" in names else -1
    periods, leads = (1, 1) if is_amount else (BUDGET_PERIODS, BUDGET_PERIODS + 1)
    for share in (0.15, 0.25, 0.35):
        at, costs = _origin(world, random), random.integers(2, 7, (len(names), size)) / 2
        budget = share * costs.mean(axis=0).sum() * (3 if is_amount else 1)
        table = [
            ranking.Cost(costs[index, place], name, world.places[place], per_unit=is_amount)
            for (index, name), place in product(enumerate(names), range(size))
        ]
        best = ranking.rank(
            live,
            names,
            budget=budget,
            costs=table,
            values={"guards": range(13)} if is_amount else {},
            at=world.date(at),
            periods=periods,
            leads=leads,
            goal="increase" if sign > 0 else "reduce",
        )
        options, prices, base = _options(world, live, at, costs)
        chosen = base.copy()
        for row in best.rows.itertuples():
            cell = names.index(row.treatment), world.places.index(row.location)
            chosen[cell] = row.value if is_amount else 1
        plans = np.stack([base, chosen, *options])[:, :, None].repeat(periods, axis=2)
        plans = dict(zip(names, plans.swapaxes(0, 1), strict=True))
        totals = world.follow(at, plans, leads, 400)[1].sum(axis=-2)
        gains = sign * (totals[1:] - totals[0])
        yield {
            "truth": sign * gains[0].sum(),
            "best": sign * _knapsack(gains[1:], prices, budget),
            **_limits(vars(best), ("gain", "gain_low", "gain_high")),
        }


def _options(
    world: World, live: LiveForecaster, at: int, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What can be done at each place, [option, lever, place]; its cost, [option, place]; and
    business as usual, [lever, place]."""
    if "guards" not in world.levers:
        subsets = np.array(list(product([np.nan, 1], repeat=len(costs))))[..., None]
        options = np.broadcast_to(subsets, (len(subsets), *costs.shape))
        return options, np.nansum(options * costs, axis=1), options[0]
    rows = what_if(live, "guards", start=world.date(at), end=world.date(at), change=1)
    usual = rows.query("lead == 0").usual.to_numpy()[None]
    options = np.broadcast_to(np.arange(13.0)[:, None, None], (13, *costs.shape))
    return options, (abs(options - usual) * costs)[:, 0], usual


def _knapsack(gains: np.ndarray, prices: np.ndarray, budget: float) -> float:
    """The greatest sum of [option, place] gains, with at most one option for each place."""
    at_most_one = LinearConstraint(np.tile(np.eye(gains.shape[1]), len(gains)), ub=1)
    affordable = LinearConstraint(prices.ravel(), ub=budget)
    solved = milp(
        -gains.ravel(),
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=[at_most_one, affordable],
        options={"presolve": False},
    )
    return float(-solved.fun)


def totals_summary(rows: pd.DataFrame) -> pd.Series:
    """A refused plan counts as not covered. Errors and widths are shares of the truth."""
    inert = rows.get("inert", pd.Series(False, rows.index)).eq(True)
    active, inert = rows[~inert], rows[inert]
    errors = active.estimate / active.truth - 1
    figures = {
        "cases": len(active),
        "refused": active.estimate.isna().sum(),
        "mean_error": errors.abs().mean(),
        "bias": errors.mean(),
        "covered": active.truth.between(active.low, active.high).mean(),
        "half_width": ((active.high - active.low) / active.truth.abs() / 2).median(),
    }
    if len(inert):
        figures |= {"inert": len(inert), "significant": (inert.low * inert.high > 0).mean()}
    if "impossible" in rows and rows.impossible.notna().any():
        figures["impossible_rows"] = rows.impossible.sum()
    if "best" in rows and rows.best.notna().any():
        figures["share_of_best"] = (active.truth / active.best).mean()
    return pd.Series(figures)


def rows_summary(rows: pd.DataFrame) -> pd.Series:
    """Root mean squared errors are shares of the outcome's untreated mean."""
    squares, inert = ((rows.estimate - rows.truth) / rows.level) ** 2, rows.inert.astype(bool)
    covered = rows.truth.between(rows.low, rows.high)
    return pd.Series(
        {
            "rows": len(rows),
            "error": squares[~inert].mean() ** 0.5,
            "covered": covered[~inert].mean(),
            "inert_error": squares[inert].mean() ** 0.5,
            "inert_significant": 1 - covered[inert].mean(),
        }
    )
