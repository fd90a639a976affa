"""What a study returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from causecast_models.effects.binary.balance import Balance
from causecast_models.notes import Note
from causecast_models.sensitivity import Benchmark
from causecast_models.tables.audit.gaps import Difference

if TYPE_CHECKING:
    from causecast_models.graphs.adjustment import Adjustment


@dataclass(frozen=True)
class Interval:
    estimate: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True)
class SideEstimate:
    """A subgroup's, another method's or a placebo's. `note` has its warnings, or its refusal."""

    label: str
    rows: int
    estimate: float | None = None
    std_error: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    largest_smd: float | None = None
    note: str = ""


@dataclass(frozen=True)
class RosenbaumBound:
    gamma: float
    p_value: float


@dataclass(frozen=True)
class Rosenbaum:
    pairs: int
    critical_gamma: float
    """The hidden bias in the odds of treatment at which the p-value reaches 0.05."""
    bounds: tuple[RosenbaumBound, ...]


@dataclass(frozen=True)
class ProductBalance:
    term: str
    smd_after: float


@dataclass(frozen=True)
class ScoreBin:
    low: float
    high: float
    control_rows: int
    treated_rows: int


@dataclass(frozen=True)
class Randomization:
    treated_share: float
    planned_share: float
    size_p_value: float
    balance_p_value: float | None
    strata: int
    known_chances: bool


@dataclass(frozen=True)
class Study:
    """Without an outcome, only the counts, the balance and the warnings are set."""

    treatment: str
    treated_level: str
    outcome: str
    event_level: str
    method: str
    estimand: str
    variance: str
    treated_rows: int
    control_rows: int
    clusters: int
    trimmed_rows: int
    unmatched_rows: int
    unused_rows: int
    effective_treated_rows: float
    effective_control_rows: float
    unsupported_share: float
    balance: tuple[Balance, ...]
    overlap: tuple[ScoreBin, ...]
    level: float
    randomization: Randomization | None
    denominator: str
    product_balance: tuple[ProductBalance, ...] = ()
    warnings: tuple[Note, ...] = ()
    dropped_rows: int = 0
    dropped: tuple[Difference, ...] = ()
    imputations: int = 0
    estimate: float | None = None
    std_error: float | None = None
    p_value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    detectable_effect: float = 0.0
    naive: float | None = None
    treated_mean: float | None = None
    control_mean: float | None = None
    risk_ratio: Interval | None = None
    odds_ratio: Interval | None = None
    yes_or_no: bool = False
    lift: Interval | None = None
    subgroups: tuple[SideEstimate, ...] = ()
    subgroup_p_value: float | None = None
    e_value: float | None = None
    e_value_ci: float | None = None
    robustness_value: float | None = None
    robustness_value_ci: float | None = None
    benchmarks: tuple[Benchmark, ...] = ()
    rosenbaum: Rosenbaum | None = None
    placebo: SideEstimate | None = None
    methods: tuple[SideEstimate, ...] = ()
    adjustment: "Adjustment | None" = None
