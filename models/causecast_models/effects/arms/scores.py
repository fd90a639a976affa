"""The generalised propensity score: each row's probability of each arm (Imbens 2000)."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.arms.sample import ArmsSample
from causecast_models.errors import TooLarge, Unanswerable
from causecast_models.progress import Progress
from causecast_models.stats.families import Multinomial
from causecast_models.stats.glm import GlmFit, fit_glm

MAX_COEFFICIENTS = 2_000
"""Each step of the fit solves a system of this size."""


@dataclass(frozen=True)
class Scores:
    fit: GlmFit
    """One unpenalised multinomial regression, so that all contrasts are of one population."""
    residuals: Floats
    """[arm, row], times the sampling weights."""
    target: Floats
    """How much each row counts in the estimand's population."""
    weights: Floats
    """They turn each arm into that population."""
    slopes: Floats
    """[arm, row]: the derivatives of the weights' logarithms in the linear predictors."""

    def influence(self, sample: ArmsSample, terms: Floats) -> Floats:
        """What each row adds, through the fitted scores, to a sum of terms that are each in
        proportion to their row's weight."""
        return self.fit.influence(sample.design, self.residuals, self.slopes * terms)


def fit_scores(sample: ArmsSample, estimand: str, progress: Progress) -> Scores:
    """Overlap weights (Li and Li 2019) tilt the population by 1 / sum(1 / p)."""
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
        on_step=lambda step: progress("Fitting the propensity scores", 1 - 0.7**step),
    )
    if not fit.converged:
        raise Unanswerable(
            "NO_CONVERGENCE",
            "The propensity scores do not settle. Drop high powers, or take logarithms of "
            "covariates with extreme values.",
            field="covariates",
        )
    scores = np.maximum(fit.mean, 1e-100)
    residuals: Floats = members - scores
    own = np.sum(members * scores, axis=0)
    target, slopes = sample.sampling, -residuals
    if estimand == "ato":
        tilt = 1 / np.sum(1 / scores, axis=0)
        target, slopes = target * tilt, tilt / scores - members
    return Scores(fit, sample.sampling * residuals, target, target / own, slopes)
