"""One treatment's dose less what its controls explain. Every effect comes from that residual."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.effects.averages import time_blocks
from causecast_models.forecasting.effects.controls import (
    Projection,
    harmonics,
    same_period_columns,
)
from causecast_models.forecasting.effects.panel import Panel
from causecast_models.forecasting.effects.signals import with_neighbours
from causecast_models.stats.clusters import design_effect

# Judgements, not tuned.
MIN_KEPT = 0.3
"""Periods get means of their own, which takes out any season or shock that all places share, if
that leaves this share of the dose's variance."""
MAX_OVERFIT = 2.5
SCORING_STEPS, MAX_STEP = 2, 1.5
SLOW_HARMONICS = 2
"""A season that is too long to forecast can still confound, so it is adjusted for with these."""


class Adjustment:
    """Axes are [..., period, place], over the panel's periods. `doses` and `residuals` are the
    place's own and then its neighbours' mean."""

    def __init__(self, panel: Panel, index: int, *, is_joint: bool) -> None:
        history, periods, task = panel.history, panel.periods, panel.history.task
        self.panel, self.index, self.treatment = panel, index, task.treatments[index]
        self.dates = periods + self.treatment.first_lead
        self.counted = history.known[index, periods] & history.reported[self.dates]
        self.weights = panel.weights * self.counted
        self.links = panel.baseline(index, self.treatment.first_lead, periods)
        self.doses = with_neighbours(task.graph, history.doses[index, periods])
        self.doses[1] *= not is_joint

        unseen = tuple(set(panel.cycles) - set(panel.seasons))
        slow = harmonics(periods, unseen, SLOW_HARMONICS)[..., None] + np.zeros_like(self.weights)
        columns = [panel.columns, panel.shapes, slow]
        self.from_history = slice(sum(map(len, columns)))
        self.same_period = same_period_columns(history, periods, index)
        columns.append(self.same_period)
        stage_one = panel.nuisances if self.treatment.first_lead else panel.expected
        self.chance = expit(stage_one.propensity[periods, :, index])
        if self.treatment.first_lead:
            learned = np.stack([self.chance, expit(self.links[..., 0]), self.links[..., 1]])
            columns += list(with_neighbours(task.graph, learned))
        controls = np.concatenate(columns, dtype=np.float32)
        self.projection = Projection(controls, self.weights, by_period=self._varies_by_place())
        self.residuals = self.projection.residuals(self.doses) * self.counted

    @cached_property
    def leverage(self) -> Floats:
        """Each row's weight in the two slopes of a regression on the residuals."""
        weighted = self.residuals * self.weights
        gram = np.tensordot(weighted, self.residuals, ((1, 2), (1, 2))).astype(np.float64)
        return np.tensordot(np.linalg.pinv(gram, 1e-6), weighted, 1).astype(np.float32)

    @cached_property
    def overfit(self) -> float:
        """The factor by which fitting the controls shrinks the residuals' variance. Residuals that
        are held out are too large by as much as these are too small."""
        held_out = self.doses[:1] - self.projection.held_out(self.doses[:1], ridges=1)
        ratio = np.sum(self.weights * held_out**2) / np.sum(self.weights * self.residuals[0] ** 2)
        return float(np.clip(np.sqrt(ratio), 1, MAX_OVERFIT))

    def corrections(self, dates: Ints, log_means: Floats, departures: Floats) -> Floats:
        """What the controls add to these log means, [lead, period, place], by Fisher scoring. The
        part that is due to the doses' `departures` is left out."""
        corrections, own = np.zeros((2, *log_means.shape), np.float32)
        for _ in range(SCORING_STEPS):
            working = self.panel.working(dates, log_means + corrections + own)
            step = np.tensordot(
                np.tensordot(working, self.leverage, ((1, 2), (1, 2))), departures, 1
            )
            own += step.clip(-MAX_STEP, MAX_STEP)
            corrections += self.projection.held_out(working - step).clip(-MAX_STEP, MAX_STEP)
        return np.asarray(corrections)

    def same_period_association(self) -> tuple[float, float]:
        """The effect on the log mean of its own period, were the treatment set before that, and the
        standard error."""
        periods = self.panel.periods
        working = self.panel.working(periods, self.panel.expected.outcomes[periods, :, 0, 1])
        slopes, terms = self.slopes(working[None], self.from_history)
        variance = design_effect(terms[0], time_blocks(len(periods))) * terms[0] @ terms[0]
        return float(slopes[0]), float(np.sqrt(self.overfit * variance))

    def slopes(self, targets: Floats, kept: slice = slice(None)) -> tuple[Floats, Floats]:
        """Each target's slope on the place's own dose, given the `kept` controls, and what each
        period adds to its error, [target, period]."""
        left = self.projection.residuals(np.r_[self.doses[:1], targets], kept)
        sums = np.asarray(np.sum(self.weights * left[0] * left, axis=-1, dtype=np.float64))
        squares, products = sums[0], sums[1:]
        slopes = np.sum(products, axis=1) / squares.sum()
        return slopes, (products - slopes[:, None] * squares) / squares.sum()

    def _varies_by_place(self) -> bool:
        """Whether any mixture of the doses keeps `MIN_KEPT` of its variance within periods."""
        surprises = self.panel.projection.residuals(self.doses[: 1 + self.doses[1].any()])
        whole, within = (
            Projection(surprises, self.weights, by_period=one) for one in (False, True)
        )
        return bool(
            np.linalg.eigvals(np.linalg.solve(whole.gram, within.gram)).real.min() > MIN_KEPT
        )
