"""A trained forecaster: everything that is stored, and nothing that changes with new events."""

from dataclasses import dataclass

from causecast_models.arrays import Floats, Weights
from causecast_models.forecasting.effects.dynamics.model import Dynamics
from causecast_models.forecasting.effects.priors import Attended
from causecast_models.forecasting.effects.summary import EffectSummary
from causecast_models.forecasting.effects.treatment_effects import TreatmentEffects
from causecast_models.forecasting.features.inputs import Scales
from causecast_models.forecasting.features.task import Task
from causecast_models.forecasting.scores import CalibrationBin, Score
from causecast_models.forecasting.upgrades import to_format_2
from causecast_models.notes import Note


@dataclass(frozen=True)
class Forecaster:
    UPGRADES = (to_format_2,)

    task: Task
    scales: Scales
    outcome_networks: tuple[Weights, ...]
    effects: tuple[TreatmentEffects, ...]
    predictors: tuple[Weights, ...]
    bounds_weight: float
    validation: tuple[Score, ...]
    notes: tuple[Note, ...]
    calibration: tuple[CalibrationBin, ...] = ()
    held_out: Floats | None = None
    """[origin, place, lead, 3] for the last origins of training: the network's logit and log mean,
    and the trend's log mean, from fits that had not seen what followed."""
    dynamics: Dynamics | None = None
    """None with no treatments, and in models stored in format 1."""
    natural_course_error: float = 0.0
    attention: tuple[Attended, ...] = ()

    @property
    def summaries(self) -> list[EffectSummary]:
        return [summary for treatment in self.effects for summary in treatment.summaries]
