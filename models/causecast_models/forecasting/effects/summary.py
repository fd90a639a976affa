"""A treatment's average effects, and the checks that say how far to trust them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causecast_models.arrays import Z_95, Floats
from causecast_models.errors import quote
from causecast_models.forecasting.effects.averages import SUPPORT, Comparison, supported
from causecast_models.forecasting.inputs.treatments import Treatment
from causecast_models.notes import Note
from causecast_models.sensitivity import e_value
from causecast_models.stats.influence import Estimates

# Judgements, not tuned. CHECK_Z is about a two-sided test at 1%.
WARN_UNSUPPORTED = 0.05
WITHHOLD_UNSUPPORTED = 0.25
CHECK_Z = 2.6
MIN_CONCERN = 0.01
"""Of a probability, or as a share of the mean count."""
USUAL_OUTCOME = 0.9
"""An outcome commoner than this is checked by its count, as its probability can hardly move."""

Interval = tuple[float, float, float]


@dataclass(frozen=True)
class EffectSummary:
    """Changes in the outcome's probability, and in its count, over the training periods.

    None is withheld.
    """

    treatment: str
    kind: str
    lead: int
    treated: int
    checks: tuple[Note, ...]
    """Those that failed."""
    timing: str = ""
    naive: float | None = None
    ate: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    att: float | None = None
    att_ci_low: float | None = None
    att_ci_high: float | None = None
    unsupported_share: float | None = None
    history_only: float | None = None
    placebo: float | None = None
    placebo_std_error: float | None = None
    e_value: float | None = None
    e_value_ci: float | None = None
    count_ate: float | None = None
    count_low: float | None = None
    count_high: float | None = None
    count_att: float | None = None
    count_att_low: float | None = None
    count_att_high: float | None = None
    rate_ratio: float | None = None
    rate_ratio_low: float | None = None
    rate_ratio_high: float | None = None
    count_naive: float | None = None
    count_history_only: float | None = None
    count_placebo: float | None = None
    elasticity: float | None = None
    elasticity_low: float | None = None
    elasticity_high: float | None = None
    confounding_allowance: float = 0.0
    """The bias allowed for same-period causes that the log does not show."""
    count_allowance: float = 0.0
    """The same, as a share of the mean count."""

    @classmethod
    def of(
        cls, treatment: Treatment, lead: int, treated: int, checks: Iterable[Note], **figures: float
    ) -> "EffectSummary":
        name, kind, timing = treatment.event_type, treatment.kind, treatment.timing
        return cls(name, kind, lead, treated, tuple(checks), timing, **figures)

    @property
    def is_clear(self) -> bool:
        """Whether any of its intervals excludes no effect."""
        intervals = (
            (self.ci_low, self.ci_high),
            (self.att_ci_low, self.att_ci_high),
            (self.count_low, self.count_high),
            (self.count_att_low, self.count_att_high),
            (self.elasticity_low, self.elasticity_high),
        )
        return any(low and high and low * high > 0 for low, high in intervals)


@dataclass(frozen=True)
class Averages:
    """One scale's comparisons: of the outcome's probability, or of its count.

    The intervals allow for hidden confounding as large as the bias that adjusting for the same
    period removed (the equal selection of Altonji, Elder and Taber 2005).
    """

    adjusted: Comparison
    from_history: Comparison
    same_period: Comparison
    """The placebo: of the last period that the treatment cannot have acted on."""
    model_error: Floats
    """[period, place]: the standard error of the outcome model's effect."""

    @cached_property
    def unsupported_share(self) -> float:
        return float(np.mean(~supported(self.adjusted.propensity)))

    @property
    def has_ate(self) -> bool:
        return self.unsupported_share <= WITHHOLD_UNSUPPORTED

    @property
    def has_att(self) -> bool:
        return bool(self._unmatched[self.adjusted.treated].mean() <= WITHHOLD_UNSUPPORTED)

    @cached_property
    def ate(self) -> Interval:
        extrapolated = self.model_error * ~supported(self.adjusted.propensity)
        return self._interval(self.adjusted.ate(), float(extrapolated.mean()))

    @cached_property
    def att(self) -> Interval:
        extrapolated = (self.model_error * self._unmatched)[self.adjusted.treated]
        return self._interval(self.adjusted.att(), float(extrapolated.mean()))

    @property
    def main(self) -> Interval:
        """The ATE or, where that is withheld, the ATT. The properties below refer to it."""
        return self.ate if self.has_ate else self.att

    @cached_property
    def baseline(self) -> float:
        """The mean with the treatment withheld."""
        rows = self.adjusted
        if self.has_ate:
            return max(float(rows.untreated_mean().values[0]), 1e-6)
        return max(float(rows.outcomes[rows.treated].mean()) - self.att[0], 1e-6)

    @property
    def ratio(self) -> Interval:
        estimate, low, high = (max(1 + change / self.baseline, 1e-6) for change in self.main)
        return estimate, low, high

    @cached_property
    def history_only(self) -> Estimates:
        return self._estimand(self.from_history)

    @cached_property
    def placebo(self) -> tuple[float, float]:
        return _normal(self._estimand(self.same_period))

    @cached_property
    def gap(self) -> tuple[float, float]:
        both = Estimates.join([self.history_only, self._estimand(self.adjusted)])
        return _normal(both.linear(["gap"], np.array([[1, -1]])))

    @property
    def allowance(self) -> float:
        return float(np.sqrt(max(self.gap[0] ** 2 - self.gap[1] ** 2, 0)))

    @property
    def _unmatched(self) -> np.ndarray:
        return self.adjusted.propensity > SUPPORT[1]

    def _estimand(self, comparison: Comparison) -> Estimates:
        return comparison.ate() if self.has_ate else comparison.att()

    def _interval(self, average: Estimates, extrapolated: float) -> Interval:
        value, std_error = _normal(average)
        half = Z_95 * float(np.hypot(std_error, extrapolated)) + self.allowance
        return value, value - half, value + half


