"""The parts of a stored forecaster that a pretrained network has since replaced."""

from dataclasses import dataclass

from causecast_models.forecasting.stored.ensemble import Ensemble
from causecast_models.forecasting.stored.trend import Trend


@dataclass(frozen=True)
class Rules:
    trend: Trend
    """Format 1 has no coefficients, so they are fitted when it is opened."""
    ensemble: Ensemble
    starts_from_trend: bool
    """Whether stage 2 does, or starts from moving averages as in format 1."""
