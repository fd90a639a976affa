"""Panels of counts whose rates move in known ways, for testing count forecasts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from causecast_models.arrays import Floats, Ints

START = np.datetime64("2019-01-07")
WEEKS_PER_YEAR = 365.25 / 7
REGIONS = 4

Shape = tuple[int, int]
"""Periods and places."""


def _waves(random: np.random.Generator, shape: Shape) -> Floats:
    """Epidemic waves of uneven height and width, which reach each place a little early or late."""
    weeks, rates = np.arange(shape[0])[:, None], np.full(shape, 0.1)
    for peak in np.cumsum(random.uniform(18, 40, shape[0] // 18 + 1)) - 15:
        heights = random.lognormal(0.7, 0.8) * random.lognormal(0, 0.4, shape[1])
        distance = (weeks - peak - random.normal(0, 2, shape[1])) / random.uniform(2, 5)
        rates += heights / np.cosh(np.clip(distance, -50, 50)) ** 2
    return np.asarray(np.log(rates))


def _trends(random: np.random.Generator, shape: Shape) -> Floats:
    """Steady growth or decline, at a pace that itself drifts."""
    slopes = random.normal(0.004, 0.008, shape[1]) + _autoregression(random, shape, 0.95, 0.012)
    return np.cumsum(slopes, axis=0)


def _steps(random: np.random.Generator, shape: Shape) -> Floats:
    """A level that jumps about once a year."""
    return np.cumsum((random.random(shape) < 0.02) * random.normal(0, 0.8, shape), axis=0)


def _seasons(random: np.random.Generator, shape: Shape) -> Floats:
    years = np.arange(shape[0])[:, None] / WEEKS_PER_YEAR + random.normal(0, 0.03, shape[1])
    cycle = random.uniform(0.6, 1.2, shape[1]) * np.sin(2 * np.pi * (years + random.random()))
    return np.asarray(cycle + _autoregression(random, shape, 0.9, 0.15))


def _shocks(random: np.random.Generator, shape: Shape) -> Floats:
    """Passing shocks that all places share, and others that a region does."""
    regional = _autoregression(random, (shape[0], REGIONS), 0.6, 0.15)
    shared = _autoregression(random, (shape[0], 1), 0.6, 0.3)
    return shared + regional[:, np.arange(shape[1]) % REGIONS]


def _autoregression(random: np.random.Generator, shape: Shape, memory: float, sd: float) -> Floats:
    noise = random.normal(0, sd * np.sqrt(1 - memory**2), shape)
    return np.asarray(lfilter([1], [1, -memory], noise, axis=0))


PATTERNS: dict[str, Callable[[np.random.Generator, Shape], Floats]] = {
    "waves": _waves,
    "trends": _trends,
    "steps": _steps,
    "seasons": _seasons,
    "shocks": _shocks,
}
"""Each gives the log of the rate, [period, place], up to a constant."""


@dataclass(frozen=True)
class Panel:
    """Weekly counts of `cases`: Poisson, around the pattern times a place's size and some noise."""

    pattern: str
    mean: float
    """The typical count of a typical place."""
    places: int = 20
    periods: int = 190
    seed: int = 0

    @cached_property
    def counts(self) -> Ints:
        """[period, place]"""
        key = [self.seed, list(PATTERNS).index(self.pattern), round(100 * self.mean)]
        random, shape = np.random.default_rng(key), (self.periods, self.places)
        pattern = PATTERNS[self.pattern](random, shape)
        sizes = random.normal(0, 0.7, self.places)
        noise = random.normal(0, random.uniform(0.04, 0.2), shape)
        return np.asarray(
            random.poisson(self.mean * np.exp(pattern - pattern.mean(axis=0) + sizes + noise))
        )

    @property
    def locations(self) -> pd.DataFrame:
        places = range(self.places)
        return pd.DataFrame(
            {
                "location": [f"place-{place:03}" for place in places],
                "region": [f"region-{place % REGIONS}" for place in places],
            }
        )

    @property
    def events(self) -> pd.DataFrame:
        period, place = np.indices(self.counts.shape).reshape(2, -1)
        return pd.DataFrame(
            {
                "date": START + 7 * period,
                "location": self.locations.location.to_numpy()[place],
                "event_type": "cases",
                "count": self.counts.ravel(),
            }
        )

    def date(self, period: int) -> str:
        return str(START + 7 * period)
