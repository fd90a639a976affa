"""What a study of the time to an event finds. The contract's comments describe each field."""

from dataclasses import dataclass

from causecast_models.effects.binary.balance import Balance
from causecast_models.effects.results import Effect, RowsResult


@dataclass(frozen=True)
class ArmDifference(Effect):
    treated: float
    control: float


@dataclass(frozen=True)
class RiskPoint:
    time: float
    control_risk: float
    control_low: float
    control_high: float
    treated_risk: float
    treated_low: float
    treated_high: float
    estimate: float
    ci_low: float
    ci_high: float
    control_at_risk: int
    treated_at_risk: int


@dataclass(frozen=True)
class ArmFollowUp:
    arm: str
    rows: int
    effective_rows: float
    events: int
    censored: int
    competing: int


@dataclass(frozen=True)
class SurvivalStudy(Effect, RowsResult):
    treated_level: str
    time: str
    horizon: float
    estimand: str
    censoring: str
    randomized: bool
    treated_risk: float
    control_risk: float
    restricted_mean: ArmDifference
    competing: ArmDifference | None
    start_time: float
    trials: int
    last_start: float
    curve: tuple[RiskPoint, ...]
    follow_up: tuple[ArmFollowUp, ...]
    balance: tuple[Balance, ...]
    detectable_effect: float
