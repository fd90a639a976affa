"""What a treatment did, told from instruments: columns that reach the outcome only through it."""

from causecast_models.effects.instruments.options import InstrumentOptions
from causecast_models.effects.instruments.results import InstrumentStudy
from causecast_models.effects.instruments.study import InstrumentDesign

DESIGN = InstrumentDesign
estimate_with_instrument = DESIGN.estimate

__all__ = ["DESIGN", "InstrumentOptions", "InstrumentStudy", "estimate_with_instrument"]
