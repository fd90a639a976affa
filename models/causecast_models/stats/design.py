"""Design matrices, and the products with them that every regression needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints

RANK_TOLERANCE = 1e-12
"""Eigenvalues of X'X below this share of the largest are rounding error, a few digits above the
precision of a float."""
ROWS_PER_BLOCK = 4_096
"""With 20 columns a block is 0.7 MB, which stays in the processor's cache."""


@dataclass(frozen=True)
class Matrix:
    """A design matrix X, whose coefficients refer to the combinations of columns in `basis`."""

    matrix: Floats
    """[column, row]"""

    @cached_property
    def basis(self) -> Floats:
        """[column, coefficient]. Here each column has its own coefficient."""
        return np.eye(len(self.matrix))

    def combine(self, coefficients: Floats) -> Floats:
        """X b. [coefficient] gives [row], and [coefficient, k] gives [k, row]."""
        return (self.basis @ coefficients).T @ self.matrix

    def project(self, values: Floats) -> Floats:
        """X' v. [row] gives [coefficient], and [k, row] gives [coefficient, k]."""
        return self.basis.T @ (self.matrix @ values.T)

    def gram(self, weights: Floats) -> Floats:
        """X' diag(w) X, for weights of zero or more."""
        total = np.zeros((len(self.matrix),) * 2)
        for rows in self.blocks():
            block = self.matrix[:, rows] * np.sqrt(weights[rows])
            total += block @ block.T
        return self.basis.T @ total @ self.basis

    def quadratic(self, form: Floats) -> Floats:
        """x' A x for each row x."""
        form = self.basis @ form @ self.basis.T
        blocks = (self.matrix[:, rows] for rows in self.blocks())
        return np.concatenate([np.sum(form @ block * block, axis=0) for block in blocks])

    def blocks(self) -> Iterator[slice]:
        for start in range(0, self.matrix.shape[1], ROWS_PER_BLOCK):
            yield slice(start, start + ROWS_PER_BLOCK)


@dataclass(frozen=True)
class Design(Matrix):
    """An intercept, then standardised columns. The columns may be collinear; `basis` is not."""

    names: tuple[str, ...]
    """Of the columns after the intercept, as are the arrays below."""
    centres: Floats
    spreads: Floats
    is_binary: Bools

    @classmethod
    def of(cls, names: tuple[str, ...], matrix: Floats) -> "Design":
        """Standardises `matrix`, [1 + column, row] with ones first, in place."""
        centres, spreads = np.zeros((2, len(names)))
        is_binary = np.zeros(len(names), bool)
        for index, column in enumerate(matrix[1:]):
            low, high = column.min(), column.max()
            # Most columns that are not binary show it in their first rows, which saves a pass.
            is_binary[index] = all(((c == low) | (c == high)).all() for c in (column[:100], column))
            centres[index] = column.mean() if low < high else low
            column -= centres[index]  # noqa: PLW2901
            spreads[index] = np.sqrt(column @ column / len(column))
            column *= 1 / (spreads[index] or 1)  # noqa: PLW2901
        return cls(matrix, names, centres, spreads, is_binary)

    def take(self, rows: Ints) -> "Design":
        part = Design.of(self.names, self.matrix.take(rows, axis=1))
        centres = self.centres + self.spreads * part.centres
        return replace(part, centres=centres, spreads=self.spreads * part.spreads)

    @cached_property
    def basis(self) -> Floats:
        """[1 + column, rank]: the combinations of columns that are orthonormal over the rows."""
        values, vectors = np.linalg.eigh(self.matrix @ self.matrix.T / self.matrix.shape[1])
        kept = values > RANK_TOLERANCE * values[-1]
        return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))


def invert(gram: Floats) -> Floats:
    """The pseudo-inverse: a direction that the rows leave open, such as a level that one arm
    lacks, gets a coefficient of zero."""
    return np.linalg.pinv(gram, rcond=1e-11, hermitian=True)
