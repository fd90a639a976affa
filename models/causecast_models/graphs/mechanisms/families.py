"""Choosing the form of one variable's mechanism, and fitting it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from causecast_models.arrays import Floats
from causecast_models.errors import TooLarge, Unanswerable, quote
from causecast_models.graphs.design_effect import constant_within
from causecast_models.graphs.mechanisms import regressions
from causecast_models.graphs.mechanisms.basis import SHAPES, Basis, Support, linear_knots
from causecast_models.graphs.mechanisms.mechanism import (
    Mechanism,
    Mixture,
    ProbabilityTable,
    Regression,
)
from causecast_models.graphs.variables import MIN_ROWS, Variable, complete_rows

# All of these are judgements. The first four bound time; rows past a limit are thinned evenly.
MAX_COEFFICIENTS, MAX_PIECEWISE_CELLS = 600, 2 * 10**7
MAX_ROWS, MAX_COMPONENT_ROWS = 200_000, 20_000
MIN_PIECES, MAX_PIECES, LACK_OF_FIT_ALPHA = 8, 40, 1e-3
MASS_SHARE, MIN_SHARE, MAX_MASSES = 0.15, 0.01, 8
"""If a number's commonest value has `MASS_SHARE`, each value with `MIN_SHARE` is a point mass."""


def fit_mechanism(child: Variable, parents: Sequence[Variable]) -> Mechanism:
    mixture = None if child.states else _fit_mixture(*_complete_cases(child, parents))
    if mixture:
        extent = float(np.nanmin(child.values)), float(np.nanmax(child.values))
        mechanism = Mechanism(mixture.component.parents, (), observed_range=extent, mixture=mixture)
    else:
        mechanism = fit_family(child, parents)[0]
    if mechanism.table or not parents:
        return mechanism
    return replace(mechanism, support=Support.of(_complete_cases(child, parents)[1]))


def fit_family(child: Variable, parents: Sequence[Variable]) -> tuple[Mechanism, float]:
    """A table or a regression, and its mean log likelihood, up to a constant."""
    names = tuple(parent.name for parent in parents)
    if child.states and all(parent.states for parent in parents):
        complete = complete_rows([child, *parents])
        sizes = [len(variable.states) for variable in (*parents, child)]
        ProbabilityTable.check_size(child.name, cells := math.prod(sizes))
        index = np.ravel_multi_index([v.values[complete] for v in (*parents, child)], sizes)
        counts = np.bincount(index, minlength=cells).reshape(sizes).astype(float)
        table = ProbabilityTable.of(counts / child.design_effect)
        fit = np.sum(counts * np.log(table.probabilities)) / max(complete.sum(), 1)
        return Mechanism(names, child.states, table=table), float(fit)

    child, parents = _complete_cases(child, parents)
    if _coefficients(parents, len(child.states) or 1) > MAX_COEFFICIENTS:
        message = f"{quote(child.name)} would need over {MAX_COEFFICIENTS} coefficients."
        raise TooLarge("TABLE_TOO_LARGE", message)
    rows, shapes = len(child.values), SHAPES if parents else SHAPES[:1]
    likelihood, regression = _best(child, parents, [Basis.of(parents, shape) for shape in shapes])
    pieces = int(np.clip(2 * np.cbrt(rows), MIN_PIECES, MAX_PIECES))
    mechanism = Mechanism(names, child.states, None, regression)
    if jumps := _lack_of_fit(mechanism, child, parents, pieces):
        knot_sets = [
            {n: np.union1d(linear_knots(parents[n].values, count), jumps[n]) for n in jumps}
            for count in sorted({MIN_PIECES, pieces})
        ]
        kept = dict.fromkeys(["linear", regression.basis.shape])
        bases = [Basis.of(parents, shape, knots) for knots in knot_sets for shape in kept]
        most = MAX_PIECEWISE_CELLS / rows / (len(child.states) or 1)
        bases = [regression.basis, *(basis for basis in bases if basis.width <= most)]
        likelihood, regression = _best(child, parents, bases)
    mechanism = Mechanism(names, child.states, None, regression)
    if not child.states:
        levels = np.unique(child.values)
        step = float(np.median(np.diff(levels))) if len(levels) > 1 else 0
        extent = float(levels[0]), float(levels[-1])
        mechanism = replace(mechanism, observed_range=extent, resolution=step)
    return mechanism, likelihood / rows


