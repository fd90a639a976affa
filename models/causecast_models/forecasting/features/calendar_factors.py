"""What the calendar multiplies a place's rate by: the time of the week, and known-ahead covariates.

The level is followed net of these, so that a quiet Sunday or a holiday is not read as a change.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from causecast_models.arrays import Bools, Floats
from causecast_models.forecasting.features.level import (
    dispersion_from,
    dispersion_moments,
    z_score,
)
from causecast_models.stats.families import NegativeBinomial
from causecast_models.stats.glm import fit_glm

# Judgements, not tuned.
ROUNDS = 4
SHORTEST_WINDOW = 7
COVARIATE_PRIOR_SD = 0.5
MAX_ROWS = 200_000
MAX_LOG_FACTOR = 8


def calendar_factors(coefficients: Floats, covariates: Floats) -> Floats:
    """[period, place], from `fit_calendar`'s result and covariates, [period, place, column]."""
    periods, _, columns = covariates.shape
    slopes, weekly = coefficients[:columns], coefficients[columns:]
    logs = weekly[np.arange(periods) % len(weekly)] + np.sum(covariates * slopes.T, axis=-1)
    return np.asarray(np.exp(np.clip(logs, -MAX_LOG_FACTOR, MAX_LOG_FACTOR), dtype=np.float64))


def fit_calendar(counts: Floats, reported: Bools, covariates: Floats, cycle: int) -> Floats:
    """[column + phase, place]: the covariates' slopes, then a log factor for each phase of a week.

    By backfitting: counts are compared with a centred moving average of the adjusted counts.
    """
    periods, places, columns = covariates.shape
    coefficients = np.zeros((columns + cycle, places))
    if not columns and cycle == 1:
        return coefficients
    counts, dispersion = np.where(reported, counts, 0).astype(np.float64), 0.3
    window, weights = max(cycle, SHORTEST_WINDOW), reported.astype(np.float64)
    for _ in range(ROUNDS):
        factors = calendar_factors(coefficients, covariates)
        events, exposure = (
            uniform_filter1d(weights * x, window, axis=0, mode="constant").clip(0)
            for x in (counts, factors)
        )
        means = factors * (events + 1e-3) / (exposure + 1e-3)
        z = z_score(counts, means, dispersion)
        information, excess = dispersion_moments(z[reported], means[reported], dispersion)
        dispersion = float(dispersion_from(excess.sum(), information.sum()))
        if cycle > 1:
            flat = means / np.exp(coefficients[columns:])[np.arange(periods) % cycle]
            coefficients[columns:] = _weekly(counts, flat, weights / (1 + dispersion * flat), cycle)
            means = means * calendar_factors(coefficients, covariates) / factors
        if columns:
            rows = np.flatnonzero(reported)[:: 1 + reported.size // MAX_ROWS]
            design = covariates.reshape(-1, columns)[rows].astype(np.float64)
            coefficients[:columns] = fit_glm(
                design,
                counts.flat[rows],
                NegativeBinomial(dispersion),
                weights=weights.flat[rows],
                offset=np.log(means.flat[rows]) - design @ coefficients[:columns, 0],
                ridge=COVARIATE_PRIOR_SD**-2,
                tolerance=1e-6,
            ).coefficients[:, None]
    return coefficients


def _weekly(counts: Floats, means: Floats, weights: Floats, cycle: int) -> Floats:
    """[phase, place]: log ratios of counts to means. Each place's are shrunk to those of all
    places by a gamma prior, whose variance is what the places' scatter shows beyond their noise."""
    phases = np.arange(len(counts)) % cycle
    seen, expected = np.zeros((2, cycle, counts.shape[1]))
    np.add.at(seen, phases, weights * counts)
    np.add.at(expected, phases, weights * means)
    shared = ((seen.sum(axis=1) + 1) / (expected.sum(axis=1) + 1))[:, None]
    expected *= shared
    scatter = np.sum((seen - expected) ** 2 - expected) / (np.sum(expected**2) + 1)
    prior = 1 / max(float(scatter), 1e-4)
    ratios = shared * (seen + prior) / (expected + prior)
    return np.asarray(np.log(ratios / ratios.mean(axis=0)))
