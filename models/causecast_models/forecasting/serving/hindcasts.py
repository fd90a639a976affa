"""Forecasts from past origins, beside the baselines' and what then happened."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.baselines import LEVELS, Baselines
from causecast_models.forecasting.components.pretrained import seasons_in
from causecast_models.forecasting.data.nowcast import nowcast
from causecast_models.forecasting.scores import MODEL, columns_of
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.predictions import NEVER


def hindcast(live: LiveForecaster, origins: Ints, limit: int) -> pd.DataFrame:
    return compare(live, origins, list(live.predicted(origins)), limit)


def compare(
    live: LiveForecaster, origins: Ints, predicted: Sequence[Floats], limit: int
) -> pd.DataFrame:
    """From each origin's [location, lead, ...], with NaN where nothing was forecast.

    `date` and `location` are positions. The baselines are fitted on the periods before `limit`, and
    see only what had been reported at the origin. Counts that are missing, or that still await
    reports, are left out.
    """
    task, outcome, horizon = live.task, live.task.types[live.task.outcome], predicted[0].shape[1]
    counts = np.pad(live.recorded, ((0, horizon), (0, 0)), constant_values=np.nan)
    counts[nowcast(live.log, live.locations, outcome, live.last).first :] = np.nan
    dates = origins[:, None] + np.arange(1, horizon + 1)
    happened = counts[dates].swapaxes(1, 2)
    logits = np.stack([one[..., 0] for one in predicted])
    is_scored = ~np.isnan(happened + logits) & (logits != NEVER)
    leads, rows, places = np.nonzero(is_scored.transpose(2, 0, 1))
    scored = rows, places, leads

    ours = np.empty((*happened.shape, 3 + len(LEVELS)))
    for row, one in enumerate(predicted):
        live.progress("Scoring", row / len(origins))
        forecast, count = live.distribution(np.nan_to_num(one)), np.nan_to_num(happened[row])
        count = np.round(count / task.unit)
        tail = np.minimum(forecast.cdf(count), 1 - forecast.cdf(count - 1))
        quantiles = forecast.quantiles(LEVELS)
        ours[row] = np.dstack([tail, forecast.probability, forecast.mean(), quantiles])

    def columns(model: str, values: Floats) -> dict[str, Floats | Ints]:
        probability, mean, *quantiles = values[scored].T
        if model == MODEL:
            quantiles = [task.measured(one.astype(np.int64)) for one in quantiles]
        else:
            quantiles = [task.unit * one for one in quantiles]
        figures = probability, task.unit * mean, *quantiles
        return dict(zip(columns_of(model), figures, strict=True))

    frame = {
        "date": dates[rows, leads],
        "location": places,
        "lead": leads + 1,
        **columns(MODEL, ours[..., 1:]),
        "outcome": task.in_units(happened[scored]) >= task.threshold,
        "count": happened[scored].astype(float if live.log.is_amount(outcome) else np.int64),
        "tail_probability": ours[scored][:, 0],
    }
    for name, values in _baselines(live, origins, horizon, limit).items():
        frame |= columns(name, values)
    return pd.DataFrame(frame)


def _baselines(live: LiveForecaster, origins: Ints, horizon: int, limit: int) -> dict[str, Floats]:
    task, log, outcome = live.task, live.log, live.task.types[live.task.outcome]
    seasons = seasons_in(log.calendar, live.recorded[:limit])
    if not log.has_late_reports:
        baselines = Baselines(task.in_units(live.recorded), limit, task.threshold, seasons)
        return baselines.predict(origins, horizon)
    by_origin = []
    for origin in origins.tolist():
        live.progress("Scoring", 0)
        known = nowcast(log, live.locations, outcome, origin).completed
        counts = task.in_units(np.where(np.isnan(live.recorded[: origin + 1]), np.nan, known))
        baselines = Baselines(counts, min(limit, origin + 1), task.threshold, seasons)
        by_origin.append(baselines.predict(np.array([origin]), horizon))
    return {name: np.concatenate([one[name] for one in by_origin]) for name in by_origin[0]}
