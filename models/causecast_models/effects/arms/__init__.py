"""Several treatments, each against one control, in one population."""

from causecast_models.effects.arms.options import ArmsOptions
from causecast_models.effects.arms.results import ArmsStudy
from causecast_models.effects.arms.study import estimate_arms

__all__ = ["ArmsOptions", "ArmsStudy", "estimate_arms"]
