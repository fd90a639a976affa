"""Forecasts of totals, over groups of places and over a window of periods."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import TooLarge, invalid_option
from causecast_models.forecasting.data.regions import RATE_PER
from causecast_models.forecasting.serving.live import (
    QUANTILES,
    LiveForecaster,
    check_quantiles,
    quantile_columns,
)
from causecast_models.forecasting.serving.paths import Sampler

# Judgements. With this many paths, a 5% quantile is off by about 0.05 standard deviations.
PATHS = 2_000
MAX_FORECASTS = 250_000
FORECASTS_PER_BLOCK = 512


def totals(
    live: LiveForecaster,
    groups: Mapping[str, Sequence[str]] | None,
    window: int = 1,
    start: str = "",
    end: str = "",
    quantiles: Sequence[float] = QUANTILES,
    locations: Sequence[str] = (),
) -> pd.DataFrame:
    """The columns of `forecast`, with each group's name as its location.

    A row (date, lead) totals the `window` periods that end at `date`, and its probability is that
    of the total's reaching the threshold. Without `groups`, each of `locations` stands alone.
    """
    horizon = live.task.options.horizon
    check_quantiles(quantiles)
    if not 1 <= window <= horizon:
        raise invalid_option("window", f"is from 1 to the horizon, {horizon}, not {window}")
    if groups is None and window == 1:
        return live.forecast(start, end, locations, quantiles)
    if groups is None:
        members = {live.locations[place]: np.array([place]) for place in live.located(locations)}
    elif groups and all(len(names) for names in groups.values()):
        members = {name: live.located(names) for name, names in groups.items()}
    else:
        raise invalid_option("by", "needs a place in every group")

    dates, leads = live.rows(start, end, first_lead=window)
    origins, position = np.unique(dates - leads, return_inverse=True)
    if (size := len(origins) * horizon * sum(map(len, members.values()))) > MAX_FORECASTS:
        message = f"These totals join {size:,} forecasts; the limit is {MAX_FORECASTS:,}."
        raise TooLarge("ANSWER_TOO_LARGE", f"{message} Ask for fewer dates.")
    sampler = Sampler(live, origins, PATHS)
    summaries = np.empty((len(origins), horizon + 1 - window, len(members), 2 + len(quantiles)))
    for row, origin in enumerate(origins.tolist()):
        live.progress("Forecasting", row / len(origins))
        for column, places in enumerate(members.values()):
            summaries[row, :, column] = _summary(sampler, origin, places, window, quantiles)
    values = summaries[position, leads - window].reshape(-1, summaries.shape[-1])
    return pd.DataFrame(
        {
            "date": np.repeat(np.array(live.labels(dates), object), len(members)),
            "location": np.tile(np.array(list(members), object), len(dates)),
            "lead": np.repeat(leads, len(members)),
            "probability": values[:, 0],
            "expected_count": live.task.unit * values[:, 1],
            **quantile_columns(quantiles, live.task.measured(values[:, 2:].astype(np.int64))),
            "in_sample": np.repeat(dates - window + 1 < live.task.train_periods, len(members)),
        }
    )


def with_rates(
    live: LiveForecaster, frame: pd.DataFrame, groups: Mapping[str, Sequence[str]] | None
) -> pd.DataFrame:
    """Add the expected events for each `RATE_PER` people, where every part's population is
    known."""
    names, regions = frame.location.unique().tolist(), live.log.regions
    if groups is None:
        populations = regions.populations(names)
    else:
        populations = np.array([regions.populations(groups[name]).sum() for name in names])
    people = frame.location.map(dict(zip(names, populations, strict=True)))
    return frame.assign(rate=RATE_PER * frame.expected_count / people)


def _summary(
    sampler: Sampler, origin: int, places: Ints, window: int, quantiles: Sequence[float]
) -> Floats:
    """[lead from `window`, column]: one group's probability, expected count and quantiles."""

    def windows(by_lead: Floats | Ints) -> Floats:
        return np.lib.stride_tricks.sliding_window_view(by_lead, window, axis=0)

    step = max(FORECASTS_PER_BLOCK // sampler.horizon, 1)
    blocks = np.split(places, range(step, len(places), step))
    drawn = windows(np.sum([sampler.draw(origin, b).sum(axis=0) for b in blocks], axis=0)).sum(-1)
    forecast = sampler.forecast(origin, places)
    mean = windows(forecast.mean().sum(axis=0)).sum(axis=-1)
    # Paths cannot resolve a rare chance. It lies between its likeliest part's and Markov's bound.
    least = windows(forecast.probability.max(axis=0)).max(axis=-1)
    threshold = sampler.live.task.threshold
    share = np.minimum(np.mean(drawn >= threshold, axis=-1), mean / threshold)
    levels = np.quantile(drawn, quantiles, axis=-1, method="inverted_cdf")
    return np.column_stack([np.maximum(share, least), mean, *levels])
