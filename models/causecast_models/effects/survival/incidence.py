"""One arm's cumulative incidence, by a weighted Aalen-Johansen estimator on start-stop rows.

With h the hazard of any event and h1 that of one cause, the cause's risk is the sum over event
times of h1 times the product of 1 - h before then. With one cause that is 1 less Kaplan and Meier's
curve. Weights are constant between the times of `TIMES`. An episode's influence is the derivative
in the logarithm of its weight (the infinitesimal jackknife).
"""

from collections.abc import Callable

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.survival.cohort import Cohort
from causecast_models.effects.survival.curves import TIMES
from causecast_models.effects.survival.hazards import RiskSets


def incidence(cohort: Cohort, arm: Bools, weigh: Callable[[Ints, float], Floats]) -> Floats:
    """[output, 1 + spell]: the value, and then each spell's influence. The outputs are the risk at
    each of `TIMES`, the restricted mean, and the competing events' risk by the horizon. `weigh`
    gives some episodes' weights at a time."""
    rows, (spells, own) = cohort.histories, cohort.episodes
    entries, exits = (cohort.since_origin(one[own], spells) for one in (rows.entry, rows.outcome))
    causes, is_own = np.array([rows.had_event[own], rows.competed[own]]), arm[spells]
    outputs = np.zeros((len(TIMES) + 2, 1 + len(arm)))
    # The two risks so far, and the area under the first.
    event, competing, lost = state = np.zeros((3, 1 + len(arm)))
    for index, (start, end) in enumerate(zip(np.r_[0, TIMES], TIMES, strict=False)):
        lost += event * (end - start)
        active = np.flatnonzero(is_own & (entries < end) & (exits > start))
        ended = causes[:, active] & (exits[active] <= end)
        if (failed := ended.any(axis=0)).any():
            sets = RiskSets.of(exits[active], failed, entries=entries[active])
            now = weigh(active, float(exits[active][failed].mean()))
            free = -event - competing
            free[0] += 1
            for total, cause, gains in zip(
                state, ended[[0, 1, 0]], (1, 1, end - sets.steps), strict=True
            ):
                value, influence = _risk(sets, now, cause, gains)
                total += free * value  # noqa: PLW2901
                total[1:] += free[0] * np.bincount(spells[active], influence, len(arm))
        outputs[index] = event
    outputs[-2:] = -lost, competing
    outputs[-2, 0] += 1
    return outputs


def _risk(
    sets: RiskSets, weights: Floats, cause: Bools, gains: Floats | int
) -> tuple[float, Floats]:
    """The sum over these steps of `gains` times the cause's risk, and each row's influence on
    it."""
    failures = sets.among_failures(weights)
    at_risk = failures + sets.among_survivors(weights).clip(min=0)
    hazards = failures / at_risk
    slopes = gains * np.r_[1, np.cumprod(1 - hazards)[:-1]] / at_risk
    terms = slopes * sets.among_failures(weights * cause)
    # What a failure of any cause takes from the later terms.
    later = (np.cumsum(terms[::-1])[::-1] - terms) / np.maximum(at_risk - failures, 1e-9 * at_risk)
    expected = later * hazards - terms / at_risk
    influence = sets.along_rows(expected, expected - later)
    influence[sets.failures] += cause[sets.failures] * slopes[sets.failure_steps]
    return float(terms.sum()), weights * influence
