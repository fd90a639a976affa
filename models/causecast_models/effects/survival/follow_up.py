"""Whether enough rows are followed to the horizon for the data to say what happens by then."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.overlap import REFUSE_SHARE, WARN_SHARE
from causecast_models.effects.inference import FEW_EVENTS
from causecast_models.errors import Unanswerable
from causecast_models.notes import Note

# Chances of staying uncensored, whose inverses are weights of 20 and 100. Judgements, not tuned.
SLIM_CHANCE = 0.05
NO_CHANCE = 0.01


def judge_follow_up(
    hazards: Callable[[float], Floats],
    times: Floats,
    horizons: Floats,
    weights: Floats,
    followed: int,
    name: str,
) -> list[Note]:
    """Each row needs some chance of staying uncensored, as it needs some chance of each arm.

    `hazards` gives the arm's cumulative hazards of censoring by any of `times`, which end at the
    horizon and are `horizons` in the user's units. `followed` rows reach the last.
    """
    chances, shares = np.exp(-hazards(times[-1])), weights / weights.sum()
    if shares @ (chances < NO_CHANCE) > REFUSE_SHARE:

        def is_slim(time: float) -> bool:
            return bool(np.quantile(hazards(time), 1 - REFUSE_SHARE) > -np.log(SLIM_CHANCE))

        latest = horizons[min(bisect_left(times, True, key=is_slim), len(times) - 1)]
        raise Unanswerable(
            "HORIZON_BEYOND_FOLLOW_UP",
            f"Too few {name} rows are followed until time {horizons[-1]:g} to tell their risk by "
            f"then. Choose a horizon of {latest:g} or less.",
            field="horizon",
        )
    advice = "An earlier horizon is safer."
    if (share := shares @ (chances < SLIM_CHANCE)) > WARN_SHARE:
        finding = (
            f"{share:.0%} of the {name} rows had under a {SLIM_CHANCE:.0%} chance of being "
            "followed to the horizon, so the estimate leans on the few like them that were."
        )
        return [Note("HEAVY_CENSORING", f"{finding} {advice}")]
    if followed < FEW_EVENTS and (followed or chances.min() < 1):
        finding = f"Only {followed} {name} rows are still followed at the horizon."
        return [Note("FEW_AT_RISK", f"{finding} {advice}")]
    return []
