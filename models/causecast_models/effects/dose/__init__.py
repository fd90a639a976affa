"""The mean outcome if every row had a given dose, as a curve over doses."""

from causecast_models.effects.dose.options import DoseOptions
from causecast_models.effects.dose.results import DoseStudy
from causecast_models.effects.dose.study import DoseDesign

DESIGN = DoseDesign
estimate_dose_response = DESIGN.estimate

__all__ = ["DESIGN", "DoseOptions", "DoseStudy", "estimate_dose_response"]
