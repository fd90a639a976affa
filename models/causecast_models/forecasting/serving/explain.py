"""Why a place's forecast is what it is. The contributions are predictive, not causal.

The served log mean is a weighted sum of three members, so it splits as they do. The flat level and
the trend are sums of terms. The network is split by integrated gradients (Sundararajan, Taly and
Yan 2017), from its inputs' recent means. Shares of the log are then scaled to add up in events.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.special import exprel

from causecast_models.arrays import Floats
from causecast_models.errors import invalid_option
from causecast_models.forecasting.components.counts import CountForecast
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.tables.names import find

USUAL, NEIGHBOURS, SEASON = "usual level", "neighbours", "season"
PREDICTIVE = (
    "These contributions are predictive, not causal: they say what the forecast leans on, and not "
    "what would change if you acted."
)
# Judgements, not tuned.
REFERENCE_PERIODS = 112
STEPS = 16

Parts = list[tuple[str, float]]
"""Drivers, which may repeat, and what each adds to a log mean."""


def explain(live: LiveForecaster, location: str, lead: int = 1) -> pd.DataFrame:
    """Each driver's contribution to the expected count, `lead` periods after the last one."""
    task, origin = live.task, np.array([live.last])
    place = find(location, task.places, "location", field="location")
    if not 1 <= lead <= task.horizon:
        raise invalid_option("lead", f"is from 1 to the horizon, {task.horizon}, not {lead}")
    served, here = live.served(origin), (0, place, lead - 1)
    drivers = _Drivers(live, place, lead)
    flat = drivers.of_level()
    trend = flat + drivers.of_trend()
    network = (trend if task.architecture.reads_growth else []) + drivers.of_network()

    logs: dict[str, float] = defaultdict(float, dict.fromkeys(drivers.names, 0.0))
    for weight, parts in zip(served.weights[here], (network, trend, flat), strict=True):
        for name, value in parts:
            logs[name] += weight * value
    # The usual level is what remains of the forecast once every other driver is taken away.
    expected = float(CountForecast.of(served.predicted[here], task.options.threshold).mean())
    change = sum(logs.values())
    usual = expected * np.exp(-change)
    contributions = {name: value * usual * exprel(change) for name, value in logs.items()}
    rows = [(USUAL, usual), *sorted(contributions.items(), key=lambda row: -abs(row[1]))]
    return pd.DataFrame(rows, columns=["driver", "contribution"])


class _Drivers:
    def __init__(self, live: LiveForecaster, place: int, lead: int) -> None:
        task = live.task
        self.live, self.place, self.lead = live, place, lead
        self.types = [f"recent {name}" for name in task.types]
        self.outcome = self.types[task.outcome]
        self.covariates = [f"covariate {name}" for name in task.covariates]
        self.ahead = task.known_ahead_columns
        self.trend = live.features.preprocessor.trend
        self.names = [*self.types, NEIGHBOURS, SEASON, *self.covariates]
        self.reference = np.arange(max(live.last + 1 - REFERENCE_PERIODS, 0), live.last + 1)

    def of_level(self) -> Parts:
        features, last, place = self.live.features, self.live.last, self.place
        level, date = features.growth.level, last + self.lead
        values = features.covariates[:, place, self.ahead]
        unusual = values[date] - values[self.reference].mean(axis=0)
        slopes, weekly = (
            one[:, place] for one in features.preprocessor.calendar.split(unusual.size)
        )
        effects = np.sum(unusual * slopes.reshape(unusual.shape), axis=-1)
        return [
            (self.outcome, np.log(level.rate[last, place] / level.averages[last, place, -1])),
            (SEASON, weekly[date % len(weekly)]),
            *zip([self.covariates[index] for index in self.ahead], effects, strict=True),
        ]

    def of_trend(self) -> Parts:
        trend = self.trend
        assert trend.coefficients is not None
        design = trend.design(self.live.features.growth, np.array([self.live.last]))[0, self.place]
        terms = (design * trend.coefficients[:, self.lead - 1]).reshape(2, -1).sum(axis=0)
        own, shared, season = np.split(terms[:-1], np.cumsum([trend.own_terms, trend.shared_terms]))
        return [(self.outcome, own.sum()), (NEIGHBOURS, shared.sum()), (SEASON, season.sum())]

    def of_network(self) -> Parts:
        task, shares, parts = self.live.task, self._integrated_gradients(), Parts()
        context = [SEASON] * self.live.features.seasons.shape[1]
        for index in [*range(len(self.covariates)), *self.ahead * task.horizon]:
            context += [self.covariates[index]] * 2
        parts += zip(context, shares.pop("context").sum(axis=0), strict=True)
        shares["recent"], shares["levels"] = shares["recent"].sum(0), shares["levels"].sum(-1)
        columns = {
            "recent": self.types,
            "levels": self.types,
            "treatment_logits": [self.types[index] for index in task.treatment_types],
            "growth": [self.outcome] * self.trend.own_terms
            + [NEIGHBOURS] * self.trend.shared_terms,
        }
        for name, values in shares.items():
            own = values[self.place]
            parts += zip(columns.get(name, [self.outcome] * len(own)), own, strict=True)
            parts.append((NEIGHBOURS, values.sum() - own.sum()))
        return parts

    def _integrated_gradients(self) -> dict[str, Floats]:
        """What each number in the history adds to the networks' log mean, by the midpoint rule."""
        networks, origin = self.live.networks, np.array([self.live.last])
        now, past = (networks.batcher.through(rows) for rows in (origin, self.reference))
        moves, points = {}, {}
        for name, value in vars(now).items():
            if value is not None and name != "trend":
                moves[name] = value[0] - getattr(past, name).mean(dim=0)
                left = (torch.arange(STEPS) + 0.5).view(-1, *[1] * moves[name].ndim) / STEPS
                points[name] = (value - left * moves[name]).requires_grad_()
        effects = networks.effects(origin)
        predicted = networks.stage_two.predict(replace(now, **points), effects)
        gradients = torch.autograd.grad(
            predicted[:, self.place, self.lead - 1, 1].mean(), list(points.values())
        )
        return {
            name: (gradient.sum(dim=0) * move).double().numpy()
            for (name, move), gradient in zip(moves.items(), gradients, strict=True)
        }
