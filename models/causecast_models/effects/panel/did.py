"""Staggered difference in differences (Callaway and Sant'Anna 2021).

Each cohort is compared with its own controls, so no treated unit is ever a control. Arrays are
[period, unit].
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.panel.adjustment import adjust, is_too_small, judge_shape, learn
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.fit import Fit, Placebos
from causecast_models.effects.panel.timing import Group, Timing
from causecast_models.errors import Unanswerable, listing
from causecast_models.notes import Note
from causecast_models.progress import Progress
from causecast_models.stats.design import Matrix


class Comparison(NamedTuple):
    """A cohort against its controls, in periods that share the controls and covariates."""

    periods: Ints
    gaps: Floats
    """[period, unit], for the controls too."""
    influence: Floats
    """[period, unit]: on the cohort's mean gap, through the controls and the fitted models."""
    weights: Floats
    """[unit]: of each control's change in that mean."""


def difference_in_differences(timing: Timing, progress: Progress) -> Fit:
    panel = timing.panel
    gaps = np.zeros((len(panel.times), timing.treated_units))
    influence, loads = np.zeros((2, timing.count, len(panel.units)))
    learned: dict[int, Matrix] = {}
    biases, notes = np.zeros(timing.count), list[Note]()
    for index, cohort in enumerate(timing.groups):
        progress("Comparing cohorts", index / len(timing.groups))
        rows, matrix, _ = timing.weights(cohort)
        if panel.covariates is not None and timing.options.learns:
            learned[cohort.start], by_period = learn(timing, cohort, notes)
            biases[rows] += cohort.size * matrix @ by_period
        for comparison in _comparisons(timing, cohort, learned.get(cohort.start)):
            gaps[comparison.periods, cohort.units] = comparison.gaps[:, cohort.units]
            weights = cohort.size * matrix[:, comparison.periods]
            sizes, leverages = np.abs(weights).sum(axis=1), np.abs(comparison.weights)
            used = np.flatnonzero(sizes)
            errors = weights[used] @ comparison.influence
            for row, size, error in zip(rows[used], sizes[used], errors, strict=True):
                influence[row] += error
                loads[row] += size * leverages

    def placebos(cohort: Group, matrix: Floats) -> Placebos:
        comparisons = _comparisons(timing, cohort, learned.get(cohort.start))
        sums = sum(matrix[:, one.periods] @ one.gaps for one in comparisons)
        pool = ~panel.is_ever_treated
        return Placebos(np.asarray(sums), pool, leverages=1 / int(pool.sum()))

    if panel.covariates is not None and not learned:
        notes += judge_shape(timing, max(timing.groups, key=lambda group: group.size))
    if small := [panel.times[g.start] for g in timing.groups if is_too_small(timing, g)]:
        message = (
            f"The cohorts of {listing(small, 5)} are too small to fit a propensity score, so they "
            "are adjusted by regression alone."
        )
        notes.append(Note("SMALL_COHORT", message))
    return Fit(gaps, influence, loads, placebos, biases=biases, notes=tuple(notes))


def as_cross_sections(panel: Panel) -> Panel:
    """A complete panel whose cohorts have the means, and their units the influence on those
    means, of the observed cells. That treats the periods as repeated cross-sections."""
    outcome = np.empty_like(panel.outcome)
    for start in np.unique(panel.starts):
        units = panel.starts == start
        observed = panel.observed[:, units]
        if not (shares := observed.mean(axis=1, keepdims=True)).all():
            raise Unanswerable(
                "GAPS_IN_PANEL",
                f"Nothing is observed in {panel.times[int(shares.argmin())]} for the cohort of "
                f"{panel.describe(units)}. Use method 'imputation', or pass unbalanced='drop'.",
                field="unbalanced",
            )
        means = panel.outcome[:, units].mean(axis=1, keepdims=True) / shares
        outcome[:, units] = means + observed * (panel.outcome[:, units] - means) / shares
    return replace(panel, outcome=outcome, observed=np.ones_like(panel.observed))


def _comparisons(timing: Timing, cohort: Group, learned: Matrix | None) -> Iterator[Comparison]:
    panel, bases = timing.panel, timing.bases(cohort)
    periods = np.arange(len(bases))
    firsts = timing.first_controls(np.maximum(periods, bases))
    varies = not learned and panel.covariates is not None and len(panel.covariates) > 1
    alike = defaultdict(list)
    for period in periods[periods != bases]:
        alike[firsts[period], min(period, bases[period]) if varies else 0].append(period)

    for (first, read_at), chosen in alike.items():
        controls = np.zeros(len(panel.units))
        controls[first:] = 1
        controls[cohort.units] = 0
        changes = panel.outcome[chosen] - panel.outcome[bases[chosen]]
        if panel.covariates is None:
            weights = controls / controls.sum()
            changes -= (changes @ weights)[:, None]
            yield Comparison(np.array(chosen), changes, changes * -weights, weights)
        else:
            design = learned or Matrix(panel.covariates[read_at])
            yield Comparison(np.array(chosen), *adjust(timing, cohort, changes, controls, design))
