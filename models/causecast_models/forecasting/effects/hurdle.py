"""How an effect moves the outcome's distribution, so that its chance and its count always agree.

The distribution has three parts: the chance of any event, the mean count given any, and the chance
of reaching the threshold. A part's *position* is the log mean of the negative binomial in which it
would have its value. An effect s adds `loading * s` to each position. With loadings of 1 it
multiplies the rate by exp(s), and with others it may change how often events occur but not how
many there then are (a hurdle model; Mullahy 1986).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, expit, logit

from causecast_models.arrays import Floats
from causecast_models.stats.families import MAX_LOG_MEAN

MIN_CHANCE = 1e-7  # About the precision of a single float near 1.
DISPERSIONS = (1e-6, 5.0)
_LOG_MEANS = np.linspace(-9, MAX_LOG_MEAN, 1701)
_LOGITS = np.linspace(-14, 14, 561)


@dataclass(frozen=True)
class Hurdle:
    """Positions are [part, ...]. With a threshold of 1, the third part is left out."""

    threshold: int
    dispersion: float
    """Of the negative binomial, whose variance is mean + dispersion * mean^2."""

    def positions(self, chance: Floats, positive: Floats, mean: Floats) -> Floats:
        """The reverse of `outcomes`."""
        positive = np.clip(positive, MIN_CHANCE, 1 - MIN_CHANCE)
        rate = np.expm1(-self.dispersion * np.log1p(-positive.astype(np.float64)))
        excess = np.log(np.maximum(mean / positive - 1, 1e-30))
        parts = [np.log(rate / self.dispersion), np.interp(excess, self._log_excess, _LOG_MEANS)]
        if self.threshold > 1:
            parts.append(np.interp(logit(chance), _LOGITS, self._threshold_positions))
        return np.stack(parts)

    def outcomes(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        """The chance of reaching the threshold, that of any event, and the mean count."""
        rates = _rates(positions[:2])
        positive, given = self._positive(rates)
        mean = positive * np.maximum(rates[1] / given, 1)
        if self.threshold == 1:
            return positive, positive, mean
        # Markov's inequality bounds the third part by the others.
        most = np.minimum(positive, mean / self.threshold)
        return np.minimum(self._reached(positions[2]), most), positive, mean

    def elasticity(self, positions: Floats) -> Floats:
        """Of the mean, when all positions move alike. It is 1 for a negative binomial, and is more
        for a wider distribution, whose first two parts lie apart."""
        rates = _rates(positions[:2])
        chances = self._positive(rates)
        hazard = rates * (1 - chances) / (chances * (1 + self.dispersion * rates))
        return np.asarray(np.maximum(1 + hazard[0] - hazard[1], 1))

    def scores(self, positions: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """[part, ...]: each row's score and Fisher information, with respect to its position."""
        rates, occurred = _rates(positions[:2]), counts > 0
        chances, damping = self._positive(rates), 1 / (1 + self.dispersion * rates)
        slope, size = rates * damping / chances, rates[1] / chances[1]
        hazard = slope * (1 - chances)
        scores = [(occurred - chances[0]) * slope[0], occurred * (counts - size) * damping[1]]
        informations = [
            hazard[0] * chances[0] * slope[0],
            chances[0] * size * np.maximum(1 - hazard[1], 0) * damping[1],
        ]
        if self.threshold > 1:
            chance = self._reached(positions[2])
            steepness = np.gradient(_LOGITS, self._threshold_positions)
            steepness = np.interp(positions[2], self._threshold_positions, steepness)
            scores.append(((counts >= self.threshold) - chance) * steepness)
            informations.append(chance * (1 - chance) * steepness**2)
        return np.stack(scores), np.stack(informations)

    def dispersed_as(self, positions: Floats, counts: Floats) -> "Hurdle":
        """With the dispersion that the counts above 0 show, by the method of moments."""
        rates, counts = _rates(positions[1][counts > 0]), counts[counts > 0]
        size = rates / self._positive(rates)
        weights, poisson = (1 + size) ** -2, size * (1 + rates - size)
        excess = np.sum(weights * ((counts - size) ** 2 - poisson))
        estimate = excess / (np.sum(weights * size * rates) + 1e-9)
        return replace(self, dispersion=float(np.clip(estimate, *DISPERSIONS)))

    def _positive(self, rates: Floats) -> Floats:
        return np.asarray(-np.expm1(-np.log1p(self.dispersion * rates) / self.dispersion))

    def _reached(self, positions: Floats) -> Floats:
        return np.asarray(expit(np.interp(positions, self._threshold_positions, _LOGITS)))

    @cached_property
    def _log_excess(self) -> Floats:
        rates = np.exp(_LOG_MEANS)
        return np.asarray(np.log(rates / self._positive(rates) - 1))

    @cached_property
    def _threshold_positions(self) -> Floats:
        """With shape r and q = mean / (mean + r), P(count >= k) is I_q(k, r)."""
        shape = 1 / self.dispersion
        q = betaincinv(self.threshold, shape, expit(_LOGITS))
        return np.asarray(np.log(shape * q / betaincinv(shape, self.threshold, expit(-_LOGITS))))


def _rates(positions: Floats) -> Floats:
    return np.exp(np.clip(positions, -MAX_LOG_MEAN, MAX_LOG_MEAN))
