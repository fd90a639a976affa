"""The peers of the count benchmarks. Each reads [period, place], with NaN for gaps, is fitted on
the periods before `cut`, and gives quantiles, [origin, place, lead, level], for every origin from
`cut - 1`."""

import warnings
from collections.abc import Sequence

import lightgbm
import numpy as np
import pandas as pd
from statsmodels.tsa.holtwinters import ExponentialSmoothing

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
LEADS = (1, 2, 3, 4)


def shifted(values: np.ndarray, periods: int) -> np.ndarray:
    return pd.DataFrame(values).shift(periods).to_numpy()


def average(values: np.ndarray, half_life: float) -> np.ndarray:
    return pd.DataFrame(values).ewm(halflife=half_life).mean().to_numpy()


def cycles_before(logs: np.ndarray, season: int, lead: int) -> list[np.ndarray]:
    """For each origin, the last three known values at the same point of the season as its date."""
    first = -(-lead // season)
    return [shifted(logs, season * cycle - lead) for cycle in range(first, first + 3)]


def mean_of(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.ma.masked_invalid(arrays).mean(axis=0).filled(np.nan)


def with_own_errors(
    logs: np.ndarray, cut: int, leads: Sequence[int], forecasts: Sequence[np.ndarray]
) -> np.ndarray:
    """Spread each lead's forecasts of the log by each place's errors before the cut."""
    by_lead = []
    for lead, forecast in zip(leads, forecasts, strict=True):
        filled = pd.DataFrame(forecast).ffill().to_numpy()
        spread = np.nanquantile(logs[lead:cut] - filled[: cut - lead], LEVELS, axis=0).T
        by_lead.append(filled[cut - 1 : -1, :, None] + spread)
    return np.expm1(np.stack(by_lead, axis=2)).clip(0)


def last_value(counts: np.ndarray, cut: int, leads: Sequence[int] = LEADS) -> np.ndarray:
    """The last count, spread by past changes in log1p(count), pooled and made symmetric."""
    logs = np.log1p(counts)
    changes = [(logs[lead:cut] - logs[: cut - lead]).ravel() for lead in leads]
    spread = np.array([np.quantile(np.r_[change, -change], LEVELS) for change in changes])
    return np.expm1(logs[cut - 1 : -1, :, None, None] + spread).clip(0)


def seasonal(
    counts: np.ndarray, cut: int, leads: Sequence[int], season: int, *, moved: bool
) -> np.ndarray:
    """The mean of the last three seasons' logs, as it is or moved by the recent gap from it."""
    logs = np.log1p(counts)
    gap = average(logs - mean_of([shifted(logs, season * k) for k in (1, 2, 3)]), 0.7)
    usual = [mean_of(cycles_before(logs, season, lead)) for lead in leads]
    return with_own_errors(logs, cut, leads, [one + gap if moved else one for one in usual])


def exponential_smoothing(
    counts: np.ndarray, cut: int, leads: Sequence[int], season: int
) -> np.ndarray:
    """statsmodels' Holt-Winters with a damped trend, on each place's logs."""
    logs, states = np.log1p(counts), []
    for series in logs.T:
        by_phase = pd.Series(series).groupby(np.arange(len(series)) % season)
        filled = by_phase.ffill().fillna(np.nanmean(series[:cut])).to_numpy()
        shape = {"trend": "add", "damped_trend": True, "seasonal": "add"}
        shape |= {"seasonal_periods": season, "initialization_method": "heuristic"}
        with warnings.catch_warnings(action="ignore"):
            chosen = ExponentialSmoothing(filled[:cut], **shape).fit(use_brute=False).params
            names = "smoothing_level", "smoothing_trend", "smoothing_seasonal", "damping_trend"
            model = ExponentialSmoothing(filled, **shape)
            whole = model.fit(optimized=False, **{name: chosen[name] for name in names})
        states.append([whole.level, whole.trend, whole.season, 0 * filled + chosen[names[-1]]])
    level, trend, pattern, damping = np.moveaxis(states, 0, -1)
    forecasts = [
        level
        + trend * sum(damping**step for step in range(1, lead + 1))
        + shifted(pattern, -lead % season)
        for lead in leads
    ]
    return with_own_errors(logs, cut, leads, forecasts)


def quantile_lightgbm(
    counts: np.ndarray, cut: int, leads: Sequence[int] = LEADS, seasons: Sequence[int] = ()
) -> np.ndarray:
    """Trees for each lead and level, pooled over places, on growth from the current level and the
    calendar. Given seasons, they also read the seasonal lags, and are larger."""
    logs, periods = np.log1p(counts), np.arange(len(counts))
    level, total = average(logs, 0.5), average(np.log1p(np.nansum(counts, axis=1)), 0.5)
    angles = [2 * np.pi * periods[:, None] / length for length in seasons or [365.25 / 7]]
    columns = [level, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))]
    columns += [x - x[np.maximum(periods - lag, 0)] for x in (level, total) for lag in (1, 2, 4)]
    columns += [level - average(logs, half_life) for half_life in (2, 8, 26)]

    settings = {"objective": "quantile", "learning_rate": 0.06, "verbose": -1}
    settings["num_leaves"], rounds = (24, 200) if seasons else (8, 80)
    forecasts = np.empty((len(counts) - cut, counts.shape[1], len(leads), len(LEVELS)))
    for row, lead in enumerate(leads):
        lags = []
        for season in seasons:
            earlier = cycles_before(logs, season, lead)
            gap = average(logs - mean_of([shifted(logs, season * k) for k in (1, 2, 3)]), 0.7)
            lags += [*(one - level for one in earlier), gap, mean_of(earlier) + gap - level]
        inputs = np.stack(np.broadcast_arrays(*columns, *lags), axis=-1)
        target = logs[lead:cut] - level[: cut - lead]
        seen = ~np.isnan(target)
        known = lightgbm.Dataset(inputs[: cut - lead][seen], target[seen])
        for column, alpha in enumerate(LEVELS):
            trees = lightgbm.train(settings | {"alpha": alpha}, known, num_boost_round=rounds)
            growth = trees.predict(inputs[cut - 1 : -1].reshape(-1, inputs.shape[-1]))
            forecasts[:, :, row, column] = level[cut - 1 : -1] + growth.reshape(len(forecasts), -1)
    return np.expm1(np.sort(forecasts)).clip(0)
