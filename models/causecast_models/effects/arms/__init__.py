"""Several treatments, each against one control, in one population."""

from causecast_models.effects.arms.options import ArmsOptions
from causecast_models.effects.arms.results import ArmsStudy
from causecast_models.effects.arms.study import ArmsDesign

DESIGN = ArmsDesign
estimate_arms = DESIGN.estimate

__all__ = ["DESIGN", "ArmsOptions", "ArmsStudy", "estimate_arms"]
