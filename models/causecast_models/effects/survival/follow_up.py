"""Whether enough rows are followed to the horizon for the data to say what happens by then."""

import numpy as np

from causecast_models.effects.binary.overlap import REFUSE_SHARE, WARN_SHARE
from causecast_models.effects.inference import FEW_EVENTS
from causecast_models.effects.survival.curves import Arm
from causecast_models.errors import Unanswerable
from causecast_models.notes import Note

# Chances of staying uncensored, whose inverses are weights of 20 and 100. Judgements, not tuned.
SLIM_CHANCE = 0.05
NO_CHANCE = 0.01


def judge_follow_up(arm: Arm, name: str, horizon: float) -> list[Note]:
    """Each row needs some chance of staying uncensored, as it needs some chance of each arm."""
    censoring = arm.censoring
    if not len(censoring.jumps):
        return []
    chances = np.exp(-censoring.ratios * censoring.jumps.sum())
    if arm.shares @ (chances < NO_CHANCE) > REFUSE_SHARE:
        ratio = np.quantile(censoring.ratios, 1 - REFUSE_SHARE)
        step = np.cumsum(ratio * censoring.jumps).searchsorted(-np.log(SLIM_CHANCE))
        latest = horizon * censoring.sets.steps[min(step, len(censoring.jumps) - 1)]
        raise Unanswerable(
            "HORIZON_BEYOND_FOLLOW_UP",
            f"Too few {name} rows are followed until time {horizon:g} to tell their risk by then. "
            f"Choose a horizon of {latest:g} or less.",
            field="horizon",
        )
    advice = "An earlier horizon is safer."
    if (share := arm.shares @ (chances < SLIM_CHANCE)) > WARN_SHARE:
        finding = (
            f"{share:.0%} of the {name} rows had under a {SLIM_CHANCE:.0%} chance of being "
            "followed to the horizon, so the estimate leans on the few like them that were."
        )
        return [Note("HEAVY_CENSORING", f"{finding} {advice}")]
    if (left := np.count_nonzero(arm.times == 1)) < FEW_EVENTS:
        finding = f"Only {left} {name} rows are still followed at the horizon."
        return [Note("FEW_AT_RISK", f"{finding} {advice}")]
    return []
