"""One treatment for one period, at one place at a time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causecast_models.arrays import Ints
from causecast_models.errors import TooLarge
from causecast_models.forecasting.effects.averages import SUPPORT
from causecast_models.forecasting.effects.draws import interval
from causecast_models.forecasting.nn.nuisances import Expected
from causecast_models.forecasting.serving.contrasts import FIGURES, contrast
from causecast_models.forecasting.serving.engine import MAX_SIMULATED, Engine
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.treatments import find_treatment, treatment_periods

SPILLOVER = ("spillover", "spillover_low", "spillover_high")
ROWS_PER_BATCH = 1_000  # Each has all of its draws in memory.


def what_if(
    live: LiveForecaster,
    treatment: str,
    locations: Sequence[str] = (),
    start: str = "",
    end: str = "",
    *,
    extrapolate: bool = False,
) -> pd.DataFrame:
    """One row for each treatment period, lead and place. What the data cannot say is NaN."""
    index, places = find_treatment(live, treatment), live.places(locations)
    periods, leads = treatment_periods(live, start, end), np.arange(1, live.task.horizon + 1)
    size, dynamics = len(leads) * len(live.task.places), live.model.dynamics
    if dynamics and dynamics.support[index].stays_on and size * len(periods) > MAX_SIMULATED:
        message = f"A treatment that stays on is simulated, for up to {MAX_SIMULATED:,} rows."
        raise TooLarge("ANSWER_TOO_LARGE", f"{message} Ask for fewer dates.", field="start")

    whole, step, batches = live.expected(periods), max(ROWS_PER_BATCH // size, 1), []
    for rows in (slice(first, first + step) for first in range(0, len(periods), step)):
        expected = Expected(whole.outcomes[rows], whole.propensity[rows])
        engine = Engine(live, [index], periods[rows], expected, 1, len(leads))
        batches.append(_figures(engine, places, extrapolate))
    at, lead = np.repeat(periods, len(leads)), np.tile(leads, len(periods))
    return pd.DataFrame(
        {
            "treatment_date": live.keys(at, lead, places)["date"],
            **live.keys(at + lead, lead, places),
            **{name: np.concatenate([one[name] for one in batches]).ravel() for name in batches[0]},
            "in_sample": np.repeat(at < live.task.train_periods, len(places)),
        }
    )


def _figures(engine: Engine, places: Ints, extrapolate: bool) -> dict[str, np.ndarray]:
    """Each [origin, lead, place]."""
    (treatment,), shape = engine.treatments, (len(engine.origins), engine.leads, len(places))
    propensity = np.broadcast_to(engine.propensity(treatment)[:, None, places], shape)
    supported = np.broadcast_to(engine.supported(treatment, 1)[:, None, places], shape)
    figures: dict[str, np.ndarray] = dict.fromkeys((*FIGURES, *SPILLOVER), np.full(shape, np.nan))
    if engine.is_estimable(treatment):
        own, elsewhere = engine.each_alone(places)
        figures |= contrast(own)
        if len(engine.live.task.graph.pairs):
            figures |= dict(zip(SPILLOVER, interval(elsewhere[:, 0]), strict=True))
    known = dict.fromkeys(figures, supported | extrapolate)
    # The arm that nearly always happens is simply the forecast.
    known["p0"] = known["count0"] = known["p0"] | (propensity < SUPPORT[0])
    known["p1"] = known["count1"] = known["p1"] | (propensity > SUPPORT[1])
    figures = {name: np.where(known[name], values, np.nan) for name, values in figures.items()}
    return figures | {"propensity": propensity, "supported": supported}
