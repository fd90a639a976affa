"""Ways of applying a treatment that change what its estimated effect means."""

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import quote
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.effects.summary import CHECK_Z, MIN_CONCERN
from causecast_models.notes import Note

MIN_DISCORDANCE = 0.1  # As a share of what independent treatments would show. A judgement.
MAX_CONTINUATION = 0.25  # A judgement.
MIN_TIMING_SHARE = 0.2
"""Two totals are clearly different if they differ by this share, beyond chance. A judgement."""


def moves_jointly(changes: Floats, graph: PlaceGraph) -> bool:
    """Whether an amount's changes are nearly always those of its neighbours too."""
    here, there = changes[:, graph.pairs[:, 0]], changes[:, graph.pairs[:, 1]]
    return bool(np.sum((here - there) ** 2) < MIN_DISCORDANCE * np.sum(here**2 + there**2))


def is_applied_jointly(treated: Bools, graph: PlaceGraph) -> bool:
    """Whether a place is nearly always treated just when its neighbours are."""
    if not len(graph.pairs):
        return False
    here, there = treated[:, graph.pairs[:, 0]], treated[:, graph.pairs[:, 1]]
    one, other = here.mean(axis=0), there.mean(axis=0)
    by_chance = np.mean(one * (1 - other) + other * (1 - one))
    return bool(np.mean(here != there) < MIN_DISCORDANCE * by_chance)


def continuation(treated: Bools, propensity: Floats) -> float:
    """The effect of treatment on the chance of treatment in the next period."""
    residual = (treated - propensity)[:-1]
    return float(np.sum(residual * (treated[1:] - propensity[:-1])) / np.sum(residual**2))


def timing_checks(treatment: str, at_once: float, std_error: float, later: float) -> list[Note]:
    """For a treatment whose timing was not given. Read as immediate, it would add `at_once` to the
    sum of its `later` effects."""
    if abs(at_once) <= max(CHECK_Z * std_error, MIN_TIMING_SHARE * abs(later), MIN_CONCERN):
        return []
    message = (
        f"The outcome is clearly {'higher' if at_once > 0 else 'lower'} in the very periods that "
        f"have more of {quote(treatment)}. The log cannot tell which brings about the other, so "
        "plans have no total and places no ranking. Train again with timing: immediate if it is "
        "set before its period's events, as a price is, or lagged if it answers them."
    )
    return [Note("TIMING_UNKNOWN", message)]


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
            f"Once applied, {name} tends to go on. Its later effects include that, and "
            "are not those of one period of it alone."
        )
        checks.append(Note("TREATMENT_CONTINUES", message))
    return checks
