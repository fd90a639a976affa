"""How strong a hidden confounder would have to be."""

import math


def e_value(risk_ratio: float) -> float:
    """The risk ratio, with both treatment and outcome, that would explain this one away
    (VanderWeele and Ding 2017)."""
    ratio = max(risk_ratio, 1 / risk_ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))