def withheld(treatment: Treatment, lead: int, times: int, reason: str, why: str) -> EffectSummary:
    note = Note(reason, f"No effect of {quote(treatment.event_type)} can be estimated: {why}.")
    return EffectSummary.of(treatment, lead, times, [note])


def summarise(treatment: Treatment, lead: int, chance: Averages, count: Averages) -> EffectSummary:
    treated, outcomes = chance.adjusted.treated, chance.adjusted.outcomes
    checked, unit = (count, count.baseline) if outcomes.mean() > USUAL_OUTCOME else (chance, 1.0)
    figures = {"placebo": chance.placebo[0], "placebo_std_error": chance.placebo[1]}
    figures["count_placebo"] = count.placebo[0]
    for name, seen in (("naive", outcomes), ("count_naive", count.adjusted.outcomes)):
        figures[name] = float(seen[treated].mean() - seen[~treated].mean())
    for is_known, values, names in (
        (chance.has_ate, chance.ate, ("ate", "ci_low", "ci_high")),
        (chance.has_att, chance.att, ("att", "att_ci_low", "att_ci_high")),
        (chance.has_ate, count.ate, ("count_ate", "count_low", "count_high")),
        (chance.has_att, count.att, ("count_att", "count_att_low", "count_att_high")),
    ):
        figures |= dict(zip(names, values, strict=True)) if is_known else {}
    if chance.has_ate or chance.has_att:
        names = "rate_ratio", "rate_ratio_low", "rate_ratio_high"
        figures |= dict(zip(names, count.ratio, strict=True)) | e_values(*checked.ratio)
        figures["history_only"] = float(chance.history_only.values[0])
        figures["count_history_only"] = float(count.history_only.values[0])
    name = quote(treatment.event_type)
    return EffectSummary.of(
        treatment,
        lead,
        int(treated.sum()),
        [*_overlap_check(name, chance), *_confounding_checks(treatment, lead, checked, unit)],
        unsupported_share=chance.unsupported_share,
        confounding_allowance=chance.allowance,
        count_allowance=count.allowance / count.baseline,
        **figures,
    )


def e_values(ratio: float, low: float, high: float) -> dict[str, float]:
    return {"e_value": e_value(ratio), "e_value_ci": e_value(float(np.clip(1, low, high)))}


def _normal(average: Estimates) -> tuple[float, float]:
    """The value, and a standard error widened so that the normal interval equals Student's."""
    return float(average.values[0]), float(average.margins(0.95)[0] / Z_95)


def _confounding_checks(
    treatment: Treatment, lead: int, averages: Averages, unit: float
) -> list[Note]:
    def is_significant(value: float, std_error: float) -> bool:
        return abs(value) > max(CHECK_Z * std_error, MIN_CONCERN * unit)

    name, checks, (placebo, placebo_error) = quote(treatment.event_type), [], averages.placebo
    if is_significant(placebo, placebo_error):
        scale = "outcome" if averages.adjusted.outcomes.dtype == bool else "outcome's count"
        period = "its own period" if treatment.first_lead else "the period before"
        message = (
            f"{name} goes with the {scale} in {period} ({placebo:+.3f}, SE "
            f"{placebo_error:.3f}), so it may react to events rather than cause them. The "
            "estimates adjust only for that period's recorded events."
        )
        checks.append(Note("PLACEBO_FAILED", message))
    if (averages.has_ate or averages.has_att) and is_significant(*averages.gap):
        message = (
            f"At lead {lead}, {name} shows {averages.history_only.values[0]:+.3f} given history "
            f"alone and {averages.main[0]:+.3f} given the rest of its own period too; the "
            "intervals allow for the gap. If it acts through other events or covariates, name "
            "them as mediators."
        )
        checks.append(Note("ESTIMATES_DISAGREE", message))
    return checks


def _overlap_check(name: str, averages: Averages) -> list[Note]:
    if (share := averages.unsupported_share) <= WARN_UNSUPPORTED:
        return []
    consequence = "The ATE and the ATT are withheld."
    if averages.has_ate:
        consequence = "There the ATE rests on the model alone."
    elif averages.has_att:
        consequence = "The ATE is withheld; the ATT is the effect where it was in fact applied."
    return [
        Note(
            "POOR_OVERLAP" if averages.has_ate else "NO_OVERLAP",
            f"In {share:.0%} of place-periods {name} is almost never, or almost always, applied, "
            f"so there is nothing to compare with. {consequence}",
        )
    ]
