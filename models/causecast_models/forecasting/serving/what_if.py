"""One treatment for one period, at one place at a time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causecast_models.arrays import Ints
from causecast_models.errors import TooLarge
from causecast_models.forecasting.effects.averages import SUPPORT
from causecast_models.forecasting.effects.draws import interval
from causecast_models.forecasting.serving.alone import each_alone
from causecast_models.forecasting.serving.amounts import Setting
from causecast_models.forecasting.serving.contrasts import (
    COUNT_SPILLOVER,
    FIGURES,
    SPILLOVER,
    contrast,
)
from causecast_models.forecasting.serving.engine import MAX_EVALUATED, Engine
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.spliced import engine_for
from causecast_models.forecasting.serving.treatments import (
    find_treatment,
    treatment_periods,
)

ROWS_PER_BATCH = 1_000  # Each has all of its draws in memory.


def what_if(
    live: LiveForecaster,
    treatment: str,
    locations: Sequence[str] = (),
    start: str = "",
    end: str = "",
    *,
    extrapolate: bool = False,
    value: float | None = None,
    change: float | None = None,
    percent: float | None = None,
) -> pd.DataFrame:
    """One row for each treatment period, lead and place. What the data cannot say is NaN."""
    index, places, task = find_treatment(live, treatment), live.places(locations), live.task
    periods, setting = treatment_periods(live, start, end), Setting(value, change, percent)
    leads = np.arange(task.treatments[index].first_lead, task.horizon + 1)
    size, support = len(leads) * len(task.places), live.model.effects[index].support
    if live.model.spliced and support and support.stays_on and size * len(periods) > MAX_EVALUATED:
        message = f"A treatment that stays on is simulated, for up to {MAX_EVALUATED:,} rows."
        raise TooLarge("ANSWER_TOO_LARGE", f"{message} Ask for fewer dates.", field="start")

    step, batches = max(ROWS_PER_BATCH // size, 1), []
    for first in range(0, len(periods), step):
        engine = engine_for(live, [index], periods[first : first + step], 1, task.horizon)
        batches.append(_figures(engine, places, setting, extrapolate))
    at, lead = np.repeat(periods, len(leads)), np.tile(leads, len(periods))
    return pd.DataFrame(
        {
            "treatment_date": live.keys(at, lead, places)["date"],
            **live.keys(at + lead, lead, places),
            **{name: np.concatenate([one[name] for one in batches]).ravel() for name in batches[0]},
            "in_sample": np.repeat(at < task.train_periods, len(places)),
        }
    )


def _figures(
    engine: Engine, places: Ints, setting: Setting, extrapolate: bool
) -> dict[str, np.ndarray]:
    """Each [origin, lead, place]."""
    (index,), shape = engine.treatments, (len(engine.origins), len(engine.steps), len(places))
    treatment, usual = engine.live.task.treatments[index], engine.usual(index)
    doses = np.stack([usual * treatment.is_amount, setting.doses(treatment, usual)])
    supported = engine.supported(index, 1)[:, None] & engine.is_within_reach(index, doses[1])
    names = *FIGURES, *SPILLOVER, *COUNT_SPILLOVER
    figures: dict[str, np.ndarray] = dict.fromkeys(names, np.full(shape, np.nan))
    if engine.is_estimable(index):
        own, elsewhere = each_alone(engine, index, doses, places)
        figures |= contrast(own)
        if len(engine.live.task.graph.pairs):
            limits = *interval(elsewhere[:, 0]), *interval(elsewhere[:, 1])
            figures |= dict(zip((*SPILLOVER, *COUNT_SPILLOVER), limits, strict=True))
    given: dict[str, np.ndarray] = {"propensity": usual, "supported": supported}
    if treatment.is_amount:
        amounts = treatment.value(doses) if engine.is_estimable(index) else doses * np.nan
        given |= {"propensity": usual * np.nan, "usual": amounts[0], "value": amounts[1]}
    given = {name: np.broadcast_to(one[..., places], shape) for name, one in given.items()}
    known = dict.fromkeys(figures, given["supported"] | extrapolate)
    # The arm that nearly always happens is simply the forecast, as an amount's usual one is.
    known["p0"] = known["count0"] = known["p0"] | ~(given["propensity"] >= SUPPORT[0])
    known["p1"] = known["count1"] = known["p1"] | (given["propensity"] > SUPPORT[1])
    return {name: np.where(known[name], one, np.nan) for name, one in figures.items()} | given
