"""Local projections (Jorda 2005): the outcome and the dose at each later lead, on the residual."""

from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Z_95, Floats, Ints
from causecast_models.forecasting.effects.adjustment import Adjustment
from causecast_models.forecasting.effects.averages import time_blocks
from causecast_models.forecasting.effects.last_layer import LastLayer, effect_scores
from causecast_models.forecasting.effects.panel import MAX_RATIO
from causecast_models.forecasting.effects.signals import nearby
from causecast_models.stats.clusters import design_effect

RIDGE = 0.02
"""Added to the errors' variances, as a share, so that chance correlations between leads earn no
weight. A judgement."""


class Projections(NamedTuple):
    """Responses to the dose's residual, [lead, here or next door], from the first lead."""

    outcome: Floats
    covariance: Floats
    """Of the flattened `outcome`."""
    dose: Floats
    """From the residual's own period."""
    twice_removed: Floats
    """The neighbours' mean of the neighbours' mean, as weights on a value and on that mean."""

    @classmethod
    def fit(
        cls, adjusted: Adjustment, layer: LastLayer, effects: Floats, surprises: Floats
    ) -> "Projections":
        """From the first lead's mean effect and spillover, and the dose's `surprises` in each later
        period, [lead, period, place]. What those do at once is put in each lead's baseline and
        added back at the end, which keeps it out of the errors."""
        panel, leads, task = adjusted.panel, len(surprises), adjusted.panel.history.task
        dates = adjusted.dates + np.arange(leads)[:, None]
        seen = (dates < task.train_periods)[..., None] & adjusted.counted
        seen &= panel.history.reported[dates := np.minimum(dates, task.train_periods - 1)]
        direct = effects[0] * surprises + effects[1] * nearby(task.graph, surprises)
        errors = _working_residuals(adjusted, layer, dates, direct, seen)

        bias = _removed_bias(adjusted, (errors + direct) * seen)
        leverage = adjusted.leverage.reshape(2, -1)
        shares = seen.reshape(leads, -1) @ (leverage[0] * adjusted.residuals[0].ravel())
        errors, doses = (
            adjusted.projection.residuals(one * seen).reshape(leads, -1) / shares[:, None]
            for one in (errors, surprises)
        )
        dose = np.r_[[[1, 0]], doses[1:] @ leverage.T]
        twice = leverage @ nearby(task.graph, adjusted.residuals[1]).ravel()
        found = cls(
            errors @ leverage.T, _covariance(adjusted, errors) + np.outer(bias, bias), dose, twice
        )
        found.outcome[0] = 0
        return found._replace(
            outcome=found.outcome + effects[0] * dose + effects[1] * found.nearby(dose)
        )

    def nearby(self, values: Floats) -> Floats:
        return np.asarray(values @ np.array([[0, 1], self.twice_removed]))


def _working_residuals(
    adjusted: Adjustment, layer: LastLayer, dates: Ints, direct: Floats, seen: Floats
) -> Floats:
    """[lead, period, place], on the effect's scale. The baselines are what history foretells of
    stage 1's forecasts for those dates."""
    panel, weights, first = adjusted.panel, adjusted.weights, dates[0, 0]
    ahead = panel.positions(panel.expected.outcomes[first:, :, 0], layer.hurdle)[:2, dates - first]
    baselines = ahead - panel.projection.residuals(np.concatenate(ahead)).reshape(ahead.shape)
    errors = np.empty(direct.shape, np.float32)
    for lead, (baseline, shift) in enumerate(zip(baselines.swapaxes(0, 1), direct, strict=True)):
        counts = np.minimum(
            panel.counts[dates[lead]], MAX_RATIO * (np.exp(baseline[1] + shift) + 1)
        )
        score, information = effect_scores(layer.hurdle, layer.loadings[0], baseline, shift, counts)
        # Over the origin's information, a score stays bounded where its own is small.
        relative = np.sum(seen[lead] * information) / np.sum(seen[lead] * weights)
        errors[lead] = score / (relative * weights + 1e-9)
    return errors


def _removed_bias(adjusted: Adjustment, outcomes: Floats) -> Floats:
    """How far adjusting for the same period moved each lead's slope, flattened as they are.

    Bias of the same shape may remain, from causes that the log does not show (Altonji, Elder and
    Taber 2005). It may also have been brought in, where the same period's outcome shares a passing
    shock with the treatment. So it counts as one more error, which all leads have in common.
    """
    gaps = adjusted.slopes(outcomes, adjusted.from_history)[0] - adjusted.slopes(outcomes)[0]
    gaps[0] /= Z_95
    return np.ravel(np.c_[gaps, 0 * gaps] * adjusted.treatment.first_lead)


def _covariance(adjusted: Adjustment, errors: Floats) -> Floats:
    """The sandwich of [lead, row], times the design effect of blocks of time."""
    influence = (errors[:, None] * adjusted.leverage.reshape(2, -1)).reshape(2 * len(errors), -1)
    covariance = (influence @ influence.T).astype(np.float64)
    by_period = influence[::2].reshape(-1, *adjusted.weights.shape).sum(axis=-1).T
    inflation = design_effect(by_period, time_blocks(len(by_period)), covariance[::2, ::2].trace())
    covariance *= inflation * adjusted.overfit
    # With no neighbours, their half has no variance of its own.
    ridge = RIDGE * np.diag(covariance) + 1e-6 * covariance[0, 0] + 1e-18
    return np.asarray(covariance + np.diag(ridge))
