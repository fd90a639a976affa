"""What a dose-response study finds. The fields are those of doses.proto, which explains them."""

from collections.abc import Callable
from dataclasses import dataclass

from causecast_models.arrays import Floats
from causecast_models.effects.results import Effect, Imbalance, RowsResult
from causecast_models.notes import Note
from causecast_models.stats.influence import Estimates


@dataclass(frozen=True)
class Curve:
    """What each method fits."""

    coefficients: Estimates
    basis: Callable[[Floats], Floats]
    """[dose, coefficient] from doses. The curve is its product with the coefficients."""
    weights: Floats
    """Those under which the dose is unrelated to the covariates."""
    index: Floats
    """Each row's expected dose, on any scale."""
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Point:
    dose: float
    supported: bool
    unsupported_share: float
    estimate: float | None = None
    std_error: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    band_low: float | None = None
    band_high: float | None = None
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None


@dataclass(frozen=True)
class Coefficient(Effect):
    power: int


@dataclass(frozen=True)
class DoseBin:
    low: float
    high: float
    rows: int


@dataclass(frozen=True)
class DoseStudy(Effect, RowsResult):
    randomized: bool
    binary_outcome: bool
    curve: tuple[Point, ...]
    low_dose: float
    high_dose: float
    knots: int
    coefficients: tuple[Coefficient, ...]
    rows: int
    effective_rows: float
    balance: tuple[Imbalance, ...]
    histogram: tuple[DoseBin, ...]
    detectable_effect: float
