"""The summaries as a result's figures and tables."""

from dataclasses import replace
from typing import Any

import numpy as np

from causecast_models.arrays import Ints
from causecast_models.effects.panel import checks
from causecast_models.effects.panel.data import divide
from causecast_models.effects.panel.fit import Summaries
from causecast_models.effects.panel.results import CohortEffect, PathPoint, PeriodEffect
from causecast_models.effects.panel.timing import OVERALL, TREND
from causecast_models.effects.results import Effect

MAX_LISTED = 500
"""Placebos, so that the answer stays small however many controls there are."""


def tabulate(summaries: Summaries) -> tuple[Effect, dict[str, Any]]:
    """The estimate, and the fields of an `Impact` that follow from the summaries."""
    timing, panel = summaries.timing, summaries.timing.panel
    (overall,), counterfactual = summaries.effects([OVERALL]), summaries.counterfactual
    amount = None if panel.amounts is None else timing.mean(timing.own(panel.amounts))
    # A series' error is all in its forecast. A panel's is as much in the treated units' noise.
    share = 1 if summaries.inference == "forecast" else 0.5
    placebos = [one.value for one in summaries.placebos]
    units = np.count_nonzero(timing.by_unit(1, signed=False), axis=1)
    return times(overall, 1 / (amount or 1)), {
        "inference": summaries.inference,
        "counterfactual_mean": counterfactual,
        "lift": lift(overall, counterfactual, share) if panel.is_positive else None,
        "mean_amount": amount,
        "total": times(overall, timing.treated.sum()),
        "pre_trend": summaries.effect(TREND),
        "breakdown_trend": checks.breakdown_trend(timing, overall),
        "placebo_p_value": checks.rank_p_value(overall.estimate, placebos) if placebos else None,
        "placebos": summaries.placebos[:MAX_LISTED],
        "by_period": event_study(summaries, units),
        "by_cohort": cohorts(summaries, units),
        "path": path(summaries, units),
        "unit_weights": summaries.unit_weights,
        "time_weights": summaries.time_weights,
    }


def times(effect: Effect, factor: float) -> Effect:
    low, high = sorted(float(factor * one) for one in (effect.ci_low, effect.ci_high))
    estimate, error = float(factor * effect.estimate), float(abs(factor) * effect.std_error)
    return Effect(estimate, error, low, high, effect.p_value)


def lift(effect: Effect, counterfactual: float, share: float) -> Effect | None:
    """The effect over the counterfactual. So large a `share` of the effect's error is an error in
    the counterfactual too, which skews the interval as in Fieller's (1954) method."""
    limits = (effect.estimate, effect.ci_low, effect.ci_high)
    bases = [counterfactual - share * (one - effect.estimate) for one in limits]
    if min(bases) <= 0:
        return None
    estimate, low, high = (one / base for one, base in zip(limits, bases, strict=True))
    error = effect.std_error * abs(1 + share * estimate) / counterfactual
    return Effect(estimate, error, max(low, min(estimate, -1)), high, effect.p_value)


def event_study(summaries: Summaries, units: Ints) -> tuple[PeriodEffect, ...]:
    timing, rows = summaries.timing, summaries.timing.rows["lags"]
    effects = summaries.effects(rows)
    # A base period is 0 by definition, and must not widen the band.
    varies = np.array([one.std_error > 0 for one in effects], bool)
    band, root = np.tile([one.estimate for one in effects], (2, 1)), None
    if summaries.covariance is not None and varies.any():
        variances, axes = np.linalg.eigh(summaries.covariance[np.ix_(varies, varies)])
        root = axes * np.sqrt(np.maximum(variances, 0))
        root = divide(root, np.linalg.norm(root, axis=1, keepdims=True))
        root += np.diag(~root.any(axis=1))
    if varies.any():
        band[:, varies] = summaries.estimates(rows[varies], root).band(timing.options.level)

    # Each unit's level is replaced by their mean, so that the line does not jump as units drop out.
    outcome, weights = timing.own(timing.panel.outcome), timing.own(timing.panel.weights)
    levels = divide(np.sum(outcome * timing.untreated, axis=0), timing.untreated.sum(axis=0))
    means = divide(timing.total((outcome - levels) * weights), summaries.cells)[rows]
    means += np.average(levels, weights=weights)
    return tuple(
        PeriodEffect(
            **vars(effect),
            period=lag,
            units=int(units[row]),
            band_low=low,
            band_high=high,
            observed=mean,
        )
        for effect, row, lag, mean, low, high in zip(
            effects, rows, timing.lags.tolist(), means.tolist(), *band.tolist(), strict=True
        )
        if summaries.cells[row]
    )


def cohorts(summaries: Summaries, units: Ints) -> tuple[CohortEffect, ...]:
    timing, rows = summaries.timing, summaries.timing.rows["cohorts"]
    return tuple(
        CohortEffect(**vars(effect), cohort=timing.panel.times[start], units=int(units[row]))
        for effect, start, row in zip(summaries.effects(rows), timing.cohorts, rows, strict=True)
    )


def path(summaries: Summaries, units: Ints) -> tuple[PathPoint, ...]:
    """Where nobody is treated, the counterfactual is the method's fit, which shows how good it is.
    Elsewhere it differs from the outcome by the treated units' effects alone."""
    timing, panel = summaries.timing, summaries.timing.panel
    weights = timing.own(panel.observed) * timing.own(panel.weights)
    cells, outcomes, gaps = (
        np.bincount(timing.spans, np.sum(values * weights, axis=1))
        for values in (1, timing.own(panel.outcome), summaries.gaps)
    )
    if timing.options.base_period == "varying":
        gaps[:] = 0
    points = {
        start: PathPoint(panel.times[start], float(mean), float(mean - gaps[start] / cells[start]))
        for start in np.flatnonzero(cells).tolist()
        for mean in [outcomes[start] / cells[start]]
    }
    rows, running = timing.rows["dates"], timing.rows["cumulative"]
    for start, row, effect, so_far, running_mean in zip(
        timing.dates.tolist(),
        rows,
        summaries.effects(rows),
        summaries.cells[running],
        summaries.effects(running),
        strict=True,
    ):
        point, total = points[start], times(running_mean, so_far)
        diluted = times(effect, summaries.cells[row] / cells[start])
        points[start] = replace(
            point,
            counterfactual=point.observed - diluted.estimate,
            counterfactual_low=point.observed - diluted.ci_high,
            counterfactual_high=point.observed - diluted.ci_low,
            treated_units=int(units[row]),
            estimate=effect.estimate,
            std_error=effect.std_error,
            ci_low=effect.ci_low,
            ci_high=effect.ci_high,
            cumulative=total.estimate,
            cumulative_low=total.ci_low,
            cumulative_high=total.ci_high,
        )
    return tuple(points.values())
