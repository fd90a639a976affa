"""Synthetic control (Abadie, Diamond and Hainmueller 2010), and synthetic difference in
differences, each as Arkhangelsky, Athey, Hirshberg, Imbens and Wager (2021) define it.

    gap_it = (y_it - sum_j w_j y_jt) - sum_s l_s (y_is - sum_j w_j y_js)

The unit weights w make the donors j follow the cohort's mean before treatment. The time weights l
make the donors' earlier periods s resemble their later ones; synthetic control has none. Each
cohort gets its own weights. On the proportional scale, each outcome is first divided by its unit's
size. Arrays are [period, unit].
"""

from typing import Any

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.panel.data import evenly
from causecast_models.effects.panel.fit import Fit
from causecast_models.effects.panel.scale import Scale
from causecast_models.effects.panel.timing import Timing
from causecast_models.errors import TooLarge, Unanswerable
from causecast_models.progress import Progress
from causecast_models.stats.simplex import simplex_weights

MAX_DONORS = 500
MAX_COHORTS = 20
MAX_PLACEBOS = 200
"""Shared among the cohorts. Each refits everything, at a cost of the donors' number cubed."""
MIN_PLACEBOS = 40
"""For each cohort. Student's t is then 3% wider than with all of them."""
MAX_TIME_WEIGHTS = 100
"""A longer history is weighted in so many spans, which leaves the cost in step with the cells."""
MIN_DONORS = 3
MIN_PERIODS = 3
TIE_BREAK = 1e-6
"""The paper's ridge where none is wanted, in units of noise. It makes the solution unique."""


class _History:
    """What the weights depend on, for the donors and, in the last column, the cohort's mean."""

    def __init__(self, paths: Floats, before: Bools, after: Bools, differenced: bool) -> None:
        self._differenced, self._periods = differenced, (int(before.sum()), int(after.sum()))
        earlier, self._after = paths[before], paths[after].mean(axis=0)
        # Centring is the same as fitting a free intercept, and a QR factor fits as the periods do.
        self._root: Any = np.linalg.qr(earlier - differenced * earlier.mean(axis=0), mode="r")
        self._steps = [np.mean(np.diff(earlier, axis=0) ** power, axis=0) for power in (1, 2)]
        self._spans = np.array_split(np.arange(len(earlier)), min(len(earlier), MAX_TIME_WEIGHTS))
        self._means = np.array([earlier[span].mean(axis=0) for span in self._spans])

    def weights(self, target: int, units: int) -> tuple[Floats, Floats]:
        """Of every donor and earlier period, for a column that is the mean of so many units."""
        (before, after), is_donor = self._periods, np.arange(len(self._after) - 1) != target
        donors = np.flatnonzero(is_donor)
        mean, square = (one[donors].mean() for one in self._steps)
        steps = len(donors) * (before - 1)
        noise = max(square - mean**2, 0) * steps / (steps - 1)
        ridge = before * noise * (np.sqrt(units * after) if self._differenced else TIE_BREAK**2)
        by_unit = np.zeros(len(is_donor))
        by_unit[donors] = simplex_weights(self._root[:, donors], self._root[:, target], ridge)
        means, later = self._means[:, donors], self._after[donors]
        ridge = len(donors) * TIE_BREAK**2 * noise
        by_span = simplex_weights(means.T - means.mean(axis=1), later - later.mean(), ridge)
        lengths = list(map(len, self._spans))
        return by_unit, np.repeat(by_span / lengths, lengths)


