"""The fields that the designs' results share. The contract's comments describe each."""

from dataclasses import dataclass

from causecast_models.notes import Note
from causecast_models.stats.influence import Estimates


@dataclass(frozen=True)
class Effect:
    estimate: float
    std_error: float
    ci_low: float
    ci_high: float
    p_value: float

    @staticmethod
    def each(estimates: Estimates, level: float) -> list["Effect"]:
        columns = estimates.values, estimates.std_errors, *estimates.interval(level)
        return list(map(Effect, *(one.tolist() for one in (*columns, estimates.p_values))))


@dataclass(frozen=True, kw_only=True)
class StudyResult:
    treatment: str
    outcome: str
    method: str
    level: float
    warnings: tuple[Note, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RowsResult(StudyResult):
    """Of a table with one row for each unit."""

    event_level: str
    dropped_rows: int


@dataclass(frozen=True)
class Imbalance:
    """How strongly a covariate goes with the treatment, in the design's own measure."""

    covariate: str
    before: float
    after: float
