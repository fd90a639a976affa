"""Choosing the form of one variable's mechanism, and fitting it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from causecast_models.arrays import Floats
from causecast_models.errors import TooLarge, Unanswerable, quote
from causecast_models.graphs.basis import SHAPES, Basis, Support, corners
from causecast_models.graphs.mechanisms import (
    Mechanism,
    Mixture,
    ProbabilityTable,
    Regression,
    check_table_size,
)
from causecast_models.graphs.regressions import Candidate, fit_numbers, fit_states
from causecast_models.graphs.variables import FEWEST_ROWS, Variable

MOST_COEFFICIENTS = 600
MOST_ROWS, MOST_CHOICE_ROWS = 200_000, 20_000
"""A regression on more rows takes evenly spaced ones. A mixture's choice is slower."""
MOST_BROKEN_CELLS = 2 * 10**7
FEWEST_PIECES, MOST_PIECES = 8, 40
MISFIT = 1e-3
MASS_SHARE, LEAST_SHARE, MOST_MASSES = 0.15, 0.01, 8
"""If one value of a number has the first share, those with the second get chances of their own."""


def fit_mechanism(child: Variable, parents: Sequence[Variable]) -> Mechanism:
    mixture = None if child.states else _fit_mixture(*_whole_rows(child, parents))
    if mixture:
        extent = float(np.nanmin(child.values)), float(np.nanmax(child.values))
        mechanism = Mechanism(mixture.choice.parents, (), observed_range=extent, mixture=mixture)
    else:
        mechanism = fit_family(child, parents)[0]
    if mechanism.table or not parents:
        return mechanism
    return replace(mechanism, support=Support.of(_whole_rows(child, parents)[1]))


def fit_family(child: Variable, parents: Sequence[Variable]) -> tuple[Mechanism, float]:
    """A table or a regression, and its log likelihood for a row, up to a constant."""
    names = tuple(parent.name for parent in parents)
    if child.states and all(parent.states for parent in parents):
        whole = ~np.any([v.missing for v in (child, *parents)], axis=0)
        sizes = [len(variable.states) for variable in (*parents, child)]
        check_table_size(child.name, cells := math.prod(sizes))
        index = np.ravel_multi_index([v.values[whole] for v in (*parents, child)], sizes)
        counts = np.bincount(index, minlength=cells).reshape(sizes).astype(float)
        table = ProbabilityTable.of(counts)
        fit = np.sum(counts * np.log(table.probabilities)) / max(whole.sum(), 1)
        return Mechanism(names, child.states, table=table), float(fit)

    child, parents = _whole_rows(child, parents)
    if _coefficients(parents, len(child.states) or 1) > MOST_COEFFICIENTS:
        message = f"{quote(child.name)} would need over {MOST_COEFFICIENTS} coefficients."
        raise TooLarge("TABLE_TOO_LARGE", message)
    rows, shapes = len(child.values), SHAPES if parents else SHAPES[:1]
    likelihood, regression = _best(child, parents, [Basis.of(parents, shape) for shape in shapes])
    pieces = int(np.clip(2 * np.cbrt(rows), FEWEST_PIECES, MOST_PIECES))
    if missed := _missed(Mechanism(names, child.states, None, regression), child, parents, pieces):
        lines = [
            {n: np.union1d(corners(parents[n].values, count), jump) for n, jump in missed.items()}
            for count in sorted({FEWEST_PIECES, pieces})
        ]
        kept = dict.fromkeys(["linear", regression.basis.shape])
        bases = [Basis.of(parents, shape, broken) for broken in lines for shape in kept]
        most = MOST_BROKEN_CELLS / rows / (len(child.states) or 1)
        bases = [regression.basis, *(basis for basis in bases if basis.width <= most)]
        likelihood, regression = _best(child, parents, bases)
    mechanism = Mechanism(names, child.states, None, regression)
    if not child.states:
        levels = np.unique(child.values)
        grain = float(np.median(np.diff(levels))) if len(levels) > 1 else 0
        mechanism = replace(mechanism, observed_range=tuple(levels[[0, -1]].tolist()), grain=grain)
    return mechanism, likelihood / rows


