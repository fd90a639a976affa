"""Ways of applying a treatment that change what its estimated effect means."""

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import quote
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.notes import Note

MIN_DISCORDANCE = 0.1  # As a share of what independent treatments would show. A judgement.
MAX_CONTINUATION = 0.25  # A judgement.


def is_applied_jointly(treated: Bools, graph: PlaceGraph) -> bool:
    """Whether a place is nearly always treated just when its neighbours are."""
    if not len(graph.pairs):
        return False
    here, there = treated[:, graph.pairs[:, 0]], treated[:, graph.pairs[:, 1]]
    one, other = here.mean(axis=0), there.mean(axis=0)
    by_chance = np.mean(one * (1 - other) + other * (1 - one))
    return bool(np.mean(here != there) < MIN_DISCORDANCE * by_chance)


def continuation(treated: Bools, propensity: Floats, periods: Ints) -> float:
    """The effect of treatment on the chance of treatment in the next period."""
    residual, following = treated[periods] - propensity[periods], treated[periods + 1]
    return float(np.sum(residual * (following - propensity[periods])) / np.sum(residual**2))


def pattern_checks(treatment: str, is_joint: bool, continuing: float) -> list[Note]:
    checks, name = [], quote(treatment)
    if is_joint:
        message = (
            f"{name} is applied at a place just when it is at its neighbours, so its own effect "
            "and its spillover cannot be told apart. The average effects are of applying it "
            "everywhere; single places get no answer."
        )
        checks.append(Note("APPLIED_JOINTLY", message))
    if continuing > MAX_CONTINUATION:
        message = (
            f"Once applied, {name} tends to go on. Its effects beyond lead 1 include that, and "
            "are not those of one period of it alone."
        )
        checks.append(Note("TREATMENT_CONTINUES", message))
    return checks
