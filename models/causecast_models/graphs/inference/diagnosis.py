"""Ranking the causes of what was observed by their probability of necessity (Pearl 1999)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from causecast_models.graphs.inference.elimination import interval
from causecast_models.graphs.inference.twin import Twin, Values
from causecast_models.graphs.mechanisms.mechanism import Mechanism


@dataclass(frozen=True)
class Candidate:
    cause: str
    normal: str
    posterior: float
    """The probability that the cause is not in its normal state."""
    necessity: float
    """The probability that the observation would not have occurred, had the cause been normal."""
    lower_bound: float
    upper_bound: float
    """Bounds on `necessity` that hold under any coupling."""
    ci_low: float | None
    ci_high: float | None
    """The 95% interval of `necessity`, if the parameters were fitted."""
    exact: bool


def judge_cause(
    mechanisms: Mapping[str, Mechanism], observed: Values, given: Values, cause: str, normal: int
) -> Candidate:
    """With Y for all that was observed and c for the normal state, necessity is P(not Y_c | Y).

    Tian and Pearl (2000) bound P(Y, not Y_c) from below by P(Y) - P(Y_c), and from above by both
    P(Y, not c) and P(not Y_c) - P(not Y, c). That holds within any context that the cause cannot
    change. With other evidence, only the posterior bounds it.
    """
    evidence, forced = {**observed, **given}, {cause: normal}
    twin = Twin(mechanisms, evidence, forced)
    effects = {name: state for name, state in observed.items() if name in twin.changed}
    context = {name: state for name, state in evidence.items() if name not in effects}

    def chance(states: Values, seen: Values, forced: Values) -> float:
        return float(Twin(mechanisms, seen, forced, with_draws=False).chance(states)[0][0])

    posterior = 1 - chance(forced, evidence, {})
    persists, is_exact = twin.chance(effects) if effects else (np.ones(1), True)
    lower, upper = 0.0, posterior * bool(effects)
    if effects and not context.keys() & twin.changed.keys():
        usual, if_normal = (chance(effects, context, arm) for arm in ({}, forced))
        normal_without = chance(forced, context, {}) - usual * (1 - posterior)
        upper = max(min(upper, (1 - if_normal - normal_without) / (usual + 1e-300)), 0)
        lower = min(max(1 - if_normal / (usual + 1e-300), 0), upper)
    # Only rounding, or a simulation's error, could put it outside its bounds.
    necessity = float(np.clip(1 - persists[0], lower, upper))
    low, high = interval((1 - persists[1:]).clip(0, 1))
    state = mechanisms[cause].states[normal]
    return Candidate(cause, state, posterior, necessity, lower, upper, low, high, is_exact)