def _whole_rows(child: Variable, parents: Sequence[Variable]) -> tuple[Variable, list[Variable]]:
    rows = np.flatnonzero(~np.any([v.missing for v in (child, *parents)], axis=0))
    rows = rows[:: max(1, math.ceil(len(rows) / MOST_ROWS))]
    if len(rows) < _coefficients(parents) + 9:
        message = f"Only {len(rows):,} rows hold {quote(child.name)} and all its parents."
        raise Unanswerable("TOO_FEW_ROWS", message)
    return child.take(rows), [parent.take(rows) for parent in parents]


def _coefficients(parents: Sequence[Variable], outputs: int = 1) -> int:
    return (1 + sum(parent.width for parent in parents)) * outputs


def _best(
    child: Variable, parents: Sequence[Variable], bases: Sequence[Basis]
) -> tuple[float, Regression]:
    """By charged likelihood, among the first basis and those others that the rows can bear."""
    rows, outputs = len(child.values), len(child.states) or 1

    def fit(basis: Basis) -> Candidate:
        columns = basis([parent.values for parent in parents], rows)
        if child.states:
            return fit_states(basis, columns, child.values, outputs)
        return fit_numbers(basis, columns, child.values)

    most = min(MOST_COEFFICIENTS, rows / 5) / outputs
    borne = [bases[0], *(basis for basis in bases[1:] if basis.width <= most)]
    likelihood, finish = max(map(fit, borne), key=lambda candidate: round(candidate[0], 6))
    return likelihood, finish()


def _missed(
    fitted: Mechanism, child: Variable, parents: Sequence[Variable], pieces: int
) -> dict[int, Floats]:
    """The parents along which errors still lean, as at a threshold or if numbers are codes, each
    with the two values between which the child most likely jumps."""
    expected = fitted.expect([p.values for p in parents], len(child.values), fitted.parameters())
    missed = {}
    for errors in child.embedded() - (expected[:, 1:] if child.states else expected[:, :1]).T:
        for index, values in ((n, p.values) for n, p in enumerate(parents) if not p.states):
            bins = np.searchsorted(knots := corners(values, pieces), values, side="right")
            leans = np.bincount(bins, errors) ** 2 / (np.bincount(bins, errors**2) + 1e-300)
            if len(knots) > 2 and chdtrc(len(knots), leans.sum()) < MISFIT:
                levels, level = np.unique(values, return_inverse=True)
                turn = np.abs(np.bincount(level, errors).cumsum()[:-1]).argmax()
                missed[index] = levels[turn : turn + 2]
    return missed


def _fit_mixture(child: Variable, parents: Sequence[Variable]) -> Mixture | None:
    levels, counts = np.unique(child.values, return_counts=True)
    if counts.max() < max(MASS_SHARE * counts.sum(), FEWEST_ROWS // 2):
        return None
    commonest = np.argsort(-counts, kind="stable")[:MOST_MASSES]
    masses = levels[np.sort(commonest[counts[commonest] >= max(LEAST_SHARE * counts.sum(), 5)])]
    if (others := ~np.isin(child.values, masses)).sum() < FEWEST_ROWS:
        masses, others = levels, np.zeros_like(others)
    states = tuple(map(str, range(len(masses) + others.any())))
    if len(masses) > 2 * MOST_MASSES or _coefficients(parents, len(states)) > MOST_COEFFICIENTS:
        return None
    codes = np.where(others, len(masses), np.searchsorted(masses, child.values))
    is_table = all(parent.states for parent in parents)
    rows = np.arange(0, len(codes), 1 if is_table else math.ceil(len(codes) / MOST_CHOICE_ROWS))
    picked = Variable(child.name, codes, states).take(rows)
    choice = fit_family(picked, [parent.take(rows) for parent in parents])[0]
    if not others.any():
        return Mixture(masses, choice, None)
    given = [p.take(others) for p in parents if others.sum() >= 10 * _coefficients(parents)]
    return Mixture(masses, choice, fit_family(child.take(others), given)[0])
