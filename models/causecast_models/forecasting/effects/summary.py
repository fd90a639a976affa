"""A treatment's average effects, and the checks that say how far to trust them."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Z_95, Floats
from causecast_models.errors import quote
from causecast_models.forecasting.effects.averages import SUPPORT, Comparison, supported
from causecast_models.forecasting.features.treatments import Treatment
from causecast_models.notes import Note
from causecast_models.sensitivity import e_value
from causecast_models.stats.influence import Estimates

# Judgements, not tuned. CHECK_Z is about a two-sided test at 1%.
WARN_UNSUPPORTED = 0.05
WITHHOLD_UNSUPPORTED = 0.25
CHECK_Z = 2.6
SMALLEST_CONCERN = 0.01


@dataclass(frozen=True)
class EffectSummary:
    """Changes in the outcome's probability over the training periods. None is withheld."""

    treatment: str
    kind: str
    lead: int
    treated: int
    checks: tuple[Note, ...]
    """Those that failed."""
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
    confounding_allowance: float = 0.0
    """The bias allowed for same-period causes that the log does not show."""


def withheld(treatment: Treatment, lead: int, times: int, reason: str, why: str) -> EffectSummary:
    note = Note(reason, f"No effect of {quote(treatment.event_type)} can be estimated: {why}.")
    return EffectSummary(treatment.event_type, treatment.kind, lead, times, (note,))


def summarise(
    treatment: Treatment,
    lead: int,
    adjusted: Comparison,
    from_history: Comparison,
    same_period: Comparison,
    model_error: Floats,
) -> EffectSummary:
    """The checks and the E-value concern the ATE or, where that is withheld, the ATT.

    The intervals allow for hidden confounding as large as the bias that adjusting for the same
    period removed (the equal selection of Altonji, Elder and Taber 2005).
    """
    treated, outcomes = adjusted.treated, adjusted.outcomes
    unsupported = ~supported(adjusted.propensity)
    unmatched = adjusted.propensity > SUPPORT[1]
    has_ate = unsupported.mean() <= WITHHOLD_UNSUPPORTED
    has_att = unmatched[treated].mean() <= WITHHOLD_UNSUPPORTED
    estimand = Comparison.ate if has_ate else Comparison.att
    both = Estimates.join([estimand(from_history), estimand(adjusted)])
    history_only, (placebo, placebo_error) = float(both.values[0]), _normal(estimand(same_period))
    gap, gap_error = _normal(both.linear(["gap"], np.array([[1, -1]])))
    allowance = float(np.sqrt(max(gap**2 - gap_error**2, 0)))

    def interval(average: Estimates, extrapolated: float) -> tuple[float, float, float]:
        value, std_error = _normal(average)
        half = Z_95 * float(np.hypot(std_error, extrapolated)) + allowance
        return value, value - half, value + half

    ate = interval(adjusted.ate(), float(np.mean(model_error * unsupported)))
    att = interval(adjusted.att(), float(np.mean((model_error * unmatched)[treated])))
    estimate, low, high = ate if has_ate else att
    baseline = float(adjusted.p0.mean() if has_ate else adjusted.p0[treated].mean())

    name = quote(treatment.event_type)
    checks = _overlap_check(name, float(unsupported.mean()), has_ate, has_att)
    if _is_significant(placebo, placebo_error):
        checks.append(
            Note(
                "PLACEBO_FAILED",
                f"{name} goes with the outcome in its own period ({placebo:+.3f}, SE "
                f"{placebo_error:.3f}), so it may react to events rather than cause them. The "
                "estimates adjust only for that period's recorded events.",
            )
        )
    has_any = has_ate or has_att
    if has_any and _is_significant(gap, gap_error):
        checks.append(
            Note(
                "ESTIMATES_DISAGREE",
                f"At lead {lead}, {name} shows {history_only:+.3f} given history alone and "
                f"{estimate:+.3f} given the rest of its own period too; the intervals allow for "
                "the gap. If it acts through other events or covariates, name them as mediators.",
            )
        )
    return EffectSummary(
        treatment=treatment.event_type,
        kind=treatment.kind,
        lead=lead,
        treated=int(treated.sum()),
        checks=tuple(checks),
        naive=float(outcomes[treated].mean() - outcomes[~treated].mean()),
        ate=ate[0] if has_ate else None,
        ci_low=ate[1] if has_ate else None,
        ci_high=ate[2] if has_ate else None,
        att=att[0] if has_att else None,
        att_ci_low=att[1] if has_att else None,
        att_ci_high=att[2] if has_att else None,
        unsupported_share=float(unsupported.mean()),
        history_only=history_only if has_any else None,
        placebo=placebo,
        placebo_std_error=placebo_error,
        e_value=_e_value(baseline, estimate) if has_any else None,
        e_value_ci=_e_value(baseline, float(np.clip(0, low, high))) if has_any else None,
        confounding_allowance=allowance,
    )


def _e_value(baseline: float, effect: float) -> float:
    return e_value(max(baseline + effect, 1e-6) / max(baseline, 1e-6))


def _normal(average: Estimates) -> tuple[float, float]:
    """The value, and a standard error widened so that the normal interval equals Student's."""
    return float(average.values[0]), float(average.margins(0.95)[0] / Z_95)


def _is_significant(value: float, std_error: float) -> bool:
    return abs(value) > max(CHECK_Z * std_error, SMALLEST_CONCERN)


def _overlap_check(name: str, share: float, has_ate: bool, has_att: bool) -> list[Note]:
    if share <= WARN_UNSUPPORTED:
        return []
    consequence = "The ATE and the ATT are withheld."
    if has_ate:
        consequence = "There the ATE rests on the model alone."
    elif has_att:
        consequence = "The ATE is withheld; the ATT is the effect where it was in fact applied."
    return [
        Note(
            "POOR_OVERLAP" if has_ate else "NO_OVERLAP",
            f"In {share:.0%} of place-periods {name} is almost never, or almost always, applied, "
            f"so there is nothing to compare with. {consequence}",
        )
    ]
