"""The minimum detectable effect: the smallest that a study would find with a given power.

An estimate is significant beyond c standard errors, and lands beyond that with the chance `power`
if the true effect is c + z(power) standard errors (Bloom 1995).
"""

import math
from dataclasses import dataclass

from causecast_models.errors import invalid_option
from causecast_models.notes import Note
from causecast_models.stats.influence import critical_value

POWER = 0.8
"""The customary one (Cohen 1988)."""


def detectable_effect(
    std_error: float, level: float, freedom: float = math.inf, power: float = POWER
) -> float:
    """For a two-sided test at 1 - `level`."""
    return std_error * (critical_value(level, freedom) + critical_value(2 * power - 1, freedom))


def detectable_from_interval(low: float, high: float, level: float) -> float:
    """From the interval's width, so that whatever widened it counts. 0 if it is unbounded."""
    std_error = (high - low) / 2 / critical_value(level)
    return detectable_effect(std_error, level) if math.isfinite(std_error) else 0.0


def check_power(power: float) -> None:
    if not 0.5 <= power <= 0.9999:
        raise invalid_option("power", "is from 0.5 to 0.9999, as in 0.8")


@dataclass(frozen=True)
class PlannedSize:
    size: int
    detectable_effect: float


@dataclass(frozen=True, kw_only=True)
class ExperimentPlan:
    """The fields are those of planning.proto, which explains them."""

    outcome: str
    method: str
    level: float
    power: float
    baseline: float
    size: int
    size_unit: str
    design: str
    detectable_effect: float
    sizes: tuple[PlannedSize, ...]
    yes_or_no: bool = False
    event_level: str = ""
    denominator: str = ""
    effect: float = 0.0
    needed_size: int = 0
    explained_share: float = 0.0
    warnings: tuple[Note, ...] = ()
