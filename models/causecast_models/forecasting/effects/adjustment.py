"""One treatment's dose less what its controls explain. Every effect comes from that residual."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats
from causecast_models.forecasting.effects.averages import time_blocks
from causecast_models.forecasting.effects.controls import Projection, harmonics, same_period_columns
from causecast_models.forecasting.effects.panel import Panel
from causecast_models.forecasting.effects.signals import with_neighbours
from causecast_models.stats.clusters import design_effect

# Judgements, not tuned.
MIN_KEPT = 0.3
"""Periods get means of their own, which takes out any season or shock that all places share, if
that leaves this share of the dose's variance."""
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

    @property
    def overfit(self) -> float:
        """The factor by which fitting the controls shrinks the residuals' variance."""
        periods, places = self.weights.shape
        fitted = len(self.projection.gram) + places + self.projection.by_period * periods
        return float(1 / max(1 - fitted / np.count_nonzero(self.weights), 0.5))

    def same_period_association(self) -> tuple[float, float]:
        """The effect on the log mean of its own period, were the treatment set before that, and the
        standard error."""
        return self._estimate(self._given_history(0))

    def removed_bias(self) -> float:
        """How far adjusting for the same period moved the first effect, beyond chance. Hidden
        confounding is taken to be as large (Altonji, Elder and Taber 2005)."""
        if not self.treatment.first_lead:
            return 0.0
        adjusted = self._slope(self.panel.working(self.dates, self.links[..., 1]), slice(None))
        gap, error = self._estimate(self._given_history(1) - adjusted)
        return float(np.sqrt(max(gap**2 - error**2, 0)))

    def _varies_by_place(self) -> bool:
        """Whether any mixture of the doses keeps `MIN_KEPT` of its variance within periods."""
        surprises = self.panel.projection.residuals(self.doses[: 1 + self.doses[1].any()])
        whole, within = (
            Projection(surprises, self.weights, by_period=one) for one in (False, True)
        )
        return bool(
            np.linalg.eigvals(np.linalg.solve(whole.gram, within.gram)).real.min() > MIN_KEPT
        )

    def _given_history(self, lead: int) -> Floats:
        periods = self.panel.periods
        log_means = self.panel.expected.outcomes[periods, :, lead, 1]
        return self._slope(self.panel.working(periods + lead, log_means), self.from_history)

    def _slope(self, target: Floats, kept: slice) -> Floats:
        """[period]: terms that add up to the target's slope on the dose, given the `kept` controls.
        Their spread is the slope's error."""
        dose, target = self.projection.residuals(np.stack([self.doses[0], target]), kept)
        squares = np.sum(self.weights * dose**2, axis=1)
        products = np.sum(self.weights * dose * target, axis=1)
        slope = products.sum() / squares.sum()
        return np.asarray((products - slope * squares) / squares.sum() + slope / len(squares))

    def _estimate(self, terms: Floats) -> tuple[float, float]:
        errors = terms - terms.mean()
        inflation = self.overfit * design_effect(errors, time_blocks(len(terms)))
        return float(terms.sum()), float(np.sqrt(inflation * errors @ errors))
