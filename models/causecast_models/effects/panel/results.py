"""What an impact study returns."""

from dataclasses import dataclass

from causecast_models.effects.results import Effect, StudyResult


@dataclass(frozen=True)
class PeriodEffect(Effect):
    period: int
    """Since treatment began, which is 0."""
    units: int
    band_low: float
    band_high: float
    """The band holds in all periods together."""
    observed: float
    """The treated units' mean, allowing for which of them are seen so far from their start."""


@dataclass(frozen=True)
class CohortEffect(Effect):
    cohort: str
    """When treatment began."""
    units: int


@dataclass(frozen=True)
class PathPoint:
    """The mean of the units that were ever treated, with treatment and without."""

    time: str
    observed: float
    counterfactual: float
    counterfactual_low: float | None = None
    counterfactual_high: float | None = None
    treated_units: int = 0
    estimate: float | None = None
    """The mean effect on the units that were treated at this time."""
    std_error: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    cumulative: float | None = None
    """The effect so far, summed over units and periods."""
    cumulative_low: float | None = None
    cumulative_high: float | None = None


@dataclass(frozen=True)
class ControlValue:
    """A weight, or a placebo's estimate."""

    label: str
    value: float


@dataclass(frozen=True)
class Impact(Effect, StudyResult):
    """The estimate is the mean effect on a treated unit in a treated period. If the treatment is an
    amount, it is that of each unit of the amount."""

    reason: str
    scale: str
    period_name: str
    inference: str
    treated_units: int
    control_units: int
    """Those never treated, or the control series."""
    periods: int
    treated_periods: int
    counterfactual_mean: float
    detectable_effect: float
    lift: Effect | None
    """The effect as a share of the outcome without treatment."""
    mean_amount: float | None
    """Of a treatment that is an amount, over the treated cells."""
    total: Effect | None = None
    pre_trend: Effect | None = None
    """The change per period in the gap between treated and controls, before treatment."""
    breakdown_trend: float | None = None
    """The drift per period, from the start of treatment, that would bring the interval to zero."""
    backdated: Effect | None = None
    """The estimate had treatment begun earlier than it did, from untreated periods alone."""
    placebo_p_value: float | None = None
    placebos: tuple[ControlValue, ...] = ()
    by_period: tuple[PeriodEffect, ...] = ()
    by_cohort: tuple[CohortEffect, ...] = ()
    path: tuple[PathPoint, ...] = ()
    unit_weights: tuple[ControlValue, ...] = ()
    time_weights: tuple[ControlValue, ...] = ()
