"""Before a trial: the smallest effect that it could detect, from past rows of the same kind."""

from causecast_models.effects.planning.study import PlanningDesign, PlanningOptions

DESIGN = PlanningDesign
plan_trial = DESIGN.estimate

__all__ = ["DESIGN", "PlanningOptions", "plan_trial"]
