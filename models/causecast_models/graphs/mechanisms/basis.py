"""The design matrix of a mechanism's regression, and the region in which it has data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats
from causecast_models.graphs.variables import Variable
from causecast_models.stats.encoding import indicators
from causecast_models.stats.splines import quantile_knots, spline_basis

SHAPES = ("linear", "quadratic", "spline", "flexible")
# These are judgements. The last three bound time and memory.
POINT_MASS_SHARE = 0.05
MAX_LEVELS, MAX_SUPPORT_COLUMNS, MAX_SUPPORT_CELLS = 60, 300, 10**7

Values = Sequence[NDArray[Any]]
"""One array for each parent: positions of states, or numbers."""


@dataclass(frozen=True)
class Basis:
    shape: str
    """`quadratic` adds squares and products, `spline` natural cubic splines, `flexible` both."""
    sizes: tuple[int, ...]
    """Each parent's number of states, or 0 for a number."""
    knots: tuple[Floats, ...]
    is_piecewise: tuple[bool, ...]
    """Such a parent enters as a linear spline, whatever the shape."""

    @classmethod
    def of(
        cls, parents: Sequence[Variable], shape: str, piecewise: Mapping[int, Floats] | None = None
    ) -> "Basis":
        """`piecewise` gives the knots of the linear splines, by the parent's position."""
        given, sizes = piecewise or {}, tuple(len(parent.states) for parent in parents)
        knots = tuple(given[n] if n in given else _cubic_knots(p) for n, p in enumerate(parents))
        return cls(shape, sizes, knots, tuple(n in given for n in range(len(parents))))

    def __call__(self, values: Values, rows: int) -> Floats:
        """[row, column]: the intercept, the main effects, and then the nonlinear terms.

        The natural cubic spline on knots t_1 ... t_K has the columns d_k - d_(K-1), where d_k =
        ((x - t_k)+^3 - (x - t_K)+^3) / (t_K - t_k). `spline_basis` spans the same curves, but
        stored coefficients and the multinomial's ridge prior refer to these columns.
        """
        main, nonlinear = list[NDArray[Any]](), list[Floats]()
        for value, size, knots, is_piecewise in zip(
            values, self.sizes, self.knots, self.is_piecewise, strict=True
        ):
            if size:
                main.append(indicators(value, size, drop_first=True))
            elif is_piecewise:
                hats = spline_basis(value, knots, cubic=False)
                main.append(hats @ np.linspace(-1, 1, len(knots))[:, None])
                nonlinear.append(hats[:, 1:-1])
            else:
                x, t = ((v - knots[0]) / (knots[-1] - knots[0]) * 2 - 1 for v in (value, knots))
                main.append(x[:, None])
                if self.shape == "quadratic":
                    nonlinear.append(x[:, None] ** 2)
                elif self.shape != "linear":
                    cubes = np.maximum(x[:, None] - t, 0) ** 3
                    d = (cubes[:, :-1] - cubes[:, -1:]) / (1 - t[:-1])
                    nonlinear.append(d[:, :-1] - d[:, -1:])
        if self.shape in ("quadratic", "flexible"):
            nonlinear += [row_products(a, b) for a, b in combinations(main, 2)]
        return np.hstack([np.ones((rows, 1)), *main, *nonlinear])

    @property
    def width(self) -> int:
        return len(self([np.zeros(1)] * len(self.sizes), 1).T)


def row_products(a: Floats, b: Floats) -> Floats:
    """[row, column]: each column of `a` times each column of `b`."""
    return (a[:, :, None] * b[:, None, :]).reshape(len(a), -1)


def _cubic_knots(variable: Variable) -> Floats:
    return np.zeros(0) if variable.states else quantile_knots(variable.values)


def linear_knots(values: Floats, pieces: int) -> Floats:
    """Quantiles that are closer in the tails, and a knot on and beside each point mass. If there
    are few distinct values, each is a knot, because they may be codes for categories."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= min(2 * pieces, MAX_LEVELS):
        return levels
    even = np.linspace(0, 1, pieces + 1)
    shares = 0.3 * even + 0.7 * np.sin(even * np.pi / 2) ** 2
    is_mass = counts > POINT_MASS_SHARE * len(values)
    around = np.convolve(is_mass, np.ones(3), "same") > 0
    rest = np.repeat(levels[~is_mass], counts[~is_mass])
    return np.union1d(levels[around], np.quantile(rest, shares, method="nearest"))


@dataclass(frozen=True)
class Support:
    """The parents' values x at which a regression does not extrapolate: those whose leverage
    x' (X'X)^-1 x is within a limit. X has products, so that an unseen combination stands out."""

    basis: Basis
    inverse_gram: Floats
    leverage_limit: float

    @classmethod
    def of(cls, parents: Sequence[Variable]) -> "Support":
        rows, basis = len(parents[0].values), Basis.of(parents, "quadratic")
        if basis.width > min(rows / 10, MAX_SUPPORT_COLUMNS, MAX_SUPPORT_CELLS / rows):
            basis = Basis.of(parents, "linear")
        columns = basis([parent.values for parent in parents], rows)
        gram = columns.T @ columns
        inverse = np.linalg.inv(gram + np.diag(1e-6 + 1e-10 * np.diag(gram)))
        greatest = np.sum(columns @ inverse * columns, axis=1).max()
        # The factor is a judgement. A combination that only one row shows has a leverage of 1.
        return cls(basis, inverse, min(4 * float(greatest), 1.01))

    def contains(self, values: Values, rows: int) -> Bools:
        x = self.basis(values, rows)
        return np.asarray(np.sum(x @ self.inverse_gram * x, axis=1) <= self.leverage_limit)
