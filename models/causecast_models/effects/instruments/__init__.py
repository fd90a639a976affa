"""What a treatment did, told from instruments: columns that reach the outcome only through it."""

from causecast_models.effects.instruments.options import InstrumentOptions
from causecast_models.effects.instruments.results import InstrumentStudy
from causecast_models.effects.instruments.study import estimate_with_instrument

__all__ = ["InstrumentOptions", "InstrumentStudy", "estimate_with_instrument"]
