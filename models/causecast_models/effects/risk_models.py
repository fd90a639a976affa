"""A logistic model of a yes-or-no outcome within one arm, in place of the linear one."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.outcome_models import MAX_LEVERAGE, LinearFit
from causecast_models.effects.sample import Sample
from causecast_models.stats.design import Matrix, invert
from causecast_models.stats.families import Logistic
from causecast_models.stats.glm import GlmFit, fit_glm

RIDGE = 0.1
"""A normal prior of about 3 logits for each standard deviation of a covariate. It keeps the fit
finite where covariates separate the events, as that of Gelman and others (2008) does."""


@dataclass(frozen=True)
class LogisticFit(LinearFit):
    """To first order it too is linear in the arm's outcomes, through the slopes p (1 - p)."""

    def enlarged_residuals(self, sample: Sample) -> Floats:
        leverage = self.weights * self._slopes * sample.design.quadratic(self.inverse)
        return np.asarray(self.residuals / np.sqrt(1 - np.minimum(leverage, MAX_LEVERAGE)))

    def implied_weights(self, sample: Sample, totals: Floats) -> Floats:
        return super().implied_weights(sample, totals * self._slopes)

    @property
    def _slopes(self) -> Floats:
        return self.predictions * (1 - self.predictions)


def fit_outcome(sample: Sample, arm: Bools, weights: Floats, target: Floats) -> LinearFit:
    """As `LinearFit.of`, but logistic for an outcome of 0 and 1, whose risk no line can follow."""
    linear = LinearFit.of(sample, arm, weights, target)
    if not sample.has_binary_outcome or sample.design.basis.shape[1] == 1:
        return linear
    design = sample.design
    own = Matrix(design.basis.T @ design.matrix.compress(arm, axis=1))
    offset, fit = fit_risk(own, sample.outcome[arm], weights[arm])
    risks = Logistic().mean(offset + design.combine(fit.coefficients))
    residuals = arm * (sample.outcome - risks)
    return LogisticFit(risks, residuals, linear.weights, invert(fit.information))


def fit_risk(design: Matrix, events: Floats, weights: Floats) -> tuple[float, GlmFit]:
    """The logit of the average risk, and a fit with that offset, on columns of unit scale."""
    offset = float(np.log((weights @ events + 0.5) / (weights @ (1 - events) + 0.5)))
    offsets = np.full(len(events), offset)
    return offset, fit_glm(design, events, Logistic(), weights=weights, offset=offsets, ridge=RIDGE)
