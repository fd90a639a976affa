"""Two-way fixed effects, for an amount that no unit is without, such as a price.

    E y_it = a_i + b_t + s d_it          or          log E y_it = a_i + b_t + s d_it

With no untreated cells to impute from, one slope s is taken to hold in every unit and period.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.inference import degrees_of_freedom, unshrink
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.panel.scale import Scale
from causecast_models.effects.panel.tabulation import times
from causecast_models.effects.panel.two_way import fit_additive, fit_multiplicative
from causecast_models.effects.results import Effect
from causecast_models.errors import Unanswerable, invalid_option
from causecast_models.stats.influence import Estimates

MAX_STEPS = 40
MIN_CLUSTERS = 3


def regress(panel: Panel, options: ImpactOptions, scale: Scale) -> tuple[Effect, dict[str, Any]]:
    """The effect of each unit of the amount, at the mean outcome, and the other fields of an
    `Impact`. Its placebo is the next period's amount, which cannot have acted yet."""
    if (amounts := panel.amounts) is None:
        raise invalid_option("method", "'regression' is for a treatment that is an amount")
    mean = float(np.average(panel.outcome, weights=panel.observed * panel.weights))
    factor, backdated = mean if scale.is_proportional else 1, None
    slope = Effect.each(_slopes(panel, amounts[None], scale), options.level)[0]
    with suppress(Unanswerable):
        ahead = _slopes(panel.during(slice(-1)), np.stack([amounts[1:], amounts[:-1]]), scale)
        backdated = times(Effect.each(ahead, options.level)[0], factor)
    lift = times(slope, 1 / mean) if panel.is_positive else None
    if scale.is_proportional:
        rise, low, high = np.expm1([slope.estimate, slope.ci_low, slope.ci_high]).tolist()
        lift = Effect(rise, (1 + rise) * slope.std_error, low, high, slope.p_value)
    figures = {"counterfactual_mean": mean, "lift": lift, "mean_amount": 1, "backdated": backdated}
    return times(slope, factor), {"inference": "corrected", **figures}


def _slopes(panel: Panel, columns: Floats, scale: Scale) -> Estimates:
    """The first of the slopes on [column, period, unit], by Newton's method. Its error is
    clustered, and corrected for leverage."""
    values, cells = np.zeros(len(columns)), panel.observed * panel.weights
    columns = columns - columns.mean(axis=(1, 2), keepdims=True)
    for done in range(MAX_STEPS):
        means, weights = _fit_rest(panel.outcome, np.tensordot(values, columns, 1), cells, scale)
        if not done or (scale.is_proportional and done < 4):  # Later, the weights hardly change.
            own = np.array([one - fit_additive(one, weights) for one in columns])
            information = np.einsum("jti,kti,ti->jk", own, own, weights)
            if np.linalg.eigvalsh(information)[0] <= 1e-10 * np.vdot(weights, columns[0] ** 2):
                break
            inverse = np.linalg.inv(information)
        steps = inverse @ np.einsum("kti,ti,ti->ki", own, cells, panel.outcome - means)
        values += (step := steps.sum(axis=1))
        if np.all(np.abs(step) <= 1e-6 * np.abs(steps).sum(axis=1) + 1e-12 * np.abs(values)):
            shares = panel.sum_by_cluster(
                np.sum(weights * np.tensordot(inverse[0], own, 1) ** 2, 0)
            )
            if np.count_nonzero(shares := shares / shares.sum()) < MIN_CLUSTERS:
                break
            # A cluster pulls both the slope and the periods' effects toward itself.
            errors = unshrink(unshrink(panel.sum_by_cluster(steps[0]), shares), shares)[None]
            return Estimates(("slope",), values[:1], errors, degrees_of_freedom((shares, shares)))
    raise Unanswerable(
        "TOO_FEW_CONTROLS",
        f"No slope can be fitted. The amount must change differently in {MIN_CLUSTERS} units or "
        "more, or its effect cannot be told from that of the periods.",
        field="treatment",
    )


def _fit_rest(
    outcome: Floats, offsets: Floats, cells: Floats, scale: Scale
) -> tuple[Floats, Floats]:
    """The means, which add effects of units and periods to the offsets, and their weights."""
    if not scale.is_proportional:
        return offsets + fit_additive(outcome - offsets, cells), cells
    factors = np.exp(offsets)
    means = factors * fit_multiplicative(outcome / factors, cells * factors)[0]
    return means, cells * means
