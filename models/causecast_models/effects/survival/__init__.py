"""What a binary treatment did to the time until an event, when some rows are censored."""

from causecast_models.effects.survival.options import SurvivalOptions
from causecast_models.effects.survival.results import SurvivalStudy
from causecast_models.effects.survival.study import SurvivalDesign

DESIGN = SurvivalDesign
estimate_survival = DESIGN.estimate

__all__ = ["DESIGN", "SurvivalOptions", "SurvivalStudy", "estimate_survival"]
