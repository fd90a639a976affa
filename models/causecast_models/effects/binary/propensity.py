"""The propensity score: each row's probability of treatment, given its covariates."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.errors import Unanswerable
from causecast_models.progress import Progress
from causecast_models.stats.families import Logistic
from causecast_models.stats.glm import GlmFit, fit_glm

if TYPE_CHECKING:
    from causecast_models.effects.learning.nuisance import Learner


@dataclass(frozen=True)
class Propensity:
    logits: Floats
    scores: Floats
    likelihood_ratio: float
    """Twice the gain in log-likelihood over a constant score."""

    @classmethod
    def of(cls, sample: BinarySample, logits: Floats) -> "Propensity":
        scores, losses = Logistic().evaluate(logits, sample.treated)
        return Propensity(logits, scores, _likelihood_ratio(sample, sample.sampling @ losses))

    def influence(self, sample: BinarySample, slopes: Floats) -> Floats:
        """What each row adds, through the fitted score, to the error of an estimate whose
        derivatives with respect to the rows' logits are `slopes`. A given score adds nothing."""
        return np.zeros_like(slopes)


@dataclass(frozen=True)
class LearnedPropensity(Propensity):
    learner: "Learner"


@dataclass(frozen=True)
class LogisticPropensity(Propensity):
    fit: GlmFit

    def influence(self, sample: BinarySample, slopes: Floats) -> Floats:
        residuals = sample.sampling * (sample.treated - self.scores)
        return self.fit.influence(sample.design, residuals, slopes)


def fit_propensity(sample: BinarySample, progress: Progress) -> LogisticPropensity:
    """An unpenalised logistic regression."""
    fit = fit_glm(
        sample.design,
        sample.treated,
        Logistic(),
        weights=sample.sampling,
        on_step=lambda step: progress("Fitting the propensity score", 1 - 0.7**step),
    )
    check_converged(fit)
    return LogisticPropensity(fit.linear, fit.mean, _likelihood_ratio(sample, fit.loss), fit)


def check_converged(fit: GlmFit) -> None:
    if not fit.converged:
        advice = "Drop high powers, or take logarithms of covariates with extreme values."
        message = f"The propensity score does not settle. {advice}"
        raise Unanswerable("NO_CONVERGENCE", message, field="covariates")


def learn_propensity(sample: BinarySample, progress: Progress) -> LearnedPropensity:
    """A logistic regression on whichever curves, steps and products the data call for."""
    from causecast_models.effects.learning.nuisance import Learner  # Only it needs scipy.

    progress("Learning the propensity score", 0)
    learner = Learner.of(sample)
    score = Propensity.of(sample, learner.logits(sample.treated))
    return LearnedPropensity(score.logits, score.scores, score.likelihood_ratio, learner)


def known_propensity(sample: BinarySample, _: Progress) -> Propensity:
    """A trial's own chances."""
    assert sample.trial
    controls, treated = np.log(sample.trial.chances(sample.arms))
    return Propensity.of(sample, treated - controls)


def _likelihood_ratio(sample: BinarySample, loss: float | Floats) -> float:
    rows = len(sample.rows)
    share = sample.sampling @ sample.treated / rows
    null_loss = -rows * (share * np.log(share) + (1 - share) * np.log1p(-share))
    return float(2 * (null_loss - loss))
