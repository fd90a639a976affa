"""Whether predicted differences in effect are real, judged on rows that were held out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from causecast_models.arrays import Z_95, Floats
from causecast_models.notes import Note

GROUPS = 5
STEPS = 10


@dataclass(frozen=True)
class EffectGroup:
    quantile: int
    rows: int
    predicted: float
    observed: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True)
class UpliftPoint:
    """The gain for each row of the population from treating this share of it."""

    share: float
    targeted: float
    random: float


@dataclass(frozen=True)
class Heterogeneity:
    average: float
    average_std_error: float
    p_value: float
    """One-sided, against the observed effect not rising with the predicted one."""
    groups: tuple[EffectGroup, ...]
    uplift: tuple[UpliftPoint, ...]

    @property
    def notes(self) -> list[Note]:
        message = (
            "On held-out rows, a larger predicted effect did not reliably mean a larger real one "
            f"(p = {self.p_value:.2f}). Do not rank rows by this model."
        )
        return [Note("NO_HETEROGENEITY", message)] if self.p_value > 0.05 else []


def judge_heterogeneity(
    predicted: Floats, treatment_residual: Floats, outcome_residual: Floats
) -> Heterogeneity:
    """An observed effect is the slope of the outcome's residual on that of the treatment.

    That weights rows by their overlap, which is more stable than inverse weighting. The groups and
    the test follow Chernozhukov, Demirer, Duflo and Fernandez-Val (2018).
    """
    ranks = (np.argsort(np.argsort(predicted.round(9), kind="stable")) + 0.5) / len(predicted)
    groups = []
    for group in range(GROUPS):
        rows = np.flatnonzero((ranks * GROUPS).astype(int) == group)
        effect, error = _slope(treatment_residual[rows], outcome_residual[rows])
        expected = float(np.average(predicted[rows], weights=treatment_residual[rows] ** 2 + 1e-12))
        groups.append(
            EffectGroup(
                group + 1, len(rows), expected, effect, effect - Z_95 * error, effect + Z_95 * error
            )
        )

    average, average_error = _slope(treatment_residual, outcome_residual)
    contrast = treatment_residual * (ranks - np.average(ranks, weights=treatment_residual**2))
    trend, trend_error = _slope(contrast, outcome_residual - average * treatment_residual)

    shares, tenth = np.arange(1, STEPS + 1) / STEPS, ((1 - ranks) * STEPS).astype(int)
    gains = (
        np.cumsum(
            [
                _slope(treatment_residual[tenth == k], outcome_residual[tenth == k])[0]
                for k in range(STEPS)
            ]
        )
        / STEPS
    )
    uplift = (
        UpliftPoint(float(s), float(gain), float(s * gains[-1]))
        for s, gain in zip(shares, gains, strict=True)
    )
    p_value = float(ndtr(-trend / trend_error)) if trend_error else 1.0
    return Heterogeneity(average, average_error, p_value, tuple(groups), tuple(uplift))


def _slope(x: Floats, y: Floats) -> tuple[float, float]:
    total = x @ x + 1e-300
    slope = x @ y / total
    return float(slope), float(np.linalg.norm(x * (y - slope * x)) / total)