def synthetic(timing: Timing, scale: Scale, progress: Progress, *, differenced: bool) -> Fit:
    panel, treated, cohorts = timing.panel, timing.treated_units, dict(timing.each_cohort())
    _check_size(timing, len(panel.units) - treated, len(cohorts))
    sizes, noise = scale.sizes(timing), scale.noise(timing)
    outcome, exposures = panel.outcome / sizes, panel.weights * sizes
    donors, gaps = outcome[:, treated:], np.zeros(timing.treated.shape)
    levels = panel.outcome[: min(cohorts), treated:].mean(axis=0)
    chosen = evenly(levels, max(MAX_PLACEBOS // len(cohorts), MIN_PLACEBOS))
    influence, loads = np.zeros((2, timing.count, len(panel.units)))
    unit_weights, time_weights = np.zeros(len(panel.units)), np.zeros(len(panel.times))
    placebo_gaps = {}
    for index, (start, units) in enumerate(cohorts.items()):
        before, after = timing.untreated[:, units.start], timing.treated[:, units].all(axis=1)
        shares = exposures[units] / exposures[units].sum()
        paths = np.column_stack([donors, outcome[:, units] @ shares])
        history = _History(paths, before, after, differenced)
        fits = [history.weights(donors.shape[1], len(shares))]
        for done, donor in enumerate(chosen.tolist()):
            progress("Fitting placebos", (index + done / len(chosen)) / len(cohorts))
            fits.append(history.weights(donor, 1))
        by_unit, by_time = (np.array(part).T for part in zip(*fits, strict=True))
        synthetics = donors @ by_unit
        own, each = outcome[:, units] - synthetics[:, :1], donors[:, chosen] - synthetics[:, 1:]
        misses, their_misses = by_time[:, 0] @ own[before], np.sum(by_time[:, 1:] * each[before], 0)
        # Synthetic control subtracts nothing from the cohort's mean. But it matches only that mean,
        # so the ways in which the cohort's units already differed are no part of its error.
        gaps[:, units] = sizes[units] * (own - misses + (0 if differenced else misses @ shares))
        placebo_gaps[start] = each - differenced * their_misses
        unit_weights[treated:] += (cells := exposures[units].sum() * after.sum()) * by_unit[:, 0]
        time_weights[before] += cells * by_time[:, 0]

        # A placebo's variance is its own noise and its donors', as 1 is to sum(w^2). A donor too
        # high or low to be matched is no noisier for that, so its level is taken out.
        matrix = timing.by_period(exposures[units], units)
        concentration = np.sum(by_unit[:, 0] ** 2)
        load, changes = np.sqrt(concentration / len(chosen)), each - by_time[:, 0] @ each[before]
        sums = matrix @ (changes - changes.mean(axis=1, keepdims=True))
        influence[:, treated + chosen] -= load * sums / np.sqrt(1 + concentration)
        loads[:, treated + chosen] += load * abs(matrix).sum(axis=1)[:, None]

    def placebos(members: Ints, others: Ints) -> tuple[Floats, Floats]:
        theirs = exposures[others] * np.isin(others, treated + chosen)
        columns = np.searchsorted(treated + chosen, others)
        each = placebo_gaps[panel.starts[members[0]]].take(columns, axis=1, mode="clip")
        return each * theirs, np.broadcast_to(theirs, each.shape)

    return Fit(
        gaps,
        exposures,
        noise,
        timing.accumulate(influence),
        timing.accumulate(loads),
        placebos,
        is_refitted=True,
        unit_weights=unit_weights / unit_weights.sum(),
        time_weights=time_weights / time_weights.sum() if differenced else None,
    )


def _check_size(timing: Timing, donors: int, cohorts: int) -> None:
    if donors > MAX_DONORS or cohorts > MAX_COHORTS:
        raise TooLarge(
            "TOO_MANY_DONORS",
            f"There are {donors:,} controls and {cohorts:,} starts, and a synthetic control takes "
            f"at most {MAX_DONORS} and {MAX_COHORTS}. Keep the controls most like the treated "
            "units, or use method 'did'.",
            field="method",
        )
    if donors < MIN_DONORS:
        message = f"A synthetic control needs {MIN_DONORS} controls or more. Use method 'did'."
        raise Unanswerable("TOO_FEW_CONTROLS", message, field="method")
    if (history := int(timing.untreated[:, 0].sum())) < MIN_PERIODS:
        raise Unanswerable(
            "TOO_FEW_PERIODS",
            f"A synthetic control needs {MIN_PERIODS} periods before treatment, and the units "
            f"first treated in {timing.panel.times[timing.panel.starts[0]]} have {history}. Use "
            "method 'did'.",
            field="method",
        )
