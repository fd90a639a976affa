"""The trend forecast: a regression of each lead's count on recent growth, here and everywhere.

    log E[count at t + h] = log(level at t) + log(calendar factor at t + h) + x_t . beta_h

Every term of x is a log ratio of two rates, so a wave larger than any in training is no new case.
The terms saturate and the coefficients are shrunk to zero, which damps trends.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.features.level import (
    HALF_LIVES,
    Level,
    dispersion_from,
    dispersion_moments,
    half_deviance,
    z_score,
)

# Chosen on `benchmarks.count_accuracy --validation`.
SATURATION = 2.0
PRIOR_SD = 0.3
SHARED_VARIANCE = 0.2
"""The correlation assumed between busy places' errors, by which many count as fewer."""
MISFIT = 0.05
"""Added to the dispersion when fitting, so that a close fit to a few waves is not overtrusted."""
SEASON_SCALE, CONSTANT = 0.5, 0.3
"""Smaller columns are shrunk more."""
TAIL = 3.0
BUSY = 20.0
"""The rate at which a place counts as half busy."""
# Judgements that bound the work.
WARM_UP = 4
STEPS, LONGEST_STEP = 8, 3.0
MAX_ROWS = 60_000

_COMPARED = np.searchsorted(HALF_LIVES, [0.01, 1, 4, 16, 128])
_LAGS = np.array([0, 1, 2, 4])
OWN_TERMS = len(_COMPARED) + len(_LAGS) + 3
SHARED_TERMS = len(_COMPARED) + len(_LAGS)


@dataclass(frozen=True)
class Growth:
    """What the trend forecast and the forecasting network know about how the level is moving."""

    level: Level
    factors: Floats
    """[period, place]: the calendar's. It runs past the last period."""
    seasons: Floats
    """[period, feature]: the time of year, if training had enough years."""

    def terms(self, origins: Ints) -> Floats:
        """[origin, place, term]: the place's own, then those of all places' total."""
        level = self.level
        rate, averages = level.rate[origins], level.averages[origins][..., _COMPARED]
        earlier = np.maximum(origins[:, None] - _LAGS, 0)
        own = _log_ratios(rate, averages, level.averages[..., 1][earlier])
        shared = _log_ratios(
            rate.sum(axis=1, keepdims=True),
            averages.sum(axis=1, keepdims=True),
            level.averages[..., 0][earlier].sum(axis=2, keepdims=True),
        )
        odd = [2 * level.held_back[origins], level.restored[origins], level.restored[earlier[:, 1]]]
        return np.concatenate([own, np.stack(odd, axis=-1), np.broadcast_to(shared, own.shape)], -1)

    def design(self, origins: Ints) -> Floats:
        """[origin, place, 2 * column]: the terms, the season and a constant; then the same times
        how busy the place is, since small counts show their growth less clearly."""
        terms = self.terms(origins)
        common = np.pad(
            SEASON_SCALE * self.seasons[origins], ((0, 0), (0, 1)), constant_values=CONSTANT
        )
        columns = np.concatenate([terms, np.repeat(common[:, None], terms.shape[1], axis=1)], -1)
        busy = busyness(self.level.rate[origins])[..., None]
        return np.concatenate([columns, columns * (busy - 0.5)], axis=-1)

    def flat(self, origins: Ints, leads: Ints) -> Floats:
        """[origin, place, lead]: the log mean if the level stays where it is."""
        factors = self.factors[origins[:, None] + leads].swapaxes(1, 2)
        return np.asarray(np.log(self.level.rate[origins][..., None] * factors))

    def trend(self, origins: Ints, coefficients: Floats) -> Floats:
        """[origin, place, lead]: the log mean, with coefficients [column, lead] from lead 1."""
        leads = np.arange(1, coefficients.shape[1] + 1)
        return np.asarray(self.flat(origins, leads) + self.design(origins) @ coefficients)


def busyness(rates: Floats) -> Floats:
    return rates / (rates + BUSY)


def _log_ratios(rate: Floats, averages: Floats, lagged: Floats) -> Floats:
    """Slower and faster averages against the level, growth over three spans, and the squared
    height above the usual, since the higher a wave is the sooner it turns."""
    gaps = np.log(averages / rate[..., None])
    growth = np.log(lagged[:, :-1] / lagged[:, 1:]).swapaxes(1, 2)
    terms = SATURATION * np.tanh(np.concatenate([gaps, growth], axis=-1) / SATURATION)
    height = np.minimum(terms[..., 3:4], 0) ** 2 / 2
    return np.concatenate([terms, height], axis=-1)


def fit_trend(growth: Growth, counts: Floats, reported: Bools, leads: int) -> Floats:
    """[column, lead], from the periods of `counts`.

    A row weighs as the root of its level over its place's mean level, because errors at the top
    of a wave cost the most.
    """
    periods, places = counts.shape
    origins = np.arange(WARM_UP, periods - 1)
    size = min(len(origins), max(MAX_ROWS // places, 16))
    origins = origins[np.linspace(0, len(origins) - 1, size).astype(int)]
    design, rates = growth.design(origins).astype(np.float64), growth.level.rate[origins]
    weights = np.sqrt(rates / rates.mean(axis=0))
    design_effect = 1 + SHARED_VARIANCE * (places - 1) * float(busyness(rates).mean())
    weights /= weights.mean() * design_effect
    offsets = growth.flat(origins, np.arange(1, leads + 1))
    coefficients = []
    for lead in range(1, leads + 1):
        dates = np.minimum(origins + lead, periods - 1)
        rows = reported[dates] & (origins + lead < periods)[:, None]
        offset = offsets[..., lead - 1][rows]
        coefficients.append(_regress(design[rows], counts[dates][rows], offset, weights[rows]))
    return np.stack(coefficients, axis=-1)


def _regress(design: Floats, counts: Floats, offset: Floats, weights: Floats) -> Floats:
    """Negative binomial ridge regression by reweighted least squares. Each step also estimates the
    dispersion anew, and weighs down busy rows that fit badly, as Student's t would."""
    coefficients, dispersion = np.zeros(design.shape[1]), 0.3
    penalty = np.eye(design.shape[1]) / PRIOR_SD**2
    for _ in range(STEPS):
        means = np.exp(offset + design @ coefficients)
        information, excess = dispersion_moments(
            z_score(counts, means, dispersion), means, dispersion
        )
        dispersion = float(dispersion_from(excess.sum(), information.sum()))
        misfit = (1 + half_deviance(counts, means, dispersion) / TAIL) ** (means / (means + 5))
        working = weights / (1 + (dispersion + MISFIT) * means) / misfit
        step = np.linalg.solve(
            design.T @ (design * (working * means)[:, None]) + penalty,
            design.T @ (working * (counts - means)) - penalty @ coefficients,
        )
        coefficients += step / max(np.abs(design @ step).max(initial=0) / LONGEST_STEP, 1)
    return coefficients
