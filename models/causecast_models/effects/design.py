"""The covariates as a matrix, and the linear algebra that the estimators share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints

RANK_TOLERANCE = 1e-12
ROWS_PER_BLOCK = 4_096


@dataclass(frozen=True)
class Design:
    """Standardised columns under a row of ones. They may be redundant; `basis` is not."""

    names: tuple[str, ...]
    matrix: Floats
    """[1 + column, row]"""
    centres: Floats
    spreads: Floats
    is_binary: Bools

    @classmethod
    def of(cls, names: tuple[str, ...], matrix: Floats) -> "Design":
        """Standardises `matrix` in place."""
        centres, spreads = np.zeros((2, len(names)))
        is_binary = np.zeros(len(names), bool)
        for index, column in enumerate(matrix[1:]):
            low, high = column.min(), column.max()
            # The first few rows settle it for nearly every column that is not.
            is_binary[index] = all(((c == low) | (c == high)).all() for c in (column[:100], column))
            centres[index] = column.mean() if low < high else low
            column -= centres[index]  # noqa: PLW2901
            spreads[index] = np.sqrt(column @ column / len(column))
            column *= 1 / (spreads[index] or 1)  # noqa: PLW2901
        return cls(names, matrix, centres, spreads, is_binary)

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

    def combine(self, coefficients: Floats) -> Floats:
        """X b, for coefficients on the basis."""
        return (self.basis @ coefficients) @ self.matrix

    def project(self, values: Floats) -> Floats:
        """X' v, on the basis."""
        return self.basis.T @ (self.matrix @ values)

    def gram(self, weights: Floats) -> Floats:
        """X' diag(w) X, on the basis."""
        total = np.zeros((len(self.matrix),) * 2)
        for rows in self.blocks():
            block = self.matrix[:, rows] * np.sqrt(weights[rows])
            total += block @ block.T
        return self.basis.T @ total @ self.basis

    def quadratic(self, form: Floats) -> Floats:
        """x' A x for each row, with A on the basis."""
        form = self.basis @ form @ self.basis.T
        blocks = (self.matrix[:, rows] for rows in self.blocks())
        return np.concatenate([np.sum(form @ block * block, axis=0) for block in blocks])

    def blocks(self) -> Iterator[slice]:
        """Runs of rows that stay in the processor's cache."""
        for start in range(0, self.matrix.shape[1], ROWS_PER_BLOCK):
            yield slice(start, start + ROWS_PER_BLOCK)


def invert(gram: Floats) -> Floats:
    """Directions that these rows leave undetermined, such as a level one arm lacks, get zero."""
    return np.linalg.pinv(gram, rcond=1e-11, hermitian=True)
