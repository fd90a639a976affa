"""What the calendar multiplies a place's rate by: the time of the week, and known-ahead covariates.

The level is followed net of these, so that a quiet Sunday or a holiday is not read as a change.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from causecast_models.arrays import Bools, Floats
from causecast_models.forecasting.components.dispersion import Dispersion
from causecast_models.stats.families import NegativeBinomial
from causecast_models.stats.glm import fit_glm

# Judgements that bound the work.
ROUNDS = 4
MAX_ROWS = 200_000


@dataclass(frozen=True)
class CalendarFactors:
    """Covariates are [period, place, column]. The defaults are judgements."""

    coefficients: Floats | None = None
    """[column + phase, place]: the covariates' slopes, then a log factor for each phase."""
    min_window: int = 7
    covariate_prior_sd: float = 0.5
    max_log_factor: float = 8

    def fit(
        self, counts: Floats, reported: Bools, covariates: Floats, cycle: int
    ) -> "CalendarFactors":
        """By backfitting: counts are compared with a centred moving average of the adjusted
        counts. A week has `cycle` phases."""
        periods, places, columns = covariates.shape
        fitted = replace(self, coefficients=(coefficients := np.zeros((columns + cycle, places))))
        counts, dispersion = np.where(reported, counts, 0).astype(np.float64), Dispersion.prior
        window, weights = max(cycle, self.min_window), reported.astype(np.float64)
        for _ in range(ROUNDS if columns or cycle > 1 else 0):
            factors = fitted.predict(covariates)
            events, exposure = (
                uniform_filter1d(weights * x, window, axis=0, mode="constant").clip(0)
                for x in (counts, factors)
            )
            means = factors * (events + 1e-3) / (exposure + 1e-3)
            dispersion = Dispersion().update(counts[reported], means[reported], dispersion)
            if cycle > 1:
                flat = means / np.exp(coefficients[columns:])[np.arange(periods) % cycle]
                precision = weights / (1 + dispersion * flat)
                coefficients[columns:] = _weekly(counts, flat, precision, cycle)
                means = means * fitted.predict(covariates) / factors
            if columns:
                rows = np.flatnonzero(reported)[:: 1 + reported.size // MAX_ROWS]
                design = covariates.reshape(-1, columns)[rows].astype(np.float64)
                coefficients[:columns] = fit_glm(
                    design,
                    counts.flat[rows],
                    NegativeBinomial(dispersion),
                    weights=weights.flat[rows],
                    offset=np.log(means.flat[rows]) - design @ coefficients[:columns, 0],
                    ridge=self.covariate_prior_sd**-2,
                    tolerance=1e-6,
                ).coefficients[:, None]
        return replace(self, coefficients=coefficients.astype(np.float32))

    def predict(self, covariates: Floats) -> Floats:
        """[period, place], from the log's first period."""
        slopes, weekly = self.split(covariates.shape[-1])
        phases, limit = np.arange(len(covariates)) % len(weekly), self.max_log_factor
        logs = weekly[phases] + np.sum(covariates * slopes.T, axis=-1)
        return np.asarray(np.exp(np.clip(logs, -limit, limit), dtype=np.float64))

    def split(self, columns: int) -> tuple[Floats, Floats]:
        """The slopes of so many columns, and the phases' log factors."""
        assert self.coefficients is not None
        return self.coefficients[:columns], self.coefficients[columns:]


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
