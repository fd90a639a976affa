"""How strong a hidden confounder would have to be."""

import math
from dataclasses import dataclass

MAX_BENCHMARKS = 5


def e_value(risk_ratio: float) -> float:
    """The risk ratio, with both treatment and outcome, that would explain this one away
    (VanderWeele and Ding 2017)."""
    ratio = max(risk_ratio, 1 / risk_ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))


@dataclass(frozen=True)
class Strength:
    """What a measured covariate adds to the others."""

    covariate: str
    outcome_gain: float
    """The outcome's variance that it explains, over the variance that is left."""
    treatment_gain: float
    """The relative rise in the mean square of the weights that balance the arms."""


@dataclass(frozen=True)
class Benchmark(Strength):
    bias: float
    """The most by which a missing cause as strong as this covariate could move the estimate."""
    multiple: float
    """How many times as strong it would have to be to explain the estimate away."""
    multiple_ci: float
    """And to bring the interval to no effect."""


@dataclass(frozen=True)
class Strengths:
    """A missing cause moves an estimate by at most `scale` sqrt(outcome_gain treatment_gain), and
    its outcome gain is at most 1 (Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis 2022)."""

    scale: float
    """The residuals' root mean square, times that of the weights."""
    covariates: tuple[Strength, ...]

    def robustness_value(self, size: float) -> float:
        """The share r that a missing cause would have to explain, of what is left of both the
        outcome and the weights, to make a bias of this size. It solves r^2 / (1 - r) = f^2."""
        return 2 * size / (size + math.hypot(size, 2 * self.scale)) if size else 0.0

    def benchmarks(self, size: float, size_ci: float) -> tuple[Benchmark, ...]:
        """The strongest confounders first, for an estimate and an interval this far from zero."""
        found = [
            Benchmark(
                **vars(one),
                bias=self.scale * math.sqrt(min(one.outcome_gain, 1) * one.treatment_gain),
                multiple=self._multiple(one, size),
                multiple_ci=self._multiple(one, size_ci),
            )
            for one in self.covariates
            if self.scale * one.outcome_gain * one.treatment_gain > 0
        ]
        return tuple(sorted(found, key=lambda one: (one.multiple, -one.bias))[:MAX_BENCHMARKS])

    def _multiple(self, one: Strength, size: float) -> float:
        """The k at which min(k outcome_gain, 1) k treatment_gain is (size / scale)^2."""
        needed = (size / self.scale) ** 2 / one.treatment_gain
        return max(math.sqrt(needed / one.outcome_gain), needed)
