"""Whether predicted differences in effect are real, judged on rows that were held out."""

from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import DEFAULT_LEVEL, Bools, Floats, Ints
from causecast_models.notes import Note
from causecast_models.stats.clusters import Clusters
from causecast_models.stats.influence import Estimates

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

    @classmethod
    def of(cls, predicted: Floats, residuals: "Residuals") -> "Heterogeneity":
        """Observed effects in groups sorted by the predicted effect, and a test of their trend."""
        ranks = (np.argsort(np.argsort(predicted.round(9), kind="stable")) + 0.5) / len(predicted)
        weights, groups = residuals.treatment**2, []
        for group in range(GROUPS):
            rows = (ranks * GROUPS).astype(int) == group
            expected = float(np.average(predicted[rows], weights=weights[rows] + 1e-12))
            observed = residuals.effect(rows)
            figures = np.concatenate([observed.values, *observed.interval(DEFAULT_LEVEL)]).tolist()
            groups.append(EffectGroup(group + 1, int(rows.sum()), expected, *figures))
        overall = residuals.effect()
        average, average_error = overall.values.item(), overall.std_errors.item()
        contrast = residuals.treatment * (ranks - np.average(ranks, weights=weights))
        rest = residuals.outcome - average * residuals.treatment
        p_value = replace(residuals, treatment=contrast, outcome=rest).rising_p_value()
        steps = ((1 - ranks) * STEPS).astype(int)
        gains = np.cumsum([residuals.effect(steps == k).values for k in range(STEPS)]) / STEPS
        shares = np.arange(1, STEPS + 1) / STEPS
        uplift = (UpliftPoint(*row) for row in np.c_[shares, gains, shares * gains[-1]].tolist())
        return cls(average, average_error, p_value, tuple(groups), tuple(uplift))

    @property
    def notes(self) -> list[Note]:
        message = (
            "On held-out rows, a larger predicted effect did not reliably mean a larger real one "
            f"(p = {self.p_value:.2f}). Do not rank rows by this model."
        )
        return [Note("NO_HETEROGENEITY", message)] if self.p_value > 0.05 else []


@dataclass(frozen=True)
class Residuals:
    """Each row's treatment and outcome, less their held-out predictions."""

    treatment: Floats
    outcome: Floats
    clusters: Ints | None = None
    inflation: float = 1.0
    """The factor on every variance, for values that were imputed."""

    def take(self, rows: Bools | slice) -> "Residuals":
        clusters = None if self.clusters is None else self.clusters[rows]
        return Residuals(self.treatment[rows], self.outcome[rows], clusters, self.inflation)

    def effect(self, rows: Bools | slice = np.s_[:]) -> Estimates:
        """The slope of one on the other (Robinson 1988). It weights rows by their overlap, which
        is more stable than inverse weighting."""
        treatment = self.treatment[rows]
        slope = Estimates.mean("effect", treatment * self.outcome[rows], treatment**2 + 1e-300)
        if self.clusters is not None and np.ptp(self.clusters[rows]):
            slope = slope.clustered(Clusters.of(self.clusters[rows]))
        return replace(slope, influence=slope.influence * np.sqrt(self.inflation))

    def rising_p_value(self) -> float:
        """One-sided, against a slope of 0 or less."""
        slope = self.effect()
        tail = float(slope.p_values[0]) / 2
        return (tail if slope.values[0] > 0 else 1 - tail) if slope.std_errors[0] else 1.0
