"""The evidence on whether treated and controls would have moved alike."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.results import Impact
from causecast_models.effects.panel.scale import Scale
from causecast_models.effects.panel.timing import Timing
from causecast_models.effects.results import Effect
from causecast_models.notes import Note

HELD_OUT = 3
"""The backdated study holds out one in this many of the periods before treatment. A judgement."""
SHORT = 20
"""Periods. With 10 to 12, a tenth of made-up starts in US employment are significant."""
POOR_FIT = 0.5
"""A mean gap before treatment of this share of the estimate. A judgement, not tuned."""


def breakdown_trend(timing: Timing, effect: Effect) -> float | None:
    """A drift of d per period from the last untreated one adds d times the mean distance from it
    to the estimate. This is the d that equals the interval's limit nearest to zero."""
    if effect.ci_low <= 0 <= effect.ci_high:
        return None
    weights = timing.own(timing.panel.weights)
    distance = np.sum((timing.since + 1 + timing.options.anticipation) * timing.affected @ weights)
    return float(min(effect.ci_low, effect.ci_high, key=abs) * timing.treated.sum() / distance)


def backdate(timing: Timing) -> Panel | None:
    """The panel as if each unit's first spell had come just before it did, and nothing after."""
    panel = timing.panel
    ends = np.where(panel.is_ever_treated, panel.starts - timing.options.anticipation, np.inf)
    lengths = np.minimum(panel.starts // HELD_OUT, panel.treated.sum(axis=0))
    periods = np.arange(len(panel.times))[:, None]
    treated, observed = periods >= ends - lengths, panel.observed & (periods < ends)
    is_short = panel.is_ever_treated & ~(treated & observed).any(axis=0)
    earlier = replace(panel, treated=treated, observed=observed, amounts=None).without(is_short)
    return earlier if earlier.treated.any() else None


def rank_p_value(estimate: float, placebos: Floats | Sequence[float]) -> float:
    """The share of all clusters, the treated one included, with an estimate as large in size."""
    return float((1 + np.sum(np.abs(placebos) >= abs(estimate))) / (1 + len(placebos)))


def doubts(impact: Impact, scale: Scale, aftermath: Effect | None) -> Iterator[Note]:
    alpha, trend, earlier = 1 - impact.level, impact.pre_trend, impact.backdated
    leads = [one for one in impact.by_period if one.period < 0]
    if trend and trend.p_value < alpha:
        undoing = (
            f" A drift of {impact.breakdown_trend:+.3g} a period would undo the result."
            if impact.breakdown_trend
            else ""
        )
        yield Note(
            "PRE_TREND",
            f"Before treatment, the treated units were already moving {trend.estimate:+.3g} a "
            f"period against their comparison (p = {trend.p_value:.2g}).{undoing}",
        )
    elif strays := [one for one in leads if not one.band_low <= 0 <= one.band_high]:
        yield Note(
            "PRE_TREND",
            f"The treated units differed from their comparison by {strays[-1].estimate:+.3g} in "
            f"period {strays[-1].period}, before treatment. They may have been chosen for that, or "
            "have seen it coming, for which there is the option anticipation.",
        )
    if earlier and earlier.p_value < alpha:
        yield Note(
            "PLACEBO_FAILED",
            f"With treatment backdated to before it began, the method still finds an effect of "
            f"{earlier.estimate:+.3g} (p = {earlier.p_value:.2g}).",
        )
    error = impact.std_error * abs(impact.mean_amount or 1)
    if scale.at_stake > error and impact.path and not impact.unit_weights:
        other = "additive" if scale.is_proportional else "proportional"
        yield Note(
            "SCALE_MATTERS",
            f"The result takes the units to move {scale.manner}, which their untreated periods do "
            f"not bear out. With scale={other!r} the mean gap would differ by about "
            f"{scale.at_stake:.3g}. Give the scale that suits the outcome.",
        )
    if impact.method == "series" and (past := impact.periods - impact.treated_periods) < SHORT:
        yield Note(
            "SHORT_HISTORY",
            f"With only {past} untreated {impact.period_name}s, a turn in the trend can pass for "
            "an effect. Add earlier periods, or control series.",
        )
    if impact.method == "synthetic":
        misfit = float(np.mean([one.estimate for one in leads] or [0]))
        if abs(misfit) > POOR_FIT * max(abs(impact.estimate * (impact.mean_amount or 1)), error):
            yield Note(
                "POOR_FIT",
                f"The synthetic control already misses by {misfit:+.3g} before treatment, and the "
                "estimate includes that. Method 'sdid' allows for a difference in level.",
            )
    if aftermath and aftermath.p_value < alpha:
        yield Note(
            "CARRYOVER",
            f"The outcome still differs by {aftermath.estimate:+.3g} in the first period that "
            "counts as untreated after a spell. If the effect lingers or comes late, raise the "
            "option carryover.",
        )
