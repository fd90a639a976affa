"""What a past intervention did, from a table of units by periods.

The way through is `reading` (a table becomes a `Panel`), `choice` (of a method), `comparable`
(what that method can use), `timing` (what to summarise), the method itself, and `inference`.
"""

from causecast_models.effects.panel.impact import PanelDesign
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.panel.results import Impact

DESIGN = PanelDesign
estimate_impact = DESIGN.estimate

__all__ = ["DESIGN", "Impact", "ImpactOptions", "estimate_impact"]
