"""Several interventions at once, and choosing where to make them.

Interventions add on the logit scale, so those that crowd one neighbourhood yield less together
than the sum of their parts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from causecast_models.arrays import Z_95, Bools, Floats, Ints
from causecast_models.errors import InvalidInput, quote
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.response import Response, Shifts
from causecast_models.forecasting.serving.what_if import find_treatment, treatment_periods, what_if
from causecast_models.notes import Note
from causecast_models.tables.names import find, locate

GOALS = ("reduce", "increase")


class Intervention(NamedTuple):
    treatment: str
    location: str


def scenario(
    live: LiveForecaster,
    interventions: Sequence[Intervention],
    at: str = "",
    *,
    extrapolate: bool = False,
) -> pd.DataFrame:
    """Every place's outcome at each lead, with all the interventions withheld and all applied."""
    if not interventions:
        raise InvalidInput(
            "INVALID_OPTION", "Name at least one treatment and place.", field="interventions"
        )
    places, period = np.arange(len(live.task.places)), _period(live, at)
    where = locate(
        [one.location for one in interventions], live.task.places, "location", field="interventions"
    )
    chosen: dict[int, Bools] = {}
    for one, place in zip(interventions, where, strict=True):
        chosen.setdefault(find_treatment(live, one.treatment), places < 0)[place] = True

    leads = np.arange(1, live.task.horizon + 1)
    by_lead = pd.concat(
        [_joint(live, chosen, period, lead, extrapolate) for lead in leads.tolist()]
    )
    keys = live.keys(period + leads, leads, places)
    return pd.DataFrame(
        {
            "treatment_date": live.labels(period)[0],
            **keys,
            **{name: by_lead[name].to_numpy() for name in by_lead.columns},
            "in_sample": period[0] < live.task.train_periods,
        }
    )


def rank(
    live: LiveForecaster,
    treatment: str,
    k: int = 5,
    at: str = "",
    lead: int = 1,
    goal: str = "reduce",
    locations: Sequence[str] = (),
) -> pd.DataFrame:
    """Greedily, the `k` supported places whose treatment moves the summed probability furthest."""
    if k < 1 or not 1 <= lead <= live.task.horizon:
        raise InvalidInput(
            "INVALID_OPTION",
            f"k is 1 or more, and lead from 1 to the horizon, {live.task.horizon}.",
            field="k" if k < 1 else "lead",
        )
    sign = (-1, 1)[find(goal, GOALS, "goal", field="goal")]
    index, period, graph = find_treatment(live, treatment), _period(live, at), live.task.graph
    date = live.labels(period)[0]
    alone = what_if(live, treatment, start=date, end=date).query("lead == @lead")
    is_open = alone.supported.to_numpy() & np.isin(np.arange(len(alone)), live.places(locations))

    picks: list[int] = []
    changes: list[float] = []
    if is_open.any():
        response = Response.of(live, index, period, lead)
        chosen = np.zeros_like(is_open)
        while len(picks) < k and is_open.any():
            gains = np.where(is_open, sign * _next_change(graph, response, chosen), -np.inf)
            if gains[best := int(gains.argmax())] <= 0:
                break
            picks.append(best)
            changes.append(sign * gains[best])
            chosen[best], is_open[best] = True, False
    columns = ["treatment_date", "date", "location", "effect", "ci_low", "ci_high", "spillover"]
    ranked = alone.iloc[picks][columns].reset_index(drop=True)
    ranked.insert(0, "rank", np.arange(1, len(picks) + 1))
    return ranked.assign(change=np.array(changes, float), total_change=np.cumsum(changes))


def ranking_notes(live: LiveForecaster, treatment: str, lead: int) -> list[Note]:
    """A ranking always has a first place, even when all that it ranks is noise."""
    summary = live.model.effects[find_treatment(live, treatment)].summaries[lead - 1]
    intervals = (summary.ci_low, summary.ci_high), (summary.att_ci_low, summary.att_ci_high)
    if any(low is not None and high is not None and low * high > 0 for low, high in intervals):
        return []
    message = (
        f"The data shows no clear average effect of {quote(treatment)}, so this order may be noise."
    )
    return [Note("NO_CLEAR_EFFECT", message)]


