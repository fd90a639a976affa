"""What a study of a discontinuity finds. The contract's comments describe each field."""

from dataclasses import dataclass

from causecast_models.effects.results import Effect, RowsResult


@dataclass(frozen=True)
class Jump(Effect):
    label: str


@dataclass(frozen=True)
class CutoffSide:
    side: str
    rows: int
    rows_within: int
    bandwidth: float
    bias_bandwidth: float
    at_cutoff: float


@dataclass(frozen=True)
class RunningBin:
    running: float
    rows: int
    outcome: float | None
    treatment: float | None = None


@dataclass(frozen=True)
class FittedPoint:
    side: str
    running: float
    outcome: float
    treatment: float | None = None


@dataclass(frozen=True)
class DiscontinuityStudy(Effect, RowsResult):
    running: str
    cutoff: float
    treated_level: str
    degree: int
    kernel: str
    bias_corrected: float
    robust_std_error: float
    detectable_effect: float
    has_binary_treatment: bool
    has_binary_outcome: bool
    clusters: int
    heaping_p_value: float
    first_stage: Jump | None
    sides: tuple[CutoffSide, ...]
    sensitivity: tuple[Jump, ...]
    balance: tuple[Jump, ...]
    bins: tuple[RunningBin, ...]
    fitted: tuple[FittedPoint, ...]
