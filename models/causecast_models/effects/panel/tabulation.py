"""The summaries as a result's tables."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Ints
from causecast_models.effects.panel.fit import Fit
from causecast_models.effects.panel.inference import Summaries
from causecast_models.effects.panel.results import CohortEffect, PathPoint, PeriodEffect
from causecast_models.effects.panel.timing import Timing
from causecast_models.effects.results import Effect


def effects(summaries: Summaries, rows: Ints | list[int], level: float) -> list[Effect]:
    return Effect.each(summaries.estimates(rows), level)


def times(effect: Effect, factor: float) -> Effect:
    names = ("estimate", "std_error", "ci_low", "ci_high")
    return replace(effect, **{name: float(factor * getattr(effect, name)) for name in names})


def event_study(timing: Timing, summaries: Summaries) -> tuple[PeriodEffect, ...]:
    rows, level = timing.rows["lags"], timing.options.level
    # A base period is 0 by definition, and must not widen the band.
    varies = summaries.std_errors[rows] > 0
    band = np.tile(summaries.values[rows], (2, 1))
    if varies.any():
        correlation = summaries.correlation[np.ix_(varies, varies)]
        band[:, varies] = summaries.estimates(rows[varies], correlation).band(level)
    return tuple(
        PeriodEffect(
            **vars(effect),
            period=lag,
            units=int(summaries.units[row]),
            band_low=low,
            band_high=high,
        )
        for effect, row, lag, low, high in zip(
            effects(summaries, rows, level), rows, timing.lags.tolist(), *band.tolist(), strict=True
        )
        if summaries.cells[row]
    )


def cohorts(timing: Timing, summaries: Summaries) -> tuple[CohortEffect, ...]:
    rows = timing.rows["cohorts"]
    return tuple(
        CohortEffect(**vars(effect), cohort=timing.panel.times[start], units=int(units))
        for effect, start, units in zip(
            effects(summaries, rows, timing.options.level),
            timing.cohorts,
            summaries.units[rows],
            strict=True,
        )
    )


def path(timing: Timing, fit: Fit, summaries: Summaries) -> tuple[PathPoint, ...]:
    """Where nobody is treated, the counterfactual is the method's fit, which shows how good it is.
    Elsewhere it differs from the outcome by the treated units' effects alone."""
    panel, treated, level = timing.panel, np.s_[:, : timing.treated_units], timing.options.level
    observed = panel.observed[treated]
    cells, outcomes, gaps = (
        np.bincount(timing.spans, np.sum(values * observed, axis=1))
        for values in (observed, panel.outcome[treated], fit.gaps)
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
        effects(summaries, rows, level),
        summaries.cells[running],
        effects(summaries, running, level),
        strict=True,
    ):
        point, total = points[start], times(running_mean, so_far)
        diluted = times(effect, summaries.cells[row] / cells[start])
        points[start] = replace(
            point,
            counterfactual=point.observed - diluted.estimate,
            counterfactual_low=point.observed - diluted.ci_high,
            counterfactual_high=point.observed - diluted.ci_low,
            treated_units=int(summaries.units[row]),
            estimate=effect.estimate,
            std_error=effect.std_error,
            ci_low=effect.ci_low,
            ci_high=effect.ci_high,
            cumulative=total.estimate,
            cumulative_low=total.ci_low,
            cumulative_high=total.ci_high,
        )
    return tuple(points.values())
