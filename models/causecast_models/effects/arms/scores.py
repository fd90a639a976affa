"""The generalised propensity score: each row's probability of each arm (Imbens 2000)."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.arms.sample import ArmsSample
from causecast_models.effects.binary.propensity import check_converged
from causecast_models.errors import TooLarge
from causecast_models.progress import Progress
from causecast_models.stats.families import Multinomial
from causecast_models.stats.glm import GlmFit, fit_glm

MAX_COEFFICIENTS = 2_000
"""Each step of the fit solves a system of this size."""


@dataclass(frozen=True)
class Scores:
    chances: Floats
    """[arm, row]. One model gives all of them, so that all contrasts are of one population."""
    target: Floats
    """How much each row counts in the estimand's population."""
    weights: Floats
    """They turn each arm into that population."""
    is_tilted: bool
    """Overlap weights (Li and Li 2019) tilt the population by 1 / sum(1 / p)."""
    fit: GlmFit | None = None
    """The multinomial regression, unless the scores were learned."""

    @classmethod
    def of(
        cls, sample: ArmsSample, chances: Floats, estimand: str, fit: GlmFit | None = None
    ) -> "Scores":
        chances, is_tilted = np.maximum(chances, 1e-100), estimand == "ato"
        target = sample.sampling / np.sum(1 / chances, axis=0) if is_tilted else sample.sampling
        return cls(
            chances, target, target / np.sum(sample.members * chances, axis=0), is_tilted, fit
        )

    def influence(self, sample: ArmsSample, terms: Floats) -> Floats:
        """What each row adds, through the fitted scores, to a sum of terms that are each in
        proportion to their row's weight."""
        assert self.fit
        residuals = sample.members - self.chances
        # [arm, row]: the derivatives of the weights' logarithms in the linear predictors.
        slopes = -residuals
        if self.is_tilted:
            slopes = self.target / sample.sampling / self.chances - sample.members
        return self.fit.influence(sample.design, sample.sampling * residuals, slopes * terms)


def trial_scores(sample: ArmsSample) -> Scores:
    """Each arm's share of the rows."""
    shares = sample.members @ sample.sampling / len(sample.rows)
    return Scores.of(sample, np.broadcast_to(shares[:, None], sample.members.shape), "ate")


def fit_scores(sample: ArmsSample, estimand: str, progress: Progress) -> Scores:
    """An unpenalised multinomial regression."""
    members = sample.members
    if (size := len(members) * sample.design.basis.shape[1]) > MAX_COEFFICIENTS:
        raise TooLarge(
            "TOO_MANY_COLUMNS",
            f"The arms and covariates make {size:,} coefficients, and the limit is "
            f"{MAX_COEFFICIENTS:,}. Merge levels or drop terms.",
            field="covariates",
        )
    fit = fit_glm(
        sample.design,
        members,
        Multinomial(),
        weights=sample.sampling,
        ridge=1e-9,  # No class is a reference, and this spares each step a pseudo-inverse.
        on_step=lambda step: progress("Fitting the propensity scores", 1 - 0.7**step),
    )
    check_converged(fit)
    return Scores.of(sample, fit.mean, estimand, fit)
