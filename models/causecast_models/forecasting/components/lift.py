"""What immediate treatments do to their own period, taken out of the series and put back after.

A promotion can multiply a week's sales several times. Left in, such weeks hide the level from the
pretrained network. So it reads the counts as they would have been at each treatment's recent mean,
and its forecast is then raised and widened for the doses that are still to be set.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, ndtr

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.distribution import SCORES, Distribution
from causecast_models.forecasting.inputs.averages import MovingAverages
from causecast_models.forecasting.inputs.observations import Observations
from causecast_models.forecasting.inputs.task import Task

MIN_COUNT = 5
"""Of the median count. Smaller ones cannot be divided, and their noise is larger than any lift."""


@dataclass(frozen=True)
class Lift:
    """A period's lift is on the log scale."""

    effects: dict[str, float]
    """Of one dose."""
    quantiles: Floats
    """Of the part of a lift that the one before does not foretell, at `SCORES`."""
    persistence: float = 0.0
    log_mean: float = 0.0
    """What that part adds to the log of the mean count."""
    half_life: float = 8
    """Of a treatment's recent mean. A judgement: slower changes are left for the network."""

    @classmethod
    def fit(cls, task: Task, seen: Observations, effects: Mapping[str, float]) -> "Lift | None":
        reported = seen.known[..., task.outcome]
        if not effects or np.median(seen.outcome_counts[reported]) < MIN_COUNT:
            return None
        lift = cls(dict(effects), SCORES)
        before, after = (lifts := lift.predict(task, seen))[:-1], lifts[1:]
        persistence = float(np.sum(before * after) / (np.sum(before**2) + 1e-12))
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
