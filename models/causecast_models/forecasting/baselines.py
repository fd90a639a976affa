"""Three forecasts that need no model, against which the forecaster is scored."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.counts import CountForecast
from causecast_models.forecasting.components.dispersion import Dispersion
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.inputs.averages import MovingAverages

PLACE_RATE, MOVING_AVERAGE, LAST_VALUE = "place_rate", "moving_average", "last_value"
LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
"""The quantiles that are scored."""
HALF_LIVES = (1, 2, 3, 5, 7, 14, 28, 56, 112)
"""The moving average takes the best of these on the training periods."""


@dataclass(frozen=True)
class Summary:
    """What is scored of a forecast. Axes are [origin, place, ...] or [row, ...]."""

    probability: Floats
    mean: Floats
    quantiles: Floats
    """[..., level]"""


class Baselines:
    """Fitted on the periods before `limit`."""

    def __init__(self, features: Features, limit: int, threshold: int) -> None:
        self.features, self.limit, self.threshold = features, limit, threshold
        seen, self.rates, self.averages = features.reported[:limit], [], []
        for values in (features.outcomes, features.outcome_counts):
            mean = (values[:limit][seen].sum() + 0.5) / (seen.sum() + 1)
            self.rates.append((np.sum(values[:limit] * seen, axis=0) + mean) / (seen.sum(0) + 1))
            bank = MovingAverages(HALF_LIVES, values.shape[1:])
            self.averages.append(bank.follow(values, features.reported, mean, 0.5))
        periods = np.arange(len(features.reported))[:, None]
        latest = np.maximum.accumulate(periods * features.reported, axis=0)
        self.last = np.take_along_axis(features.outcome_counts, latest, axis=0)

    def at(self, origins: Ints, lead: int) -> dict[str, Summary]:
        features, earlier = self.features, slice(self.limit - lead)
        seen = features.reported[lead : self.limit]
        outcomes, counts = (
            values[lead : self.limit][seen]
            for values in (features.outcomes, features.outcome_counts)
        )
        best = []
        for smooth, values in zip(self.averages, (outcomes, counts), strict=True):
            errors = np.sum((smooth[earlier][seen] - values[:, None]) ** 2, axis=0)
            best.append(smooth[..., errors.argmin()].astype(np.float64))

        def with_quantiles(probability: Floats, mean: Floats) -> Summary:
            dispersion = _dispersion(counts, mean[earlier][seen])
            counted = CountForecast.negative_binomial(mean[origins], dispersion)
            return Summary(probability[origins], mean[origins], counted.quantiles(LEVELS) * 1.0)

        changes = np.log1p(counts) - np.log1p(self.last[earlier][seen])
        return {
            PLACE_RATE: with_quantiles(*(np.broadcast_to(r, self.last.shape) for r in self.rates)),
            MOVING_AVERAGE: with_quantiles(*best),
            LAST_VALUE: self._last_value(self.last[origins], np.sort(np.r_[changes, 0, -changes])),
        }

    def _last_value(self, last: Floats, changes: Floats) -> Summary:
        """Spread by the training periods' changes in log1p(count), pooled and made symmetric."""
        needed = np.log1p(self.threshold - 0.5) - np.log1p(last)
        quantiles = np.expm1(np.log1p(last)[..., None] + np.quantile(changes, LEVELS)).clip(0)
        return Summary(1 - np.searchsorted(changes, needed) / len(changes), last, quantiles)


def _dispersion(counts: np.ndarray, means: Floats) -> float:
    dispersion = 1.0
    for _ in range(3):
        dispersion = Dispersion().update(counts, means, dispersion)
    return dispersion
