"""What a study of several arms finds. The fields are those of arms.proto, which explains them."""

from dataclasses import dataclass

from causecast_models.effects.results import Effect, Imbalance, RowsResult


@dataclass(frozen=True)
class Contrast(Effect):
    arm: str
    band_low: float
    band_high: float
    adjusted_p_value: float
    detectable_effect: float
    risk_ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None


@dataclass(frozen=True)
class ArmMean:
    arm: str
    estimate: float
    std_error: float
    ci_low: float
    ci_high: float
    naive: float
    rows: int
    effective_rows: float
    unsupported_share: float


@dataclass(frozen=True)
class ArmsStudy(RowsResult):
    control: str
    estimand: str
    randomized: bool
    denominator: str
    binary_outcome: bool
    p_value: float
    contrasts: tuple[Contrast, ...]
    means: tuple[ArmMean, ...]
    balance: tuple[Imbalance, ...]
