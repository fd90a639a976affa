"""The options that the designs share, and the figures that each gives for an estimate."""

from dataclasses import dataclass

from causecast_models.effects.sample import CovariateOptions
from causecast_models.errors import invalid_option
from causecast_models.stats.influence import Estimates


@dataclass(frozen=True)
class DesignOptions(CovariateOptions):
    weights: str = ""
    level: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.treatment:
            raise invalid_option("treatment", "must be given")
        if not 0.5 <= self.level <= 0.9999:
            raise invalid_option("level", "is from 0.5 to 0.9999, as in 0.95")


@dataclass(frozen=True)
class Imbalance:
    """How strongly a covariate goes with the treatment, in the design's own measure."""

    covariate: str
    before: float
    after: float


def figures(estimates: Estimates, level: float) -> list[dict[str, float]]:
    """Each estimate with its `std_error`, `ci_low`, `ci_high` and `p_value`, by those names."""
    names = ("estimate", "std_error", "ci_low", "ci_high", "p_value")
    columns = estimates.values, estimates.std_errors, *estimates.interval(level), estimates.p_values
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]
