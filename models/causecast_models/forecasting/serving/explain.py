"""Why a place's forecast is what it is. The contributions are predictive, not causal."""

import numpy as np
import pandas as pd
from scipy.special import exprel

from causecast_models.errors import invalid_option
from causecast_models.forecasting.nn.attribution import NEIGHBOURS, SEASON, covariate, recent
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.tables.names import find

USUAL = "usual level"
PREDICTIVE = (
    "These contributions are predictive, not causal: they say what the forecast leans on, and not "
    "what would change if you acted."
)


def explain(live: LiveForecaster, location: str, lead: int = 1) -> pd.DataFrame:
    """Each driver's contribution to the expected count, `lead` periods after the last one. Their
    shares of the log mean are scaled to add up in events."""
    task, horizon = live.task, live.task.options.horizon
    place = find(location, live.locations, "location", field="location")
    if not 1 <= lead <= horizon:
        raise invalid_option("lead", f"is from 1 to the horizon, {horizon}, not {lead}")
    names = [*map(recent, task.types), NEIGHBOURS, SEASON, *map(covariate, task.covariates)]
    logs = dict.fromkeys(names, 0.0)
    for name, value in live.predictions.drivers(place, lead):
        logs[name] += value
    predicted = live.predicted(np.array([live.last]))[0, place, lead - 1]
    expected, change = task.unit * float(live.distribution(predicted).mean()), sum(logs.values())
    usual = expected * np.exp(-change)
    contributions = {name: value * usual * exprel(change) for name, value in logs.items()}
    rows = [(USUAL, usual), *sorted(contributions.items(), key=lambda row: -abs(row[1]))]
    return pd.DataFrame(rows, columns=["driver", "contribution"])
