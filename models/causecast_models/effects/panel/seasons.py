"""A series' place on an even grid of time, and the seasons that it has there."""

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.panel.data import divide

CALENDAR = np.array([1, 7, 365.25]) * 86_400
"""A day, a week and a year, in seconds."""
MAX_SEARCHED = 400
"""The longest season that is looked for in the data: room for a year of days."""
MAX_HARMONICS, MAX_YEARLY_HARMONICS = 84, 26
"""Enough for each hour of a week to differ, and each week of a year."""
MIN_FILLED, MAX_STEPS = 0.2, 12_000
"""Periods that would fill less of a grid, or need a longer one, each count as one step."""


def positions(moments: Floats) -> Ints:
    """[period]: its step on the grid, which has room for the periods that the table lacks."""
    steps = np.diff(moments)
    places = np.r_[0, np.cumsum(np.maximum(np.round(steps / np.quantile(steps, 0.25)), 1))]
    is_even = places[-1] < min(len(places) / MIN_FILLED, MAX_STEPS)
    return np.asarray(places if is_even else range(len(places)), int)


def find_seasons(values: Floats, is_known: Bools, step: float) -> list[float]:
    """Their lengths in steps: the calendar's that the history spans, if `step` is in seconds, and
    up to two more that the data show."""
    known = np.flatnonzero(is_known)
    lengths = CALENDAR / step if step >= 60 else np.zeros(0)
    lengths = np.where(np.abs(lengths - lengths.round()) < 0.05, lengths.round(), lengths)
    seasons = [float(one) for one in lengths if 2 <= one < np.ptp(known)]
    # Errors that last would pass for long seasons, so they are filtered out.
    rest = values[known] - np.polyval(np.polyfit(known, values[known], 1), known)
    for _ in range(2):  # One autoregression of order 2 could take out a season too.
        rest, known = rest[1:] - rest[:-1] * divide(rest[1:] @ rest[:-1], rest @ rest), known[1:]
    for _ in range(2):
        candidates = range(2, min(len(known) // 3, MAX_SEARCHED) + 1)
        gain, length = max(((_gain(rest, known, one), one) for one in candidates), default=(0, 0))
        if gain <= 0:
            break
        phases = known % length
        rest = rest - np.bincount(phases, rest)[phases] / np.bincount(phases)[phases]
        if not any(abs(length - one) <= 1 + 0.03 * one for one in seasons):
            seasons.append(length)
    return seasons


def harmonics(length: float, steps: int) -> tuple[Floats, Floats]:
    """Sines and cosines, [step, column], and their relative variances, which favour smoothness."""
    most = MAX_HARMONICS if length <= 2 * MAX_HARMONICS else MAX_YEARLY_HARMONICS
    orders = np.arange(1, min(length // 2, most) + 1)
    angles = np.outer(np.arange(steps), 2 * np.pi * orders / length)
    return np.hstack([np.cos(angles), np.sin(angles)]), np.tile(orders**-1.0, 2)


def _gain(rest: Floats, steps: Ints, length: int) -> float:
    """By how much a season's first few harmonics, or all, improve Schwarz's criterion. The search
    for its length counts as two more parameters."""
    sums = np.bincount(steps % length, rest - rest.mean(), length)
    orders = np.arange(1, length // 2 + 1)
    columns = np.where(2 * orders < length, 2, 1)
    explained = np.cumsum(columns * np.abs(np.fft.rfft(sums)[1:]) ** 2) / len(rest)
    left = np.maximum(1 - explained / (len(rest) * rest.var() + 1e-300), 1e-9)
    return float(np.max(-len(rest) * np.log(left) - (np.cumsum(columns) + 2) * np.log(len(rest))))
