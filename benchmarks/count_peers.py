"""The two peers of the count benchmark. Each gives quantiles, [origin, place, lead, level], for
every period as an origin, from a fit to the periods before `cut`."""

import lightgbm
import numpy as np
import pandas as pd

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
LEADS = (1, 2, 3, 4)


def last_value(counts: np.ndarray, cut: int) -> np.ndarray:
    """The last count, spread by past changes in log1p(count), pooled and made symmetric."""
    logs = np.log1p(counts)
    changes = [(logs[lead:cut] - logs[: cut - lead]).ravel() for lead in LEADS]
    spread = np.array([np.quantile(np.r_[change, -change], LEVELS) for change in changes])
    return np.maximum(np.expm1(logs[..., None, None] + spread), 0)


def quantile_lightgbm(counts: np.ndarray, cut: int) -> np.ndarray:
    """Trees for each lead and level, pooled over places, on growth from the current level."""

    def average(values: np.ndarray, half_life: float) -> np.ndarray:
        return pd.DataFrame(np.log1p(values)).ewm(halflife=half_life).mean().to_numpy()

    level, total = average(counts, 0.5), average(counts.sum(axis=1), 0.5)
    periods = np.arange(len(counts))
    angle = 2 * np.pi * periods[:, None] * 7 / 365.25
    columns = [level, np.sin(angle), np.cos(angle)]
    columns += [x - x[np.maximum(periods - lag, 0)] for x in (level, total) for lag in (1, 2, 4)]
    columns += [level - average(counts, half_life) for half_life in (2, 8, 26)]
    inputs = np.stack(np.broadcast_arrays(*columns), axis=-1).reshape(counts.size, -1)

    settings = {"objective": "quantile", "num_leaves": 8, "learning_rate": 0.06, "verbose": -1}
    growth = np.empty((counts.size, len(LEADS), len(LEVELS)))
    for row, lead in enumerate(LEADS):
        target = (np.log1p(counts[lead:cut]) - level[: cut - lead]).ravel()
        known = lightgbm.Dataset(inputs[: target.size], target)
        for column, alpha in enumerate(LEVELS):
            trees = lightgbm.train(settings | {"alpha": alpha}, known, num_boost_round=80)
            growth[:, row, column] = trees.predict(inputs)
    logs = level[..., None, None] + np.sort(growth).reshape(*counts.shape, *growth.shape[1:])
    return np.maximum(np.expm1(logs), 0)
