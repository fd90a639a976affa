"""What an estimator for two arms takes and gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.matching.sets import Matching
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.propensity import Propensity
from causecast_models.effects.binary.sample import ARMS, BinarySample
from causecast_models.effects.outcome_models import Estimate, LinearFit, Mean, fit_outcome
from causecast_models.progress import Progress
from causecast_models.stats.influence import Estimates


@dataclass(frozen=True)
class Problem:
    sample: BinarySample
    propensity: Propensity
    target: Floats
    """How much each row counts in the estimand's population."""
    options: StudyOptions
    progress: Progress

    def fit_outcome(self, arm: Bools) -> LinearFit:
        fit = LinearFit.of if self.options.outcome_model == "linear" else fit_outcome
        return fit(self.sample, arm, self.sample.sampling, self.target)


@dataclass(frozen=True)
class BinaryEstimate(Estimate):
    std_error: float | None = None
    """Of the effect, for a variance option that is not a sum of influences."""
    matching: Matching | None = None
    propensity: Propensity | None = None
    """The estimator's own, if it did not use the logistic one."""
    residuals: Floats | None = None
    """Of the outcome, if the estimator learned its shape."""
    bias: float = 0.0
    """The likely size of the effect's bias, which its interval allows for."""


class Estimator(NamedTuple):
    """A method, and the options that it supports."""

    run: Callable[[Problem], BinaryEstimate]
    variances: tuple[str, ...] = ("full",)
    estimands: tuple[str, ...] = ("att", "ate", "atc")


def by_arm(means: Iterable[Mean]) -> Estimates:
    return Estimates.of(dict(zip(ARMS, means, strict=True)))
