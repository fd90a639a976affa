"""What a study with instruments finds. The contract's comments describe each field."""

from dataclasses import dataclass

from causecast_models.notes import Note


@dataclass(frozen=True)
class InstrumentStage:
    instrument: str
    first_stage: float
    first_stage_std_error: float
    reduced_form: float
    reduced_form_std_error: float


@dataclass(frozen=True)
class EffectRange:
    low: float
    high: float


@dataclass(frozen=True)
class InstrumentStudy:
    treatment: str
    treated_level: str
    outcome: str
    event_level: str
    instruments: tuple[str, ...]
    covariates: tuple[str, ...]
    method: str
    level: float
    estimate: float
    std_error: float
    ci_low: float
    ci_high: float
    p_value: float
    wald_low: float
    wald_high: float
    anderson_rubin: tuple[EffectRange, ...]
    anderson_rubin_p_value: float
    first_stage_f: float
    stages: tuple[InstrumentStage, ...]
    overidentification_p_value: float | None
    complier_share: float | None
    naive: float
    has_binary_treatment: bool
    has_binary_outcome: bool
    rows: int
    dropped_rows: int
    graph_explanation: str
    warnings: tuple[Note, ...] = ()
