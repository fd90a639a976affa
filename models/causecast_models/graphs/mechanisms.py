"""How each variable follows from its parents: a table of probabilities, or a regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import TooLarge, quote

MOST_TABLE_CELLS = 2**20
PRIOR_ROWS = 0.5
WIDEST = 8
"""The log of the most that the noise's scale may differ from the usual."""
SHAPES = ("linear", "quadratic", "spline", "flexible")

Values = Sequence[NDArray[Any]]
"""One array for each parent: positions of states, or numbers."""


def check_table_size(name: str, cells: int) -> None:
    if cells > MOST_TABLE_CELLS:
        raise TooLarge(
            "TABLE_TOO_LARGE",
            f"{quote(name)} and its parents have over {MOST_TABLE_CELLS:,} combinations of states.",
        )


@dataclass(frozen=True)
class ProbabilityTable:
    probabilities: Floats
    """[parent, ..., state]"""
    counts: Floats | None = None
    """The rows in each cell, if it was fitted to a table."""

    @classmethod
    def of(cls, counts: Floats) -> "ProbabilityTable":
        """A case that is seldom seen leans, by half a row, on the variable's overall shares."""
        overall = counts.reshape(-1, counts.shape[-1]).sum(axis=0) + PRIOR_ROWS
        weights = counts + PRIOR_ROWS * overall / overall.sum()
        return cls(weights / weights.sum(axis=-1, keepdims=True), counts)

    def draws(self, count: int, random: np.random.Generator) -> Floats:
        """[draw, parent, ..., state], or the one known table.

        Every other draw has Jeffreys's prior, which leaves room for what was never seen. Alone
        it would pull every thin case the same way, and a sum over them off the truth.
        """
        if self.counts is None:
            return self.probabilities[None]
        own = self.probabilities * (self.counts.sum(axis=-1, keepdims=True) + PRIOR_ROWS)
        priors = np.stack([own, self.counts + 0.5])
        gammas = random.gamma(
            priors[np.arange(count) % 2 if count > 1 else random.integers(2, size=1)]
        )
        return np.asarray((gammas + 1e-300) / (gammas + 1e-300).sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Basis:
    """Turns parents' values into a regression's columns."""

    shape: str
    """`quadratic` adds squares and products, `spline` natural cubic splines, `flexible` both."""
    sizes: tuple[int, ...]
    """Each parent's number of states, or 0 for a number."""
    knots: tuple[Floats, ...]
    """Each numeric parent's, in rising order."""

    def __call__(self, values: Values, rows: int) -> Floats:
        """[row, column]"""
        plain, curved = [], []
        for value, size, knots in zip(values, self.sizes, self.knots, strict=True):
            if size:
                plain.append(value[:, None] == np.arange(1, size))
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


@dataclass(frozen=True)
class Regression:
    """Linear in the basis are a category's log odds, or a number's mean and log scale."""

    basis: Basis
    coefficients: Floats
    """[column, output]"""
    spread: Floats
    """A square root of the flattened coefficients' covariance."""
    noise: Floats
    """The scaled residuals' means in equal shares, rising. Empty for a category."""

    def draw(self, random: np.random.Generator) -> Floats:
        shift = self.spread @ random.standard_normal(len(self.spread))
        return np.asarray(self.coefficients + shift.reshape(self.coefficients.shape))


@dataclass(frozen=True)
class Mechanism:
    parents: tuple[str, ...]
    states: tuple[str, ...]
    """Empty for a number."""
    table: ProbabilityTable | None = None
    regression: Regression | None = None
    observed_range: tuple[float, ...] = ()

    def parameters(self, random: np.random.Generator | None = None) -> Floats:
        """The estimate or, given a generator, one draw from the posterior."""
        if self.table:
            return self.table.draws(1, random)[0] if random else self.table.probabilities
        assert self.regression
        return self.regression.draw(random) if random else self.regression.coefficients

    def expect(self, values: Values, rows: int, parameters: Floats) -> Floats:
        """A number's mean and scale [row, 2], or a category's probabilities [row, state]."""
        if self.regression is None:
            return np.broadcast_to(parameters[tuple(values)], (rows, len(self.states)))
        outputs = self.regression.basis(values, rows) @ parameters
        if self.states:
            return np.asarray(softmax(outputs, axis=1))
        return np.column_stack([outputs[:, 0], np.exp(outputs[:, 1].clip(-WIDEST, WIDEST))])

    def realise(self, expected: Floats, uniforms: Floats) -> Floats | Ints:
        if self.regression and not self.states:
            noise = self.regression.noise
            return np.asarray(
                expected[:, 0] + expected[:, 1] * noise[(uniforms * len(noise)).astype(int)]
            )
        return np.asarray((expected[:, :-1].cumsum(axis=1) <= uniforms[:, None]).sum(axis=1))

    def likelihood(self, expected: Floats, value: float) -> Floats:
        """Up to a constant. For a number it is a kernel estimate of the noise's density."""
        if self.regression and not self.states:
            noise = self.regression.noise
            quartiles = np.ptp(np.quantile(noise, [0.25, 0.75])) / 1.35
            width = 0.2 * (min(noise.std(), quartiles) or noise.std()) + 1e-300
            grid = np.unique(noise[:: max(1, len(noise) // 100), None] + width * np.arange(-6, 7))
            density = np.exp(-0.5 * ((grid[:, None] - noise) / width) ** 2).mean(axis=1)
            mean, scale = expected.T
            return np.asarray(np.interp((value - mean) / scale, grid, density, 0, 0) / scale)
        return expected[:, int(value)]
