"""Exponentially weighted moving averages, at several half-lives at once."""

from collections.abc import Sequence

import numpy as np

from causecast_models.arrays import Bools, Floats


def decay(half_lives: Sequence[float] | float, age: Floats | float = 1) -> Floats:
    """The weight that is left to a value after `age` periods."""
    return np.asarray(0.5 ** (age / np.asarray(half_lives)))


def accumulate(sums: Floats, values: Floats, decays: Floats, seen: Bools | None = None) -> None:
    """One period of the recursion sum = decay * sum + value, in place. Where nothing was `seen`,
    the sums stand still."""
    sums *= decays if seen is None else np.where(seen, decays, 1)
    sums += values if seen is None else seen * values


class MovingAverages:
    """A bank of running totals of values and of their weights. Axes are [half-life, ...]."""

    def __init__(self, half_lives: Sequence[float], shape: tuple[int, ...]) -> None:
        self.decays = decay(half_lives).reshape(-1, *[1] * len(shape))
        self.total, self.weight = np.zeros((2, len(half_lives), *shape))

    def add(self, values: Floats, seen: Bools, weights: Floats | None = None) -> None:
        """Take in one period."""
        accumulate(self.total, values, self.decays, seen)
        accumulate(self.weight, seen * 1.0 if weights is None else weights, self.decays, seen)

    def follow(
        self, values: Floats | Bools, seen: Bools, prior: Floats | float, prior_weight: float
    ) -> Floats:
        """Take in [period, ...]. Returns the means after each period, [period, ..., half-life],
        shrunk to `prior` as if it had been seen for `prior_weight` periods."""
        means = np.empty((*values.shape, len(self.decays)), np.float32)
        by_half_life, prior_total = np.moveaxis(means, -1, 1), prior_weight * np.asarray(prior)
        for period, is_seen in enumerate(seen):
            self.add(values[period], is_seen)
            by_half_life[period] = (self.total + prior_total) / (self.weight + prior_weight)
        return means


class TrailingMean:
    """The plain mean of the last `window` periods, or of all while there are fewer."""

    def __init__(self, window: int, shape: tuple[int, ...]) -> None:
        self.window, self.periods = window, 0
        self.sums = np.zeros((window, *shape))
        """The cumulative sums at the last `window` periods, as a ring."""

    def follow(self, values: Floats) -> Floats:
        """Take in [period, ...], and return the mean after each period."""
        means = np.empty(values.shape, np.float32)
        for period, row in enumerate(values):
            slot = self.periods % self.window
            total, self.periods = self.sums[slot - 1] + row, self.periods + 1
            means[period] = (total - self.sums[slot]) / min(self.periods, self.window)
            self.sums[slot] = total
        return means
