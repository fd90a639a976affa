"""Turning parents' values into a regression's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats
from causecast_models.graphs.variables import Variable

SHAPES = ("linear", "quadratic", "spline", "flexible")
KNOT_QUANTILES = (0.01, 0.12, 0.35, 0.65, 0.88, 0.99)
HEAVY_SHARE = 0.05
MOST_LEVELS = 60
MOST_SUPPORT_COLUMNS, MOST_SUPPORT_CELLS = 300, 10**7

Values = Sequence[NDArray[Any]]
"""One array for each parent: positions of states, or numbers."""


@dataclass(frozen=True)
class Basis:
    shape: str
    """`quadratic` adds squares and products, `spline` natural cubic splines, `flexible` both."""
    sizes: tuple[int, ...]
    """Each parent's number of states, or 0 for a number."""
    knots: tuple[Floats, ...]
    """Each numeric parent's, in rising order."""
    is_broken: tuple[bool, ...]
    """Such a parent acts through straight pieces between its knots, whatever the shape."""

    @classmethod
    def of(
        cls, parents: Sequence[Variable], shape: str, broken: Mapping[int, Floats] | None = None
    ) -> "Basis":
        """`broken` gives the corners of the parents at those positions."""
        broken = broken or {}
        knots = tuple(broken[n] if n in broken else _knots(p) for n, p in enumerate(parents))
        return cls(
            shape,
            tuple(len(p.states) for p in parents),
            knots,
            tuple(n in broken for n in range(len(parents))),
        )

    def __call__(self, values: Values, rows: int) -> Floats:
        """[row, column]"""
        plain, curved = [], []
        for value, size, knots, is_broken in zip(
            values, self.sizes, self.knots, self.is_broken, strict=True
        ):
            if size:
                plain.append(value[:, None] == np.arange(1, size))
                continue
            if is_broken:
                place = np.interp(value, knots, np.arange(len(knots)))[:, None]
                plain.append(place / (len(knots) - 1) * 2 - 1)
                curved.append(np.maximum(1 - abs(place - np.arange(1, len(knots) - 1)), 0))
                continue
            x, places = ((v - knots[0]) / (knots[-1] - knots[0]) * 2 - 1 for v in (value, knots))
            plain.append(x[:, None])
            if self.shape == "quadratic":
                curved.append(x[:, None] ** 2)
            elif self.shape != "linear":
                cubes = np.maximum(x[:, None] - places, 0) ** 3
                bends = (cubes[:, :-1] - cubes[:, -1:]) / (1 - places[:-1])
                curved.append(bends[:, :-1] - bends[:, -1:])
        if self.shape in ("quadratic", "flexible"):
            for a, b in combinations(plain, 2):
                curved.append((a[:, :, None] * b[:, None, :]).reshape(rows, -1))
        return np.hstack([np.ones((rows, 1)), *plain, *curved])

    @property
    def width(self) -> int:
        return len(self([np.zeros(1)] * len(self.sizes), 1).T)


def _knots(variable: Variable) -> Floats:
    if variable.states:
        return np.zeros(0)
    knots = np.unique(np.quantile(variable.values, KNOT_QUANTILES, method="nearest"))
    return knots if len(knots) > 1 else knots[0] + np.array([0, np.ptp(variable.values) or 1])


def corners(values: Floats, pieces: int) -> Floats:
    """Closer in the tails, and on both sides of any value that is often repeated. With many
    pieces, a few distinct values get one each, as they may be codes."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= min(2 * pieces, MOST_LEVELS):
        return levels
    even = np.linspace(0, 1, pieces + 1)
    shares = 0.3 * even + 0.7 * np.sin(even * np.pi / 2) ** 2
    is_heavy = counts > HEAVY_SHARE * len(values)
    around = np.convolve(is_heavy, np.ones(3), "same") > 0
    rest = np.repeat(levels[~is_heavy], counts[~is_heavy])
    return np.union1d(levels[around], np.quantile(rest, shares, method="nearest"))


@dataclass(frozen=True)
class Support:
    """The cases that a regression's rows speak of: those of no great leverage, had it products."""

    basis: Basis
    inverse: Floats
    limit: float

    @classmethod
    def of(cls, parents: Sequence[Variable]) -> "Support":
        rows, basis = len(parents[0].values), Basis.of(parents, "quadratic")
        if basis.width > min(rows / 10, MOST_SUPPORT_COLUMNS, MOST_SUPPORT_CELLS / rows):
            basis = Basis.of(parents, "linear")
        columns = basis([parent.values for parent in parents], rows)
        gram = columns.T @ columns
        inverse = np.linalg.inv(gram + np.diag(1e-6 + 1e-10 * np.diag(gram)))
        greatest = np.sum(columns @ inverse * columns, axis=1).max()
        # A leverage of 1 is that of a case with a single row.
        return cls(basis, inverse, min(4 * float(greatest), 1.01))

    def holds(self, values: Values, rows: int) -> Bools:
        columns = self.basis(values, rows)
        return np.asarray(np.sum(columns @ self.inverse * columns, axis=1) <= self.limit)
