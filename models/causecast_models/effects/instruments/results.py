"""What a study with instruments finds. The contract's comments describe each field."""

from dataclasses import dataclass

from causecast_models.effects.results import Effect, RowsResult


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
class InstrumentStudy(Effect, RowsResult):
    treated_level: str
    instruments: tuple[str, ...]
    covariates: tuple[str, ...]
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
    graph_explanation: str
    detectable_effect: float
