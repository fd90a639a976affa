"""Doubly robust averages, with errors clustered by blocks of time across all places."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from causecast_models.arrays import Z_95, Bools, Floats, Ints

SUPPORT = (0.02, 0.98)
LONGEST_BLOCK = 14
FEWEST_BLOCKS = 16


def supported(propensity: Floats) -> Bools:
    return (propensity >= SUPPORT[0]) & (propensity <= SUPPORT[1])


def time_blocks(periods: int) -> Ints:
    return np.arange(periods) // int(np.clip(periods // FEWEST_BLOCKS, 1, LONGEST_BLOCK))


@dataclass(frozen=True)
class Average:
    value: float
    influence: Floats
    """[block]: what each block adds to the error."""

    @classmethod
    def of(cls, scores: Floats, weights: Floats | Bools, blocks: Ints) -> "Average":
        """sum(scores) / sum(weights), over [period, place]."""
        sums, sizes = (np.bincount(blocks, part.sum(axis=1)) for part in (scores, weights))
        value = sums.sum() / sizes.sum()
        return cls(float(value), (sums - value * sizes) / sizes.sum())

    @property
    def std_error(self) -> float:
        """Scaled so that the normal interval equals Student's on this many blocks."""
        blocks = len(self.influence)
        widening = stdtrit(blocks - 1, 0.975) / Z_95 * np.sqrt(blocks / (blocks - 1))
        return float(np.linalg.norm(self.influence) * widening)

    def __sub__(self, other: "Average") -> "Average":
        return Average(self.value - other.value, self.influence - other.influence)


@dataclass(frozen=True)
class Comparison:
    """Outcomes, treatments and their fitted probabilities, [period, place]."""

    outcomes: Bools
    treated: Bools
    propensity: Floats
    p0: Floats
    p1: Floats
    blocks: Ints

    @classmethod
    def from_history(
        cls, outcomes: Bools, treated: Bools, propensity: Floats, risk: Floats, blocks: Ints
    ) -> "Comparison":
        """With one effect for all rows as the outcome model, around the expected `risk`."""
        residual = treated - propensity
        effect = np.sum(residual * (outcomes - risk)) / np.sum(residual**2)
        shape = risk * (1 - risk)
        effects = effect * shape / np.average(shape, weights=residual**2)
        p0 = risk - propensity * effects
        return cls(outcomes, treated, propensity, p0, p0 + effects, blocks)

    def ate(self) -> Average:
        """A row without overlap contributes the outcome model's effect, uncorrected."""
        e = np.clip(self.propensity, *SUPPORT)
        correction = np.where(
            self.treated, (self.outcomes - self.p1) / e, (self.p0 - self.outcomes) / (1 - e)
        )
        scores = self.p1 - self.p0 + correction * supported(self.propensity)
        return Average.of(scores, np.ones(scores.shape), self.blocks)

    def att(self) -> Average:
        e = np.minimum(self.propensity, SUPPORT[1])
        corrected = (self.outcomes - self.p0) * np.where(self.treated, 1, -e / (1 - e))
        scores = np.where(self.propensity > e, self.treated * (self.p1 - self.p0), corrected)
        return Average.of(scores, self.treated, self.blocks)
