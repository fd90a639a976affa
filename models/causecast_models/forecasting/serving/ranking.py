"""Choosing where to apply a treatment.

Interventions that crowd one neighbourhood yield less together than the sum of their parts, so each
place is judged by what it adds to those already chosen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import invalid_option, quote
from causecast_models.forecasting.effects.draws import DRAWS
from causecast_models.forecasting.effects.dynamics.simulate import FREE
from causecast_models.forecasting.serving.contrasts import contrast
from causecast_models.forecasting.serving.engine import Engine
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.treatments import find_treatment, treatment_periods
from causecast_models.notes import Note
from causecast_models.tables.names import find

GOALS = ("reduce", "increase")
OWN = ("effect", "ci_low", "ci_high", "count_change", "count_low", "count_high")
# Judgements that trade speed against the order of near ties.
SEARCH_PATHS = 8
SHORTLIST = 6


def rank(
    live: LiveForecaster,
    treatment: str,
    k: int = 5,
    at: str = "",
    lead: int | None = None,
    goal: str = "reduce",
    locations: Sequence[str] = (),
    periods: int = 1,
    leads: int | None = None,
) -> pd.DataFrame:
    """Greedily, the `k` supported places whose treatment moves the outcome furthest, everywhere.

    That is its count or, with a threshold above 1, its probability. It is judged at one `lead`, or
    summed over `leads`, which by default are as many as the `periods` of treatment.
    """
    if k < 1:
        raise invalid_option("k", "is 1 or more")
    if lead is not None and (leads is not None or lead < 1):
        raise invalid_option("lead", "is 1 or more, and is not given with leads")
    sign = (-1, 1)[find(goal, GOALS, "goal", field="goal")]
    index, origin = find_treatment(live, treatment), treatment_periods(live, at, at)[:1]
    last = lead or (periods if leads is None else leads)
    engine = Engine(live, [index], origin, live.expected(origin), periods, last)
    judge = _Judge(engine, slice(last - 1 if lead else 0, None))

    places = np.sort(live.places(locations))
    places = places[engine.supported(index, periods)[0, places]]
    while k > 1 and not engine.supported(index, periods, k := min(k, len(places))).any():
        k -= 1
    picks = judge.choose(places, k, sign)
    rows = {"treatment_date": live.labels(origin)[0], "date": live.labels(origin + last)[0]}
    return pd.DataFrame(
        {
            "rank": np.arange(1, len(picks) + 1),
            **rows,
            "location": np.array(live.task.places, object)[picks],
            **judge.figures(picks),
        }
    )


def ranking_notes(live: LiveForecaster, treatment: str, lead: int) -> list[Note]:
    """A ranking always has a first place, even when all that it ranks is noise."""
    summaries = live.model.effects[find_treatment(live, treatment)].summaries
    if summaries[min(lead, len(summaries)) - 1].is_clear:
        return []
    message = (
        f"The data shows no clear average effect of {quote(treatment)}, so this order may be noise."
    )
    return [Note("NO_CLEAR_EFFECT", message)]


@dataclass(frozen=True)
class _Judge:
    engine: Engine
    leads: slice

    @property
    def scale(self) -> int:
        """0 for the chance, and 1 for the count."""
        return int(self.engine.live.task.threshold == 1)

    def choose(self, places: Ints, k: int, sign: int) -> Ints:
        """Minoux's lazy greedy search: a gain is worked out anew only while it looks the best."""
        picks: list[int] = []
        if not places.size:
            return places
        quick = replace(self.engine, paths=SEARCH_PATHS)
        own, elsewhere = quick.each_alone(places)
        changes = np.diff(own[0, self.scale], axis=0)[0] + elsewhere[0, self.scale]
        gains, reached = sign * changes[0, self.leads].sum(axis=0), 0.0
        while len(picks) < k:
            fresh = np.isneginf(gains)
            while not fresh[best := int(gains.argmax())]:
                stale = np.flatnonzero(~fresh)[np.argsort(-gains[~fresh], kind="stable")][
                    :SHORTLIST
                ]
                plans = [[*picks, place] for place in places[stale].tolist()]
                gains[stale], fresh[stale] = sign * self._totals(quick, plans) - reached, True
            if gains[best] <= 0:
                break
            picks.append(int(places[best]))
            reached, gains[best] = reached + gains[best], -np.inf
        return np.array(picks, np.int64)

    def figures(self, picks: Ints) -> dict[str, Floats]:
        if not picks.size:
            return dict.fromkeys((*OWN, "spillover", "change", "total_change"), np.zeros(0))
        own, elsewhere = (one[..., 0, self.leads, :] for one in self.engine.each_alone(picks))
        alone = contrast(own.sum(axis=-2), rows=own.shape[-2])
        exact = replace(self.engine, paths=DRAWS)
        totals = np.concatenate([self._totals(exact, [picks[: n + 1]]) for n in range(len(picks))])
        has_graph = len(self.engine.live.task.graph.pairs)
        return {
            **{name: alone[name] for name in OWN},
            "spillover": elsewhere[0, 0].sum(axis=0) * (1 if has_graph else np.nan),
            "change": np.diff(totals, prepend=0),
            "total_change": totals,
        }

    def _totals(self, engine: Engine, plans: Sequence[Sequence[int] | Ints]) -> Floats:
        """What treating each plan's places changes, in all."""
        task, (treatment,) = engine.live.task, engine.treatments
        shape = len(plans), 2, engine.periods, len(task.treatments), len(task.places)
        arms = np.full(shape, FREE, np.int8)
        for pair, places in zip(arms, plans, strict=True):
            pair[0, :, treatment, places], pair[1, :, treatment, places] = 0, 1
        outcomes = engine.evaluate(arms.reshape(-1, *shape[2:]))[0, self.scale, :, self.leads]
        return np.asarray(np.diff(outcomes.sum(axis=(1, 2), dtype=np.float64).reshape(-1, 2))[:, 0])
