"""A trained forecaster: everything that is stored, and nothing that changes with new events."""

from dataclasses import dataclass

from causecast_models.arrays import Weights
from causecast_models.forecasting.components.features import Preprocessor
from causecast_models.forecasting.components.pretrained import Pretrained
from causecast_models.forecasting.effects.priors import Attended
from causecast_models.forecasting.effects.summary import EffectSummary
from causecast_models.forecasting.effects.treatment_effects import TreatmentEffects
from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.scores import CalibrationBin, Score
from causecast_models.forecasting.stored.dynamics import Spliced
from causecast_models.forecasting.stored.rules import Rules
from causecast_models.forecasting.upgrades import to_format_2, to_format_3
from causecast_models.notes import Note


@dataclass(frozen=True)
class Forecaster:
    UPGRADES = (to_format_2, to_format_3)

    task: Task
    preprocessor: Preprocessor
    base: Pretrained | Rules
    """What stage 2 corrects. `Rules` is for models stored in formats 1 and 2."""
    outcome_networks: tuple[Weights, ...]
    """Stage 1. Networks are held as weights, so that reading a model does not load torch."""
    effects: tuple[TreatmentEffects, ...]
    predictors: tuple[Weights, ...] = ()
    """Stage 2, if the log holds anything for it to learn from."""
    bounds_weight: float = 0.0
    validation: tuple[Score, ...] = ()
    notes: tuple[Note, ...] = ()
    calibration: tuple[CalibrationBin, ...] = ()
    spliced: Spliced | None = None
    """What answers for the treatments in models stored in formats 1 and 2."""
    attention: tuple[Attended, ...] = ()

    @property
    def summaries(self) -> list[EffectSummary]:
        return [summary for treatment in self.effects for summary in treatment.summaries]
