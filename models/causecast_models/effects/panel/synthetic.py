"""Synthetic control (Abadie, Diamond and Hainmueller 2010), and synthetic difference in
differences, each as Arkhangelsky, Athey, Hirshberg, Imbens and Wager (2021) define it.

    gap_it = (y_it - sum_j w_j y_jt) - sum_s l_s (y_is - sum_j w_j y_js)

The unit weights w make the donors j follow the cohort's mean before treatment. The time weights l
make the donors' earlier periods s resemble their later ones; synthetic control has none. Each
cohort gets its own weights. Arrays are [period, unit].
"""

from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.panel.fit import Fit, Placebos
from causecast_models.effects.panel.simplex import simplex_weights
from causecast_models.effects.panel.timing import Group, Timing
from causecast_models.errors import TooLarge, Unanswerable
from causecast_models.progress import Progress, portion

MAX_DONORS = 500
"""Every donor is refitted as a placebo, so time grows with their number cubed."""
MIN_DONORS = 3
MIN_PERIODS = 3
TIE_BREAK = 1e-6
"""The paper's ridge where none is wanted, in units of noise. It makes the solution unique."""


class Synthesis(NamedTuple):
    gaps: Floats
    unit_weights: Floats
    time_weights: Floats


def synthetic(timing: Timing, progress: Progress, *, differenced: bool) -> Fit:
    panel, treated = timing.panel, timing.treated_units
    donors = panel.outcome[:, treated:]
    _check_size(timing, donors.shape[1])
    gaps = np.zeros((len(panel.times), treated))
    influence, loads = np.zeros((2, timing.count, len(panel.units)))
    unit_weights, time_weights = np.zeros(len(panel.units)), np.zeros(len(panel.times))
    placebo_gaps = {}
    for index, cohort in enumerate(timing.groups):
        step = portion(progress, index / len(timing.groups), (index + 1) / len(timing.groups))
        own = _synthesise(panel.outcome[:, cohort.units], donors, cohort, differenced)
        gaps[:, cohort.units] = own.gaps
        unit_weights[treated:] += cohort.size * cohort.treated.sum() * own.unit_weights
        time_weights[cohort.untreated] += cohort.size * cohort.treated.sum() * own.time_weights
        placebo_gaps[cohort.units.start] = each = _placebo_gaps(donors, cohort, differenced, step)

        # A placebo's variance is its own noise and its donors', as 1 is to sum(w^2). A donor too
        # high or low to be matched is no noisier for that, so its level is taken out.
        rows, matrix, _ = timing.weights(cohort)
        concentration = own.unit_weights @ own.unit_weights
        load = cohort.size * np.sqrt(concentration / donors.shape[1])
        changes = each - own.time_weights @ each[cohort.untreated]
        sums = matrix @ (changes - changes.mean(axis=1, keepdims=True))
        influence[rows, treated:] -= load * sums / np.sqrt(1 + concentration)
        loads[rows, treated:] += load * np.abs(matrix).sum(axis=1, keepdims=True)

    def placebos(cohort: Group, matrix: Floats) -> Placebos:
        sums = matrix @ placebo_gaps[cohort.units.start]
        return Placebos(np.pad(sums, ((0, 0), (treated, 0))), ~panel.is_ever_treated)

    total = unit_weights.sum()
    return Fit(
        gaps,
        influence,
        loads,
        placebos,
        unit_weights=unit_weights / total,
        time_weights=time_weights / total if differenced else None,
    )


def _synthesise(treated: Floats, donors: Floats, cohort: Group, differenced: bool) -> Synthesis:
    before, path = donors[cohort.untreated], treated[cohort.untreated].mean(axis=1)
    noise = float(np.diff(before, axis=0).var(ddof=1))
    # Centring both sides is the same as fitting a free intercept.
    after, ridge = donors[cohort.treated].mean(axis=0), donors.shape[1] * TIE_BREAK**2 * noise
    time_weights = simplex_weights(before.T - before.mean(axis=1), after - after.mean(), ridge)
    if differenced:
        ridge = len(before) * np.sqrt(treated.shape[1] * cohort.treated.sum()) * noise
        unit_weights = simplex_weights(before - before.mean(axis=0), path - path.mean(), ridge)
    else:
        unit_weights = simplex_weights(before, path, len(before) * TIE_BREAK**2 * noise)
    gaps = treated - (donors @ unit_weights)[:, None]
    misses = time_weights @ gaps[cohort.untreated]
    # Synthetic control subtracts nothing from the cohort's mean. But it matches only that mean,
    # so the ways in which the cohort's units already differed are no part of its error.
    return Synthesis(
        gaps - misses + (0 if differenced else misses.mean()), unit_weights, time_weights
    )


def _placebo_gaps(donors: Floats, cohort: Group, differenced: bool, progress: Progress) -> Floats:
    """Each donor in turn plays a treated unit, and everything is fitted again."""
    gaps = np.empty_like(donors)
    for index in range(donors.shape[1]):
        progress("Fitting placebos", index / donors.shape[1])
        others = np.delete(donors, index, axis=1)
        gaps[:, [index]] = _synthesise(donors[:, [index]], others, cohort, differenced).gaps
    return gaps


def _check_size(timing: Timing, donors: int) -> None:
    if donors > MAX_DONORS:
        raise TooLarge(
            "TOO_MANY_DONORS",
            f"There are {donors:,} controls, and a synthetic control takes at most {MAX_DONORS}. "
            "Keep those most like the treated units, or use method 'did'.",
            field="method",
        )
    if donors < MIN_DONORS:
        message = f"A synthetic control needs {MIN_DONORS} controls or more. Use method 'did'."
        raise Unanswerable("TOO_FEW_CONTROLS", message, field="method")
    if (history := int((first := timing.groups[0]).untreated.sum())) < MIN_PERIODS:
        raise Unanswerable(
            "TOO_FEW_PERIODS",
            f"A synthetic control needs {MIN_PERIODS} periods before treatment, and the units "
            f"first treated in {timing.panel.times[first.start]} have {history}. Use method 'did'.",
            field="method",
        )
