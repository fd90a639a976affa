"""The two arms' means and their difference, from one table or pooled over its imputations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.stats.influence import Estimates, critical_value, p_value


@dataclass(frozen=True)
class Effect:
    means: Estimates
    """Clustered, if the sample is."""
    difference: Estimates
    """Treated less control, with the variance that the options ask for."""
    added_variance: float
    """For rare events and heavy tails. It is taken as known, so its quantile is the normal's."""
    level: float

    @classmethod
    def pool(cls, effects: Sequence["Effect"]) -> "Effect":
        """By Rubin's rules."""
        return cls(
            Estimates.pool([one.means for one in effects]),
            Estimates.pool([one.difference for one in effects]),
            float(np.mean([one.added_variance for one in effects])),
            effects[0].level,
        )

    def compact(self) -> "Effect":
        return replace(self, means=self.means.compact(), difference=self.difference.compact())

    @property
    def value(self) -> float:
        return float(self.difference.values[0])

    @property
    def std_error(self) -> float:
        return float(np.sqrt(self.difference.std_errors[0] ** 2 + self.added_variance))

    @property
    def half_width(self) -> float:
        return self._half_width(self.level)

    @property
    def p_value(self) -> float:
        """One less the level at which the interval just reaches zero."""
        statistic, freedom = self.value / (self.std_error + 1e-150), self.difference.freedoms[0]
        low, high = p_value(statistic), p_value(statistic, freedom)
        if not self.added_variance or high < 1e-12:
            return high
        while high > low * (1 + 1e-9) and high > 1e-15:
            middle = float(np.sqrt(max(low, 1e-16) * high))
            is_wide = self._half_width(1 - middle) > abs(self.value)
            low, high = (middle, high) if is_wide else (low, middle)
        return high

    def _half_width(self, level: float) -> float:
        added = critical_value(level) * np.sqrt(self.added_variance)
        return float(np.hypot(self.difference.margins(level)[0], added))


class EffectPool:
    """Gathers an analysis's effects over the imputations, without keeping each one's rows.

    Each imputation matches rows afresh, so their average has less of matching's own noise than any
    one of them. Rubin's rules would count that noise twice. They are therefore applied to a
    smooth estimate (weighting), and the variance of the averaged noise is added to theirs.
    """

    def __init__(self) -> None:
        self._effects: list[Effect] = []
        self._smooth: list[Estimates] = []
        self._totals: Floats | float = 0.0

    def add(self, effect: Effect, influences: tuple[Estimates, Estimates] | None = None) -> None:
        """`influences` are the matched and the smooth means, over the same units every time."""
        self._effects.append(effect.compact())
        if influences:
            self._smooth.append(influences[1].compact())
            self._totals += np.array([one.influence for one in influences])

    def result(self) -> Effect:
        plain, count = Effect.pool(self._effects), len(self._effects)
        if not self._smooth:
            return plain
        matched, smooth = np.asarray(self._totals) / count
        within = np.mean([one.covariance for one in self._smooth], axis=0)
        variances, axes = np.linalg.eigh(matched @ matched.T + within - smooth @ smooth.T)
        root = axes * np.sqrt(np.maximum(variances, 0))
        shift = plain.means.values - np.mean([one.values for one in self._smooth], axis=0)
        means = [replace(one, values=one.values + shift, influence=root) for one in self._smooth]
        effects = [replace(plain, means=one, difference=one.against("control")) for one in means]
        # Extreme weights can make the smooth estimate the noisier one.
        return min(plain, Effect.pool(effects), key=lambda one: one.half_width)