def _complete_cases(
    child: Variable, parents: Sequence[Variable]
) -> tuple[Variable, list[Variable]]:
    rows = np.flatnonzero(complete_rows([child, *parents]))
    rows = rows[:: max(1, math.ceil(len(rows) / MAX_ROWS))]
    if len(rows) < _coefficients(parents) + 9:
        message = f"Only {len(rows):,} rows hold {quote(child.name)} and all its parents."
        raise Unanswerable("TOO_FEW_ROWS", message)
    return child.take(rows), [parent.take(rows) for parent in parents]


def _coefficients(parents: Sequence[Variable], outputs: int = 1) -> int:
    return (1 + sum(parent.width for parent in parents)) * outputs


def _best(
    child: Variable, parents: Sequence[Variable], bases: Sequence[Basis]
) -> tuple[float, Regression]:
    """By penalised likelihood. A basis after the first needs five rows for each coefficient, and
    five clusters for each slope of a column that is constant within clusters."""
    rows, outputs = len(child.values), len(child.states) or 1
    values = [parent.values for parent in parents]

    regress = regressions.fit_multinomial if child.states else regressions.fit_location_scale

    def is_affordable(basis: Basis) -> bool:
        if basis.width * outputs > min(MAX_COEFFICIENTS, rows / 5):
            return False
        if child.clusters is None:
            return True
        slopes = int(constant_within(basis(values, rows).T[1:], child.clusters).sum())
        return slopes * outputs <= len(np.unique(child.clusters)) / 5

    eligible = [bases[0], *filter(is_affordable, bases[1:])]
    fits = (regress(basis, basis(values, rows), child) for basis in eligible)
    likelihood, with_covariance = max(fits, key=lambda one: round(one[0], 6))
    return likelihood, with_covariance()


def _lack_of_fit(
    fitted: Mechanism, child: Variable, parents: Sequence[Variable], pieces: int
) -> dict[int, Floats]:
    """The numeric parents whose binned residuals fail a chi-squared test, as at a threshold or if
    numbers are codes. Each has the two values around the peak of the residuals' CUSUM."""
    predicted = fitted.predict([p.values for p in parents], len(child.values))
    jumps = {}
    for errors in child.embedded() - (predicted[:, 1:] if child.states else predicted[:, :1]).T:
        for index, values in ((n, p.values) for n, p in enumerate(parents) if not p.states):
            bins = np.searchsorted(knots := linear_knots(values, pieces), values, side="right")
            z_squared = np.bincount(bins, errors) ** 2 / (np.bincount(bins, errors**2) + 1e-300)
            statistic = z_squared.sum() / child.design_effect
            if len(knots) > 2 and chdtrc(len(knots), statistic) < LACK_OF_FIT_ALPHA:
                levels, level = np.unique(values, return_inverse=True)
                peak = np.abs(np.bincount(level, errors).cumsum()[:-1]).argmax()
                jumps[index] = levels[peak : peak + 2]
    return jumps


def _fit_mixture(child: Variable, parents: Sequence[Variable]) -> Mixture | None:
    """None unless one value is common. If few rows are left over, every value is a point mass."""
    levels, counts = np.unique(child.values, return_counts=True)
    if counts.max() < max(MASS_SHARE * counts.sum(), MIN_ROWS // 2):
        return None
    commonest = np.argsort(-counts, kind="stable")[:MAX_MASSES]
    masses = levels[np.sort(commonest[counts[commonest] >= max(MIN_SHARE * counts.sum(), 5)])]
    if (others := ~np.isin(child.values, masses)).sum() < MIN_ROWS:
        masses, others = levels, np.zeros_like(others)
    states = tuple(map(str, range(len(masses) + others.any())))
    if len(masses) > 2 * MAX_MASSES or _coefficients(parents, len(states)) > MAX_COEFFICIENTS:
        return None
    codes = np.where(others, len(masses), np.searchsorted(masses, child.values))
    is_table = all(parent.states for parent in parents)
    rows = np.arange(0, len(codes), 1 if is_table else math.ceil(len(codes) / MAX_COMPONENT_ROWS))
    picked = replace(child, values=codes, states=states).take(rows)
    component = fit_family(picked, [parent.take(rows) for parent in parents])[0]
    if not others.any():
        return Mixture(masses, component, None)
    given = [p.take(others) for p in parents if others.sum() >= 10 * _coefficients(parents)]
    return Mixture(masses, component, fit_family(child.take(others), given)[0])