def _period(live: LiveForecaster, at: str) -> Ints:
    return treatment_periods(live, at, at)[:1]


def _joint(
    live: LiveForecaster, chosen: dict[int, Bools], period: Ints, lead: int, extrapolate: bool
) -> pd.DataFrame:
    graph = live.task.graph
    baseline = live.expected(period).outcomes[0, :, lead].astype(np.float64)
    logits, log_counts = np.tile(baseline[:, 0], (2, 1)), np.tile(baseline[:, 1], (2, 1))
    variance, allowance = np.zeros((2, len(baseline)))
    supported, estimable = np.ones((2, len(baseline)), bool)
    for treatment, places in chosen.items():
        if not live.model.effects[treatment].leads:
            estimable &= ~_reached(graph, places)
            continue
        response = Response.of(live, treatment, period, lead)
        logits += _arms(graph, response, response.logit, places)
        log_counts += _arms(graph, response, response.log_count, places)
        variance += (places * response.std_error[0]) ** 2
        variance += (_neighbour_sum(graph, places) * response.spillover_std_error[0]) ** 2
        allowance += places * response.allowance**2
        supported &= ~_reached(graph, places & ~response.supported[0])

    treated = np.any(list(chosen.values()), axis=0)
    if not len(graph.pairs):
        estimable &= treated
    p0, p1 = expit(logits)
    slope = (p0 * (1 - p0) + p1 * (1 - p1)) / 2
    margin = np.sqrt((Z_95 * slope) ** 2 * variance + allowance)
    estimates = pd.DataFrame(
        {
            "p0": p0,
            "p1": p1,
            "effect": p1 - p0,
            "ci_low": np.maximum(p1 - p0 - margin, -1),
            "ci_high": np.minimum(p1 - p0 + margin, 1),
            "count_change": np.exp(log_counts[1]) - np.exp(log_counts[0]),
        }
    )
    estimates[~(estimable & (supported | extrapolate))] = np.nan
    return estimates.assign(treated=treated, supported=supported & estimable)


def _neighbour_sum(graph: PlaceGraph, values: Floats | Bools) -> Floats:
    """The sum over each place's neighbours."""
    senders, receivers = graph.links
    return np.bincount(receivers, values[senders], len(values)).astype(float)


def _reached(graph: PlaceGraph, places: Bools) -> Bools:
    return places | (_neighbour_sum(graph, places) > 0)


def _arms(graph: PlaceGraph, response: Response, shifts: Shifts, chosen: Bools) -> Floats:
    """[2, place]: what withholding, and what applying, at the chosen places adds everywhere."""
    spillover = shifts.spillover[0]
    off = chosen * shifts.withheld[0] - spillover * _neighbour_sum(
        graph, chosen * response.propensity[0]
    )
    return np.stack(
        [off, off + chosen * shifts.effect[0] + spillover * _neighbour_sum(graph, chosen)]
    )


def _next_change(graph: PlaceGraph, response: Response, chosen: Bools) -> Floats:
    """For each place, how the total over all places would move if it were chosen too."""
    shifts, (senders, receivers) = response.logit, graph.links
    off, on = shifts.baseline + _arms(graph, response, shifts, chosen)
    now = expit(on) - expit(off)
    own = expit(on + shifts.withheld[0] + shifts.effect[0]) - expit(off + shifts.withheld[0]) - now
    spillover = shifts.spillover[0, receivers]
    withheld = -response.propensity[0, senders] * spillover
    nearby = expit(on[receivers] + withheld + spillover) - expit(off[receivers] + withheld)
    return np.asarray(own + np.bincount(senders, nearby - now[receivers], len(chosen)))
