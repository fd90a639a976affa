"""From the engine's draws to the figures of an answer."""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.forecasting.effects.draws import interval

COUNTS = ("count0", "count1", "count_change", "count_low", "count_high")
SPILLOVER = ("spillover", "spillover_low", "spillover_high")
COUNT_SPILLOVER = tuple(f"count_{name}" for name in SPILLOVER)
FIGURES = (
    *("p0", "p1", "effect", "ci_low", "ci_high", *COUNTS),
    *("rate_ratio", "rate_ratio_low", "rate_ratio_high"),
)


def contrast(outcomes: Floats, rows: int = 1) -> dict[str, Floats]:
    """From [draw, chance or count, arm, ...], each a sum over so many place-periods.

    No limit takes the chance outside 0 to 1, or the count below 0.
    """
    (p0, p1), (count0, count1) = np.moveaxis(outcomes.astype(np.float64), 0, 2)
    effect, change = interval(p1 - p0), interval(count1 - count0)
    log_ratio = np.log(np.maximum(count1, 1e-30) / np.maximum(count0, 1e-30))
    values = (
        *(p0[0], p1[0], *np.clip(effect, -p0[0], rows - p0[0])),
        *(count0[0], count1[0], *np.maximum(change, -count0[0])),
        *np.exp(interval(log_ratio)),
    )
    return dict(zip(FIGURES, values, strict=True))
