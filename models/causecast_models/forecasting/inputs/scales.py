"""The means and standard deviations of the training periods, by which inputs are standardised."""

from collections.abc import Callable

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.forecasting.data.covariates import gaps_are_usual

Scales = dict[str, Floats]

MIN_VARIANCE = 0.04
"""Keeps an input that hardly varies in training from being magnified. A judgement."""


class Scaler:
    """Measures each statistic on the periods before `limit`, unless a stored model already has."""

    def __init__(self, stored: Scales, reported: Bools, limit: int, max_z: float) -> None:
        self.scales, self.limit, self.max_z = dict(stored), limit, max_z
        self.training = np.flatnonzero(reported[:limit].any(axis=1))

    def mean(self, name: str, values: Floats | Bools, known: Bools) -> Floats:
        """Over the known cells of [period, place, ...], with half an event added."""

        def measure() -> Floats:
            rows, seen = values[: self.limit], known[: self.limit]
            total = rows.sum(axis=(0, 1), dtype=np.float64, where=seen)
            return np.asarray((total + 0.5) / (seen.sum(axis=(0, 1)) + 1))

        return self._statistic(name, measure)

    def standardise(self, name: str, values: Floats) -> Floats:
        """In place, and in double precision a period at a time: these arrays are the largest."""

        def measure() -> Floats:
            rows = (values[period].astype(np.float64) for period in self.training)
            mean, square = np.mean([(x.mean(0), (x * x).mean(0)) for x in rows], axis=0)
            return np.stack([mean, np.sqrt(np.maximum(square - mean**2, MIN_VARIANCE))])

        mean, sd = self._statistic(name, measure)
        values -= mean
        values /= sd
        return np.clip(values, -self.max_z, self.max_z, out=values)

    def covariate(self, name: str, grid: Floats) -> Floats:
        """From [period, place] with NaN for gaps, to [..., 2]: a z-score, and 2 where a covariate
        that usually has gaps is given."""
        floor, mean, sd, is_sparse = self._statistic(
            f"covariate {name}", lambda: _covariate_scale(grid[self.training])
        )
        scores = ((np.log(np.maximum(grid, floor)) if floor else grid) - mean) / (sd or np.inf)
        scores = np.clip(np.nan_to_num(scores), -self.max_z, self.max_z)
        return np.stack([scores, 2 * is_sparse * ~np.isnan(grid)], axis=-1)

    def _statistic(self, name: str, measure: Callable[[], Floats]) -> Floats:
        if name not in self.scales:
            self.scales[name] = np.asarray(measure(), np.float32)
        return self.scales[name]


def _covariate_scale(grid: Floats) -> Floats:
    """The floor for a log transform (0 for none), the mean, the SD, and 1 if gaps are usual."""
    values = grid[~np.isnan(grid)].astype(np.float64)
    if not values.size:
        return np.zeros(4)
    floor = values.min() / 2 if 0 < 20 * values.min() < values.max() else 0
    values = np.log(values) if floor else values
    return np.array([floor, values.mean(), values.std(), gaps_are_usual(grid)])
