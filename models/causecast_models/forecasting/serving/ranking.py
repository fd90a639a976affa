"""Choosing where to act: the best few places for one treatment, or the best plan within a budget.

Gains are posterior means, which are shrunk as far as the data leave them in doubt. So those of the
winners are not overstated by having been picked (Dawid 1994), and nor is their interval.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import invalid_option, quote
from causecast_models.forecasting.effects.draws import interval
from causecast_models.forecasting.serving.alone import each_alone
from causecast_models.forecasting.serving.amounts import Setting, amount_grid, check_values
from causecast_models.forecasting.serving.budgets import Choices, Cost, best_bundles, cost_table
from causecast_models.forecasting.serving.contrasts import contrast
from causecast_models.forecasting.serving.engine import Arms, Engine
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.scenarios import paired, plan_steps
from causecast_models.forecasting.serving.spliced import engine_for
from causecast_models.forecasting.serving.treatments import (
    find_treatment,
    is_timed,
    plan_notes,
    treatment_notes,
    treatment_periods,
)
from causecast_models.notes import Note
from causecast_models.tables.names import find

GOALS = ("reduce", "increase")
OWN = ["effect", "ci_low", "ci_high", "count_change", "count_low", "count_high"]
DEFAULT_PLACES = 5
SHORTLIST = 6  # A judgement that trades speed against the order of near ties.


@dataclass(frozen=True)
class Ranking:
    rows: pd.DataFrame
    gain: float
    """The whole plan's change in the outcome."""
    gain_low: float
    gain_high: float
    cost: float
    notes: list[Note]
    steps: pd.DataFrame
    versus: str


class _Pick(NamedTuple):
    treatment: int
    place: int
    dose: float = 1
    cost: float = 1


def rank(
    live: LiveForecaster,
    treatment: str | Sequence[str],
    k: int | None = None,
    at: str = "",
    lead: int | None = None,
    goal: str = "reduce",
    locations: Sequence[str] = (),
    periods: int = 1,
    leads: int | None = None,
    *,
    budget: float | None = None,
    costs: Sequence[Cost] = (),
    values: Mapping[str, Sequence[float]] | None = None,
) -> Ranking:
    """The supported interventions that together move the outcome furthest, everywhere.

    That is its count or, with a threshold above 1, its probability. It is judged at one `lead`, or
    summed up to `leads`, which by default are as many as the `periods` of treatment. With no
    budget, one treatment that is on or off is compared with withholding it. Any other plan is
    compared with business as usual.
    """
    names = [treatment] if isinstance(treatment, str) else list(treatment) or [""]
    treatments = sorted({find_treatment(live, name) for name in names})
    grids = {find_treatment(live, name, "values"): one for name, one in (values or {}).items()}
    first = min(live.task.treatments[one].first_lead for one in treatments)
    if k is not None and k < 1:
        raise invalid_option("k", "is 1 or more")
    if lead is not None and (leads is not None or lead < first):
        raise invalid_option("lead", f"is {first} or more, and is not given with leads")
    if budget is not None and not 0 <= budget < np.inf:
        raise invalid_option("budget", f"is 0 or more, not {budget:g}")
    if costs and budget is None:
        raise invalid_option("budget", "is needed with costs")
    if any(one not in treatments or not live.task.treatments[one].is_amount for one in grids):
        raise invalid_option("values", "are only for the amounts that are being ranked")
    sign = (-1, 1)[find(goal, GOALS, "goal", field="goal")]
    last = next(one for one in (lead, leads, periods) if one is not None)
    engine = engine_for(live, treatments, treatment_periods(live, at, at)[:1], periods, last)

    is_plain = budget is None and not (
        treatments[1:] or live.task.treatments[treatments[0]].is_amount
    )
    judged = slice(0 if lead is None else -1, None)
    judge = _Judge(engine, judged, sign, "withheld" if is_plain else "usual")
    places, picks, has_gain = np.sort(live.places(locations)), [], is_timed(live, treatments)
    if has_gain and is_plain:
        picks = judge.greedy(places, k or DEFAULT_PLACES)
    elif has_gain:
        budget = (k or DEFAULT_PLACES) if budget is None else budget
        picks = judge.within(places, cost_table(live, costs), grids, budget, k)

    notes = treatment_notes(live, names)
    for one in treatments:
        notes += plan_notes(live, one, periods, sum(pick.treatment == one for pick in picks))
        notes += _noise_notes(live, one, lead)
    gains = judge.totals(engine, [picks])[:, 0] if picks else np.full(2, 0 if has_gain else np.nan)
    estimate, low, high = map(float, interval(gains))
    cost, steps = float(sum(pick.cost for pick in picks)), plan_steps(engine, judge.plan(picks))
    notes = list(dict.fromkeys(notes))
    return Ranking(judge.rows(picks), estimate, low, high, cost, notes, steps, judge.versus)


