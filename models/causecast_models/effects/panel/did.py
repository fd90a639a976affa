"""Staggered difference in differences (Callaway and Sant'Anna 2021).

Each cohort is compared with its own controls, so no treated unit is ever a control. A unit counts
in a period only if it is also observed in that period's base. On the proportional scale, each
outcome is divided by its unit's size, and the unit is weighted by it. Arrays are [period, unit].
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.panel.adjustment import Adjustment, Cohort
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.fit import Fit
from causecast_models.effects.panel.scale import Scale
from causecast_models.effects.panel.timing import Timing
from causecast_models.errors import TooLarge, Unanswerable
from causecast_models.progress import Progress

MAX_COMPARED = 160_000_000
"""Cohorts times cells. benchmarks/impact_limits.py times it."""


def difference_in_differences(timing: Timing, scale: Scale, progress: Progress) -> Fit:
    panel, cohorts = timing.panel, dict(timing.each_cohort())
    if len(cohorts) * panel.outcome.size > MAX_COMPARED:
        raise TooLarge(
            "PANEL_TOO_LARGE",
            f"Comparing {len(cohorts):,} cohorts with {panel.outcome.size:,} cells each is past "
            f"the limit of {MAX_COMPARED:,}. Use method 'imputation', or longer periods.",
        )
    sizes, noise = scale.sizes(timing), scale.noise(timing)
    outcome, exposures = panel.outcome / sizes, panel.weights * sizes
    adjustment = None if panel.covariates is None else Adjustment(timing, len(cohorts))

    @lru_cache(maxsize=1)
    def compare(start: int) -> tuple[Cohort, Floats, Floats, Floats]:
        """The gaps of all units and, for the last units, from the first that has any, their
        influence on the cohort's mean gap and their weights in it."""
        cohort = _cohort(timing, start, cohorts[start], exposures)
        changes = outcome[cohort.bases]
        np.subtract(outcome, changes, out=changes)
        if adjustment:
            return cohort, *adjustment.compare(cohort, outcome, changes)
        last = slice(cohort.controls.any(axis=0).argmax(), None)
        weights = cohort.controls[:, last] / cohort.controls[:, last].sum(axis=1, keepdims=True)
        changes -= np.einsum("ij,ij->i", changes[:, last], weights)[:, None]
        return cohort, changes, changes[:, last] * -weights, weights

    gaps, biases = np.zeros(timing.treated.shape), np.zeros(timing.count)
    influence, loads = np.zeros((2, timing.count, len(panel.units)))
    for index, (start, units) in enumerate(cohorts.items()):
        progress("Comparing cohorts", index / len(cohorts))
        cohort, changes, errors, weights = compare(start)
        np.multiply(changes[:, units], sizes[units], gaps[:, units], where=panel.observed[:, units])
        is_compared = cohort.bases != np.arange(len(gaps))
        matrix = timing.by_period(is_compared[:, None] * exposures[units], units)
        _add_product(influence, matrix, errors)
        _add_product(loads, abs(matrix), np.abs(weights, out=weights))
        if adjustment:
            biases += matrix @ adjustment.biases(cohort)

    def placebos(members: Ints, others: Ints) -> tuple[Floats, Floats]:
        cohort, changes, *_ = compare(int(panel.starts[members[0]]))
        theirs = cohort.controls[:, others] * ~panel.is_ever_treated[others]
        return changes[:, others] * theirs, theirs

    influence, loads, biases = map(timing.accumulate, (influence, loads, biases))
    notes = adjustment.notes if adjustment else ()
    return Fit(gaps, exposures, noise, influence, loads, placebos, biases=biases, notes=notes)


def as_cross_sections(panel: Panel) -> Panel:
    """A complete panel whose cohorts have the means, and their units the influence on those
    means, of the observed cells. That treats the periods as repeated cross-sections."""
    outcome = np.empty_like(panel.outcome)
    for start in np.unique(panel.starts):
        units = panel.starts == start
        observed, weights = panel.observed[:, units], panel.weights[units, None]
        if not (shares := observed @ weights / weights.sum()).all():
            raise _nothing_observed(panel, int(shares.argmin()), f"of {panel.describe(units)}")
        means = panel.outcome[:, units] @ weights / weights.sum() / shares
        outcome[:, units] = means + observed * (panel.outcome[:, units] - means) / shares
    return replace(panel, outcome=outcome, observed=np.ones_like(panel.observed))


def _add_product(total: Floats, matrix: Any, values: Floats) -> None:
    """Adds a sparse `matrix @ values` to the last columns, as most of its rows are empty."""
    for row in np.flatnonzero(np.diff(matrix.indptr)).tolist():
        entries = slice(*matrix.indptr[row : row + 2])
        total[row, -values.shape[1] :] += np.dot(
            matrix.data[entries], values[matrix.indices[entries]]
        )


def _cohort(timing: Timing, start: int, units: slice, exposures: Floats) -> Cohort:
    panel, options, periods = timing.panel, timing.options, np.arange(len(timing.spans))
    bases = np.full(len(periods), start - 1 - options.anticipation)
    if options.base_period == "varying":
        bases[:start] = np.maximum(periods[:start] - 1, 0)
    is_control = ~panel.is_ever_treated
    if options.controls == "not_yet":
        untreated_until = np.maximum(periods, bases)[:, None] + options.anticipation
        is_control = (is_control | (panel.starts > untreated_until)) & (panel.starts != start)
    is_paired = panel.observed & panel.observed[bases]
    is_control = is_paired & is_control
    if not (has_controls := is_control.any(axis=1)).all():
        raise _nothing_observed(panel, int(has_controls.argmin()), "that serves as its control")
    members = is_paired[:, units] * exposures[units]
    return Cohort(start, units, bases, members, is_control * exposures)


def _nothing_observed(panel: Panel, period: int, which: str) -> Unanswerable:
    return Unanswerable(
        "GAPS_IN_PANEL",
        f"Nothing is observed in {panel.times[period]} for the cohort {which}. Use method "
        "'imputation', or pass unbalanced='drop'.",
        field="unbalanced",
    )
