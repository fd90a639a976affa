"""Regression discontinuity: what a treatment did, where a cutoff on a score decided who got it."""

from causecast_models.effects.discontinuity.options import DiscontinuityOptions
from causecast_models.effects.discontinuity.study import DiscontinuityDesign

DESIGN = DiscontinuityDesign
estimate_discontinuity = DESIGN.estimate

__all__ = ["DESIGN", "DiscontinuityOptions", "estimate_discontinuity"]
