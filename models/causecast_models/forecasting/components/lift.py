"""What immediate treatments do to their own period, taken out of the series and put back after.

A promotion can multiply a week's sales several times. Left in, such weeks hide the level from the
pretrained network. So it reads the counts as they would have been at each treatment's recent mean,
and its forecast is then raised and widened for the doses that are still to be set.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, ndtr

from causecast_models.arrays import Z_95, Floats, Ints
from causecast_models.forecasting.components.distribution import SCORES, Distribution
from causecast_models.forecasting.inputs.averages import MovingAverages
from causecast_models.forecasting.inputs.observations import Observations
from causecast_models.forecasting.inputs.task import Task

HALF_LIVES = (4, 16, 64)
"""The one whose mean best foretells the doses is taken."""
MIN_COUNT = 5
"""Of the median count. Smaller ones cannot be divided, and their noise is larger than any lift."""


@dataclass(frozen=True)
class Lift:
    """A period's lift is on the log scale."""

    effects: dict[str, float]
    """Of one dose."""
    half_life: float
    """Of a treatment's recent mean. Slower changes are left for the network."""
    quantiles: Floats
    """Of the part of a lift that the one before does not foretell, at `SCORES`."""
    persistence: float = 0.0
    log_mean: float = 0.0
    """What that part adds to the log of the mean count."""

    @classmethod
    def fit(cls, task: Task, seen: Observations, effects: Mapping[str, float]) -> "Lift | None":
        reported = seen.known[..., task.outcome]
        if np.median(seen.outcome_counts[reported]) < MIN_COUNT:
            return None
        tried = (cls(dict(effects), half_life, SCORES) for half_life in HALF_LIVES)
        lift = min(tried, key=lambda one: float(np.mean(one.predict(task, seen) ** 2)))
        before, after = (lifts := lift.predict(task, seen))[:-1], lifts[1:]
        persistence = float(np.sum(before * after) / (np.sum(before**2) + 1e-12))
        # Places may all move together, so only the number of periods says what is chance.
        persistence *= max(1 - Z_95**2 / (len(lifts) * persistence**2 + 1e-12), 0)
        new = (after - persistence * before)[reported[1:]]
        # What the counts would add up to without it is surer than what it would make of them.
        counts, quantiles = seen.outcome_counts[1:][reported[1:]], np.quantile(new, ndtr(SCORES))
        log_mean = float(-logsumexp(-new, b=counts / counts.sum()))
        return replace(lift, quantiles=quantiles, persistence=persistence, log_mean=log_mean)

    def predict(self, task: Task, seen: Observations) -> Floats:
        """[period, place]"""
        lifts = np.zeros(seen.outcome_counts.shape)
        for treatment, index in zip(task.treatments, task.treatment_types, strict=True):
            if effect := self.effects.get(treatment.event_type):
                values = seen.counts[..., index]
                doses = treatment.dose(values) if treatment.is_amount else 1.0 * (values >= 1)
                known = seen.known[..., index] & treatment.is_given(values)
                means = MovingAverages([self.half_life], doses.shape[1:]).follow(
                    doses, known, 0, 1e-9
                )
                has_mean = np.logical_or.accumulate(known)[:-1]
                lifts[1:] += effect * known[1:] * has_mean * (doses[1:] - means[:-1, :, 0])
        return lifts

    def restored(self, predicted: Floats, latest: Floats, leads: Ints) -> Floats:
        """From forecasts without lifts, [origin, place, lead, 2 + score], and the origins' own."""
        knots, middle, left = predicted[..., 2:], len(SCORES) // 2, self.persistence**leads
        # So many periods' new parts have built up by each lead.
        built = (1 - left**2) / (1 - self.persistence**2 + 1e-9)
        variances = (knots - knots[..., middle, None]) ** 2
        variances += built[:, None] * (self.quantiles - self.quantiles[middle]) ** 2
        wider = predicted.copy()
        wider[..., 2:] = knots[..., middle, None] + np.sign(SCORES) * np.sqrt(variances)
        before, after = (Distribution.of(one, 1).mean() + 1e-9 for one in (predicted, wider))
        shift = latest[..., None] * left + built * self.log_mean + np.log(before / after)
        wider[..., 2:] += shift[..., None]
        return wider
