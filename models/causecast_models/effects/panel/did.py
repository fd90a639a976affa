"""Staggered difference in differences (Callaway and Sant'Anna 2021).

Each cohort is compared with its own controls, so no treated unit is ever a control. With d the
change in outcome since the base period, x the covariates, and the doubly robust adjustment of
Sant'Anna and Zhao (2020), a treated unit's gap is

    gap_i = (d_i - x_i'b) - sum_j w_j (d_j - x_j'b)

where b is least squares on the controls j, and w_j their odds of being in the cohort, scaled to
sum to one. Arrays are [period, unit].
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.fit import Fit, Placebos
from causecast_models.effects.panel.timing import Group, Timing
from causecast_models.errors import Unanswerable, listing
from causecast_models.notes import Note
from causecast_models.progress import Progress
from causecast_models.stats.design import Matrix, invert
from causecast_models.stats.families import Logistic
from causecast_models.stats.glm import fit_glm

UNITS_PER_COLUMN = 5
"""The smallest cohort, for each column of the design, whose propensity is fitted. A judgement."""
MAX_PROPENSITY = 0.999
"""R's did gives no estimate beyond the same bound."""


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
    for index, cohort in enumerate(timing.groups):
        progress("Comparing cohorts", index / len(timing.groups))
        rows, matrix, _ = timing.weights(cohort)
        for comparison in _comparisons(timing, cohort):
            gaps[comparison.periods, cohort.units] = comparison.gaps[:, cohort.units]
            weights = cohort.size * matrix[:, comparison.periods]
            sizes, leverages = np.abs(weights).sum(axis=1), np.abs(comparison.weights)
            used = np.flatnonzero(sizes)
            errors = weights[used] @ comparison.influence
            for row, size, error in zip(rows[used], sizes[used], errors, strict=True):
                influence[row] += error
                loads[row] += size * leverages

    def placebos(cohort: Group, matrix: Floats) -> Placebos:
        sums = sum(matrix[:, one.periods] @ one.gaps for one in _comparisons(timing, cohort))
        pool = ~panel.is_ever_treated
        return Placebos(np.asarray(sums), pool, leverages=1 / int(pool.sum()))

    notes = []
    if small := [panel.times[g.start] for g in timing.groups if _is_too_small(timing, g)]:
        message = (
            f"The cohorts of {listing(small, 5)} are too small to fit a propensity score, so they "
            "are adjusted by regression alone."
        )
        notes.append(Note("SMALL_COHORT", message))
    return Fit(gaps, influence, loads, placebos, notes=tuple(notes))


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


def _is_too_small(timing: Timing, cohort: Group) -> bool:
    covariates = timing.panel.covariates
    if covariates is None or timing.options.adjustment == "regression":
        return False
    return bool(cohort.size < UNITS_PER_COLUMN * covariates.shape[1])


def _comparisons(timing: Timing, cohort: Group) -> Iterator[Comparison]:
    panel, options = timing.panel, timing.options
    periods = np.arange(len(panel.times))
    bases = np.full_like(periods, cohort.start - 1 - options.anticipation)
    if options.base_period == "varying":
        bases[: cohort.start] = np.maximum(periods[: cohort.start] - 1, 0)

    # Units are in order of their starts, so a period's controls are all those from some unit on.
    firsts = np.full_like(periods, timing.treated_units)
    if options.controls == "not_yet":
        latest = np.maximum(periods, bases) + options.anticipation
        firsts = np.minimum(np.searchsorted(panel.starts, latest, "right"), firsts)
    varies = panel.covariates is not None and len(panel.covariates) > 1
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
            design = Matrix(panel.covariates[read_at])
            yield Comparison(np.array(chosen), *_adjust(timing, cohort, changes, controls, design))


def _adjust(
    timing: Timing, cohort: Group, changes: Floats, controls: Floats, design: Matrix
) -> tuple[Floats, Floats, Floats]:
    """The gaps, influence and weights of a `Comparison` with covariates."""
    adjustment = "regression" if _is_too_small(timing, cohort) else timing.options.adjustment
    columns, target = design.matrix, design.matrix[:, cohort.units].mean(axis=1)
    odds, gaps = controls, changes
    if adjustment != "regression":
        members = np.zeros(len(controls))
        members[cohort.units] = 1
        logit = fit_glm(design, members, Logistic(), weights=members + controls, tolerance=1e-16)
        if logit.mean[cohort.units].max() > MAX_PROPENSITY:
            raise _no_overlap(timing, cohort)
        odds = controls * np.exp(logit.linear * controls)
    odds = weights = odds / odds.sum()
    if adjustment != "ipw":
        gram = design.gram(controls)
        inverse = invert(gram)
        if not np.allclose(gram @ inverse @ target, target, atol=1e-6):
            raise _no_overlap(timing, cohort)
        projection = inverse @ columns * controls
        gaps = changes - changes @ projection.T @ columns
        weights = odds + (target - columns @ odds) @ projection
    centred = gaps - (gaps @ odds)[:, None]
    influence = -centred * odds - gaps * (weights - odds)
    if adjustment != "regression":
        scores = (members + controls) * (members - logit.mean)
        influence -= (centred * odds) @ columns.T @ invert(logit.information) @ (columns * scores)
    return centred, influence, weights


def _no_overlap(timing: Timing, cohort: Group) -> Unanswerable:
    return Unanswerable(
        "NO_OVERLAP",
        f"Some units first treated in {timing.panel.times[cohort.start]} have covariates unlike "
        "those of any control. Leave out the covariate or category that sets them apart, or "
        "those units.",
        field="covariates",
    )