def _noise_notes(live: LiveForecaster, treatment: int, lead: int | None) -> list[Note]:
    """A ranking always has a first place, even when all that it ranks is noise."""
    summaries = live.model.effects[treatment].summaries
    summary = min(summaries, key=lambda one: abs(one.lead - (lead or 0)))
    message = (
        f"The data shows no clear average effect of {quote(summary.treatment)}, so this order may "
        "be noise."
    )
    return [] if summary.is_clear else [Note("NO_CLEAR_EFFECT", message)]


@dataclass(frozen=True)
class _Judge:
    engine: Engine
    leads: slice
    sign: int
    versus: str

    @property
    def scale(self) -> int:
        """0 for the chance, and 1 for the count."""
        return int(self.engine.live.task.threshold == 1)

    @cached_property
    def rough(self) -> Engine:
        return replace(self.engine, draws=1, is_rough=True)

    def greedy(self, places: Ints, k: int) -> list[_Pick]:
        """Interventions that crowd one neighbourhood yield less than the sum of their parts, so
        each place is judged by what it adds to those before it. The search is Minoux's lazy one: a
        gain is worked out anew only while it looks the best."""
        engine, (treatment,), picks = self.engine, self.engine.treatments, list[_Pick]()
        places = places[engine.supported(treatment, engine.periods)[0, places]]
        if not (k := min(k, len(places))):
            return picks
        while k > 1 and not engine.supported(treatment, engine.periods, k).any():
            k -= 1
        own, elsewhere = self._alone(self.rough, treatment, 1, places)
        gains, reached = self.sign * (own[:, :, 1] - own[:, :, 0] + elsewhere)[0, self.scale], 0.0
        while len(picks) < k:
            fresh = np.isneginf(gains)
            while not fresh[best := int(gains.argmax())]:
                order = np.argsort(-gains, kind="stable")
                stale = order[~fresh[order]][:SHORTLIST]
                plans = [[*picks, _Pick(treatment, place)] for place in places[stale].tolist()]
                gains[stale] = self.sign * self.totals(self.rough, plans)[0] - reached
                fresh[stale] = True
            if gains[best] <= 0:
                break
            picks.append(_Pick(treatment, int(places[best])))
            reached, gains[best] = reached + gains[best], -np.inf
        return picks

    def within(
        self,
        places: Ints,
        costs: Floats,
        values: Mapping[int, Sequence[float]],
        budget: float,
        k: int | None,
    ) -> list[_Pick]:
        """The best plan's parts, in the order of their gains for their costs."""
        treatments = list(filter(self.engine.is_estimable, self.engine.treatments))
        grids = {one: self._doses(one, values.get(one, ())) for one in treatments}
        grids = {one: doses for one, doses in grids.items() if doses.size}
        if not grids:
            return []
        choices = [self._choices(one, doses, places, costs[:, one]) for one, doses in grids.items()]
        chosen, returns = best_bundles(choices, self.sign, budget, k), {}
        for (treatment, doses), options, row in zip(grids.items(), choices, chosen, strict=True):
            for at in np.flatnonzero(row >= 0):
                pick = _Pick(treatment, int(places[at]), doses[row[at]], options.costs[row[at], at])
                returns[pick] = self.sign * options.changes[row[at], at] / (pick.cost + 1e-12)
        return sorted(returns, key=lambda pick: -returns[pick])

    def rows(self, picks: Sequence[_Pick]) -> pd.DataFrame:
        engine, task = self.engine, self.engine.live.task
        rows = pd.DataFrame(picks, columns=_Pick._fields).astype({"treatment": int, "place": int})
        rows[[*OWN, "spillover", "total_change", "value"]] = np.nan
        for one, doses in self.plan(picks).items():
            at, treatment = rows.treatment == one, task.treatments[one]
            own, elsewhere = self._alone(engine, one, doses, rows.place[at].to_numpy())
            alone = contrast(own, rows=len(engine.steps[self.leads]))
            rows.loc[at, OWN] = np.transpose([alone[name] for name in OWN])
            rows.loc[at, "spillover"] = elsewhere[0, 0] if len(task.graph.pairs) else np.nan
            if treatment.is_amount:
                rows.loc[at, "value"] = treatment.value(rows.dose[at].to_numpy()).round(6)
        if picks:
            leading = [picks[: n + 1] for n in range(len(picks))]
            rows["total_change"] = self.totals(replace(engine, draws=1), leading)[0]
        first, last = engine.live.labels(engine.origins[0] + np.array([0, engine.leads]))
        return rows.assign(
            rank=np.arange(1, len(picks) + 1),
            treatment_date=first,
            date=last,
            location=np.array(task.places, object)[rows.place],
            treatment=np.array(task.treatment_names, object)[rows.treatment],
            change=np.diff(rows.total_change, prepend=0),
            total_cost=rows.cost.cumsum(),
        ).drop(columns=["place", "dose"])

    def plan(self, picks: Sequence[_Pick], others: Sequence[int] = ()) -> Arms:
        """The `others` are treatments to include, even if it leaves them free."""
        shape = 1, self.engine.periods, len(self.engine.live.task.places)
        used = sorted({*others, *(pick.treatment for pick in picks)})
        plan = {one: np.full(shape, np.nan) for one in used}
        for pick in picks:
            plan[pick.treatment][..., pick.place] = pick.dose
        return plan

    def totals(self, engine: Engine, plans: Sequence[Sequence[_Pick]]) -> Floats:
        """[draw, plan]: what each changes, in all. The last has every treatment that any has."""
        used, totals = [pick.treatment for pick in plans[-1]], []
        step = max(engine.arms_at_once // 2, 1)
        for batch in (plans[first : first + step] for first in range(0, len(plans), step)):
            pairs = [paired(engine, self.plan(one, used), self.versus) for one in batch]
            arms = {one: np.concatenate([pair[one] for pair in pairs]) for one in pairs[0]}
            outcomes = engine.evaluate(arms)[:, self.scale, :, 0, self.leads]
            sums = outcomes.sum(axis=(-2, -1), dtype=np.float64)
            totals.append(sums[:, 1::2] - sums[:, ::2])
        return np.concatenate(totals, axis=1)

    def _doses(self, treatment: int, values: Sequence[float]) -> Floats:
        """Those to choose among."""
        live = self.engine.live
        if not (amount := live.task.treatments[treatment]).is_amount:
            return np.ones(1)
        check_values(values)
        low, high = self.engine.reach(treatment)
        grid = list(values) or amount_grid(live, treatment, low.min(), high.max())
        return np.array([Setting(one).doses(amount, np.zeros(1), "values")[0] for one in grid])

    def _choices(self, treatment: int, doses: Floats, places: Ints, costs: Floats) -> Choices:
        engine, amount, rows = self.engine, self.engine.live.task.treatments[treatment], []
        has_cases, (prices, per_unit) = engine.supported(treatment, engine.periods)[0], costs
        for dose in doses:
            own, elsewhere = self._alone(self.rough, treatment, dose, places)
            usual, treated = own[0, self.scale]
            is_supported = has_cases & engine.is_within_reach(treatment, dose).all(axis=(0, 1))
            ratios = np.where(is_supported[places], treated / (usual + 1e-30), np.nan)
            moved = abs(amount.value(dose) - amount.value(engine.usual(treatment)))
            cost = prices * np.where(per_unit * amount.is_amount, moved.mean(axis=(0, 1)), 1)
            rows.append((ratios, elsewhere[0, self.scale], cost[places]))
        most, support = len(places), engine.live.model.effects[treatment].support
        if support and (engine.periods > 1 or support.stays_on):
            most = support.max_places
        ratios, spillovers, costs = np.moveaxis(np.array(rows), 1, 0)
        return Choices(usual, ratios, spillovers, costs, most)

    def _alone(
        self, engine: Engine, treatment: int, doses: Floats | float, places: Ints
    ) -> tuple[Floats, Floats]:
        """`each_alone`, summed over the leads that are judged."""
        plan = {treatment: doses + np.zeros_like(engine.usual(treatment))}
        found = each_alone(engine, treatment, paired(engine, plan, self.versus)[treatment], places)
        own, elsewhere = (one[..., 0, self.leads, :].sum(axis=-2, dtype=float) for one in found)
        return own, elsewhere
