"""Four forecasts that need no model, against which the forecaster is scored."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import nbinom

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.components.dispersion import Dispersion
from causecast_models.forecasting.inputs.averages import MovingAverages
from causecast_models.forecasting.inputs.series import at_periods, carried_forward, known_mean

BASELINES = ("place_rate", "moving_average", "last_value", "seasonal")
PLACE_RATE, MOVING_AVERAGE, LAST_VALUE, SEASONAL = BASELINES
LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
"""The quantiles that are scored."""
HALF_LIVES = (1, 2, 3, 5, 7, 14, 28, 56, 112)
"""The moving average takes the best of these on the training periods."""
# Judgements.
CYCLES, GAP_HALF_LIFE = 3, 0.7
MAX_FITTED_ROWS = 2_000_000
"""Over all leads."""


@dataclass(frozen=True)
class Summary:
    """What is scored of a forecast. Axes are [origin, place, ...] or [row, ...]."""

    probability: Floats
    mean: Floats
    quantiles: Floats
    """[..., level]"""


@dataclass(frozen=True)
class Baselines:
    """Each is fitted on the periods before `limit`."""

    counts: Floats
    """[period, place], with NaN where none was reported."""
    limit: int
    threshold: int
    seasons: tuple[int, int]

    def predict(self, origins: Ints, horizon: int) -> dict[str, Floats]:
        """For each baseline, [origin, place, lead, 2 + level]: the fields of a `Summary`."""
        reported, counts = ~np.isnan(self.counts), np.nan_to_num(self.counts)
        rate, recent_rates = self._averages(counts >= self.threshold, reported)
        mean, recent_means = self._averages(counts, reported)
        logs = np.log1p(self.counts)
        last = np.nan_to_num(carried_forward(logs))
        gaps = {length: _recent_gaps(logs, length) for length in self.seasons if length}
        step = 1 + self.limit * counts.shape[1] * horizon // MAX_FITTED_ROWS
        forecasts: dict[str, list[Floats]] = {}
        for lead in range(1, horizon + 1):
            fitted = np.arange(0, max(self.limit - lead, 0), step)
            both, seen = np.r_[fitted, origins], reported[fitted + lead]
            happened = counts[fitted + lead][seen]
            rows = _Rows(len(fitted), seen, happened, self.threshold)
            seasonal = [
                _usual(logs, both + lead, length, -(-lead // length)) + share * gap[both]
                for length, gap in gaps.items()
                for share in (0, 1)
            ]
            latest = last[both]
            seasonal = [np.where(np.isnan(one), latest, one) for one in seasonal] or [latest]
            errors = [np.sum(abs(rows.fitted(np.expm1(one)) - happened)) for one in seasonal]
            by_name = {
                PLACE_RATE: rows.negative_binomial(*np.tile([[rate], [mean]], (len(both), 1))),
                MOVING_AVERAGE: rows.negative_binomial(
                    rows.closest(recent_rates[both], happened >= self.threshold),
                    rows.closest(recent_means[both], happened),
                ),
                LAST_VALUE: rows.spread_by_errors(latest),
                SEASONAL: rows.spread_by_errors(seasonal[np.argmin(errors)].clip(0)),
            }
            for name, values in by_name.items():
                forecasts.setdefault(name, []).append(values)
        return {name: np.stack(by_lead, axis=2) for name, by_lead in forecasts.items()}

    def _averages(self, values: Floats | Bools, reported: Bools) -> tuple[Floats, Floats]:
        """Each place's mean, and its moving averages. Both are shrunk to the mean of all."""
        seen, training = reported[: self.limit], values[: self.limit]
        mean = (training.sum() + 0.5) / (seen.sum() + 1)
        bank = MovingAverages(HALF_LIVES, values.shape[1:])
        rates = (training.sum(axis=0) + mean) / (seen.sum(axis=0) + 1)
        return rates, bank.follow(values, reported, mean, 0.5)


@dataclass(frozen=True)
class _Rows:
    """One lead. Arrays of [origin, place] hold the origins to fit on, then those to forecast."""

    split: int
    seen: Bools
    happened: Floats
    threshold: int

    def fitted(self, values: Floats) -> Floats:
        return np.asarray(values[: self.split][self.seen])

    def closest(self, averages: Floats, happened: Floats | Bools) -> Floats:
        errors = np.sum((self.fitted(averages) - happened[:, None]) ** 2, axis=0)
        return averages[..., errors.argmin()].astype(np.float64)

    def negative_binomial(self, probability: Floats, mean: Floats) -> Floats:
        dispersion = 1.0
        for _ in range(3):
            dispersion = Dispersion().update(self.happened, self.fitted(mean), dispersion)
        means, index = np.unique(mean[self.split :], return_inverse=True)
        shape, success = 1 / dispersion, 1 / (1 + dispersion * means[:, None])
        quantiles = np.zeros((len(means), len(LEVELS)))
        # The other quantiles are 0, and searching for them is slow.
        rows, levels = np.nonzero(success**shape < LEVELS)
        quantiles[rows, levels] = nbinom.ppf(np.array(LEVELS)[levels], shape, success[rows, 0])
        return np.dstack([probability[self.split :], mean[self.split :], quantiles[index]])

    def spread_by_errors(self, logs: Floats) -> Floats:
        """From a forecast of log1p(count), and its past errors, pooled and made symmetric."""
        errors, logs = np.log1p(self.happened) - self.fitted(logs), logs[self.split :]
        errors = np.sort(np.r_[errors, 0, -errors])
        chance = 1 - np.searchsorted(errors, np.log1p(self.threshold - 0.5) - logs) / len(errors)
        quantiles = np.expm1(logs[..., None] + np.quantile(errors, LEVELS)).clip(0)
        return np.dstack([chance, np.expm1(logs).round(9), quantiles])


def _usual(logs: Floats, dates: Ints, length: int, first_cycle: int) -> Floats:
    """The mean at the same point of the latest cycles."""
    return known_mean(at_periods(logs, dates - length * (first_cycle + np.arange(CYCLES)[:, None])))


def _recent_gaps(logs: Floats, length: int) -> Floats:
    """[period, place]: a moving average of how far the series is from its usual season."""
    gaps = logs - _usual(logs, np.arange(len(logs)), length, 1)
    bank = MovingAverages([GAP_HALF_LIFE], logs.shape[1:])
    return bank.follow(np.nan_to_num(gaps), ~np.isnan(gaps), 0, 1e-6)[..., 0]
