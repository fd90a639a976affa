"""An amount's response curve: the outcome at each of its values, set for one period."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import invalid_option, quote
from causecast_models.forecasting.effects.draws import interval
from causecast_models.forecasting.serving.amounts import Setting, amount_grid, check_values
from causecast_models.forecasting.serving.contrasts import COUNT_SPILLOVER, COUNTS, contrast
from causecast_models.forecasting.serving.engine import Engine
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.spliced import engine_for
from causecast_models.forecasting.serving.treatments import (
    find_treatment,
    is_timed,
    treatment_notes,
    treatment_periods,
)
from causecast_models.notes import Note

COLUMNS = ["value", "supported", *COUNTS, *COUNT_SPILLOVER]
NUDGE = 5
"""The elasticity is the slope from this many percent below the usual amount to as many above."""


@dataclass(frozen=True)
class ResponseCurve:
    rows: pd.DataFrame
    notes: list[Note]
    usual: float = np.nan
    """The places' mean."""
    elasticity: float = np.nan
    """Of the outcome at those places, around their usual amounts."""
    elasticity_low: float = np.nan
    elasticity_high: float = np.nan


def response(
    live: LiveForecaster,
    treatment: str,
    locations: Sequence[str] = (),
    at: str = "",
    values: Sequence[float] = (),
    leads: int | None = None,
    *,
    extrapolate: bool = False,
) -> ResponseCurve:
    """The amount is set at all of these places at once. The outcome is summed up to `leads`, and by
    default is that of the first period that the amount acts on."""
    index, places, task = find_treatment(live, treatment), live.places(locations), live.task
    if not (amount := task.treatments[index]).is_amount:
        problem = f"is {quote(amount.event_type)}, which is on or off, and no amount. Use what_if"
        raise invalid_option("treatment", problem)
    check_values(values)
    origin, notes = treatment_periods(live, at, at)[:1], treatment_notes(live, [treatment])
    engine = engine_for(live, [index], origin, 1, amount.first_lead if leads is None else leads)
    if not (engine.is_estimable(index) and is_timed(live, [index])):
        return ResponseCurve(pd.DataFrame(columns=COLUMNS), notes)

    usual, is_chosen = engine.usual(index), np.isin(np.arange(len(task.places)), places)
    low, high = (one[..., places] for one in engine.reach(index))
    grid = np.array(list(values) or amount_grid(live, index, low.max(), high.min()), float)
    settings = [*(Setting(percent=by) for by in (0, -NUDGE, NUDGE)), *map(Setting, grid)]
    doses = np.stack([one.doses(amount, usual, "values") for one in settings])
    here, elsewhere = _sums(engine, doses, is_chosen)

    arms = np.stack(np.broadcast_arrays(here[..., :1], here[..., 3:]), axis=2)
    spillover = elsewhere[:, 1, 3:] - elsewhere[:, 1, :1]
    limits = interval(spillover * (1 if len(task.graph.pairs) else np.nan))
    rows = pd.DataFrame(contrast(arms) | dict(zip(COUNT_SPILLOVER, limits, strict=True)))
    has_cases = engine.supported(index, 1, len(places))[0, places].all()
    supported = has_cases & engine.is_within_reach(index, doses[3:])[:, 0, 0, places].all(axis=1)
    rows.loc[~(supported | extrapolate), rows.columns != "count0"] = np.nan

    slopes = np.log(here[:, 1, 2] / here[:, 1, 1]) / np.log((100 + NUDGE) / (100 - NUDGE))
    elasticity = interval(slopes * (1 if has_cases or extrapolate else np.nan))
    rows = rows.assign(value=grid, supported=supported)[COLUMNS]
    return ResponseCurve(
        rows, notes, float(amount.value(usual)[..., places].mean()), *map(float, elasticity)
    )


def _sums(engine: Engine, doses: Floats, is_chosen: Bools) -> tuple[Floats, Floats]:
    """[draw, chance or count, arm], over the leads: at the chosen places, and at the others."""
    (treatment,), step = engine.treatments, engine.arms_at_once
    arms = np.where(is_chosen, doses, np.nan)
    batches = (
        engine.evaluate({treatment: arms[at : at + step]}) for at in range(0, len(arms), step)
    )
    by_place = np.concatenate([one.sum(axis=(3, 4), dtype=np.float64) for one in batches], axis=2)
    return by_place @ is_chosen, by_place @ ~is_chosen
