"""A simulated panel's calendar and graph, and the random fields that its parts are made of."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from causecast_models.arrays import Floats

CALENDARS = {
    # The share of panels, the short and long season, periods in a year, and the most periods.
    "weekly": (0.42, (0, 52), 52.18, 560),
    "daily": (0.21, (7, 364), 365.25, 1200),
    "monthly": (0.16, (12, 0), 12, 300),
    "hourly": (0.11, (24, 168), 8766, 2000),
    "quarterly": (0.03, (4, 0), 4, 120),
    "yearly": (0.03, (0, 0), 1, 100),
    "other": (0.04, (0, 0), 1000, 600),
}
MAX_CELLS = 9_000


@dataclass(frozen=True)
class World:
    random: np.random.Generator
    calendar: str
    seasons: tuple[int, int]
    year: float
    periods: int
    mixing: Floats
    """[place, place]: multiplying by it on the right averages each place's neighbours."""

    @classmethod
    def draw(cls, random: np.random.Generator) -> "World":
        calendar = str(random.choice(list(CALENDARS), p=[one[0] for one in CALENDARS.values()]))
        _, seasons, year, longest = CALENDARS[calendar]
        if calendar == "other":
            short = int(random.choice([2, 3, 4, 5, 6, 8, 10, 12, 13, 26, 48]))
            seasons = (short, 7 * short if random.random() < 0.5 else 0)
        periods = int(random.uniform(0.1, 1) * longest)
        if random.random() < 0.12:
            periods = int(random.integers(12, 50))
        places = random.choice([1, 3, 6, 12, 20, 40], p=[0.12, 0.12, 0.2, 0.26, 0.2, 0.1])
        sites = random.random((min(places, MAX_CELLS // periods), 2))
        distances = np.linalg.norm(sites[:, None] - sites, axis=-1)
        near = distances.argsort(axis=1).argsort(axis=1) <= random.integers(1, 5)
        near = (near | near.T) & ((distances > 0) | (len(sites) == 1))
        return cls(random, calendar, seasons, year, max(periods, 12), near / near.sum(axis=0))

    @property
    def places(self) -> int:
        return len(self.mixing)

    @property
    def shape(self) -> tuple[int, int]:
        return self.periods, self.places

    @property
    def time(self) -> Floats:
        """[period, 1]"""
        return np.arange(self.periods, dtype=float)[:, None]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def scale(self, low: float, high: float) -> float:
        """A draw that is uniform on the log scale."""
        return float(low * (high / low) ** self.random.random())

    def by_place(self, sd: float, rows: int = 1) -> Floats:
        """[row, place]: normal draws, which may be alike among neighbours."""
        draws = self.random.normal(0, sd, (rows, self.places))
        return draws + 1.5 * self.random.random() * draws @ self.mixing

    def shocks(self, columns: int) -> Floats:
        """[period, column] of about unit size, whose tails may be heavy."""
        size = self.periods, columns
        draws = self.random.standard_normal(size)
        if self.chance(0.6):
            return draws * np.exp(self.random.uniform(0, 0.7) * self.random.standard_normal(size))
        return draws

    def wander(self, memory: float, sd: float, columns: int = 1) -> Floats:
        """[period, column]: a stationary autoregression, whose shocks fade in `memory` periods."""
        kept, shocks = np.exp(-1 / memory), self.shocks(columns)
        shocks[1:] *= np.sqrt(1 - kept**2)
        return sd * fading_sum(shocks, memory)


def fading_sum(values: Floats, memory: float) -> Floats:
    return np.asarray(lfilter([1], [1, -np.exp(-1 / memory)], values, axis=0))


def at_times(values: Floats, times: Floats) -> Floats:
    """Interpolate each column of [step, column] at its own times, going round at the end."""
    whole, columns = np.floor(times).astype(int), np.arange(values.shape[1])
    before, after = (values[step % len(values), columns] for step in (whole, whole + 1))
    return np.asarray(before + (times - whole) * (after - before))
