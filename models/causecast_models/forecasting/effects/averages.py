"""Doubly robust (AIPW) averages, with errors clustered by blocks of time across all places."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.stats.clusters import Clusters
from causecast_models.stats.folds import block_length
from causecast_models.stats.influence import Estimates

WARM_UP = 7  # A judgement: the first periods have too little history to adjust for.
SUPPORT = (0.02, 0.98)  # A judgement: it caps the inverse probability weights at 50.


def supported(propensity: Floats) -> Bools:
    return (propensity >= SUPPORT[0]) & (propensity <= SUPPORT[1])


def time_blocks(periods: int) -> Ints:
    return np.arange(periods) // block_length(periods, fewest=16, longest=14)


@dataclass(frozen=True)
class Comparison:
    """Outcomes, treatments and their fitted means, [period, place]."""

    outcomes: Bools | Floats
    """Whether the outcome occurred, or its count."""
    treated: Bools
    propensity: Floats
    p0: Floats
    p1: Floats
    blocks: Ints

    @classmethod
    def from_history(
        cls,
        outcomes: Bools | Floats,
        treated: Bools,
        propensity: Floats,
        risk: Floats,
        blocks: Ints,
    ) -> "Comparison":
        """With one effect for all rows as the outcome model, around the expected `risk`."""
        residual = treated - propensity
        effect = np.sum(residual * (outcomes - risk)) / np.sum(residual**2)
        shape = risk * (1 - risk) if outcomes.dtype == bool else risk
        effects = effect * shape / np.average(shape, weights=residual**2)
        p0 = risk - propensity * effects
        return cls(outcomes, treated, propensity, p0, p0 + effects, blocks)

    def ate(self) -> Estimates:
        """A row without overlap contributes the outcome model's effect, uncorrected."""
        e = np.clip(self.propensity, *SUPPORT)
        correction = np.where(
            self.treated, (self.outcomes - self.p1) / e, (self.p0 - self.outcomes) / (1 - e)
        )
        scores = self.p1 - self.p0 + correction * supported(self.propensity)
        return self._mean("ate", scores, np.ones(scores.shape))

    def untreated_mean(self) -> Estimates:
        weights = (
            ~self.treated * supported(self.propensity) / (1 - np.clip(self.propensity, *SUPPORT))
        )
        return self._mean(
            "p0", self.p0 + weights * (self.outcomes - self.p0), np.ones(weights.shape)
        )

    def att(self) -> Estimates:
        e = np.minimum(self.propensity, SUPPORT[1])
        corrected = (self.outcomes - self.p0) * np.where(self.treated, 1, -e / (1 - e))
        scores = np.where(self.propensity > e, self.treated * (self.p1 - self.p0), corrected)
        return self._mean("att", scores, self.treated)

    def _mean(self, name: str, scores: Floats, weights: Floats | Bools) -> Estimates:
        by_period = Estimates.mean(name, scores.sum(axis=1), weights.sum(axis=1))
        return by_period.clustered(Clusters.of(self.blocks))
