"""The terms that a learned model may have: products of lines, hinges and steps in its inputs.

A numeric input is offered both as it is and as the normal score of its rank. The score is about the
logarithm of a long-tailed input, so a few extreme rows need not decide a curve's shape.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from causecast_models.arrays import Floats, Ints

MAX_BINS = 256
"""As in LightGBM. A step's threshold is then within 0.2% of the rows."""
ROWS_PER_BIN = 60


class Factor(NamedTuple):
    column: int
    shape: Literal["line", "bend", "hinge", "step"] = "line"
    is_ranked: bool = False
    knot: int = 0
    """A hinge or a step lies at the top of this bin."""
    side: int = 1
    """It is zero below the knot if this is 1, and above it if -1."""


Term = tuple[Factor, ...]
"""A product of factors, in sorted order. With none it is the intercept."""


@dataclass(frozen=True)
class Bins:
    """An input's quantiles, closer together in its tails."""

    tops: Floats
    """The largest value in each bin."""
    scores: Floats
    """The normal scores of those values' mid-ranks."""

    @classmethod
    def of(cls, values: Floats, rows: int = 0) -> "Bins":
        """`rows` is how many of the values a search will see, if not all."""
        ordered, count = np.sort(values), min((rows or len(values)) // ROWS_PER_BIN + 8, MAX_BINS)
        levels = np.r_[np.linspace(0, 1, count), ndtr([-3, -2.5, 2.5, 3])]
        tops = np.unique(ordered[(levels * (len(values) - 1)).round().astype(np.int64)])
        ranks = np.searchsorted(ordered, tops, "left") + np.searchsorted(ordered, tops, "right")
        return cls(tops, ndtri(ranks / (2 * len(values))).astype(np.float32))

    def locate(self, values: Floats) -> Ints:
        return np.searchsorted(self.tops[:-1], values)


@dataclass(frozen=True)
class Inputs:
    """A model's inputs for some rows."""

    columns: tuple[Floats, ...]
    bins: tuple[Bins, ...]
    _scores: dict[int, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0])

    def take(self, rows: Ints | slice) -> "Inputs":
        scores = {column: values[rows] for column, values in self._scores.items()}
        return Inputs(tuple(one[rows] for one in self.columns), self.bins, scores)

    def extend(self, values: Floats, bins: Bins) -> "Inputs":
        return Inputs((*self.columns, values), (*self.bins, bins), dict(self._scores))

    def with_leading(self, leading: Floats) -> "Inputs":
        """With other values in the first columns."""
        scores = {column: one for column, one in self._scores.items() if column >= len(leading)}
        return Inputs((*leading, *self.columns[len(leading) :]), self.bins, scores)

    def scores(self, column: int) -> Floats:
        if column not in self._scores:
            bins = self.bins[column]
            scores = np.interp(self.columns[column], bins.tops, bins.scores)
            self._scores[column] = scores.astype(np.float32)
        return self._scores[column]

    def evaluate(self, terms: list[Term]) -> Floats:
        """[term, row]"""
        matrix = np.empty((len(terms), len(self)), np.float32)
        known: dict[Factor, Floats] = {}
        for values, term in zip(matrix, terms, strict=True):
            known |= {one: self._factor(one) for one in term if one not in known}
            values[:] = known[term[0]] if term else 1
            for factor in term[1:]:
                np.multiply(values, known[factor], out=values)
        return matrix

    def _factor(self, factor: Factor) -> Floats:
        bins = self.bins[factor.column]
        values = self.scores(factor.column) if factor.is_ranked else self.columns[factor.column]
        knot = (bins.scores if factor.is_ranked else bins.tops)[factor.knot]
        match factor.shape:
            case "line":
                return values
            case "bend":
                return np.asarray(np.sqrt(1 + values * values))
            case "hinge":
                return np.asarray(np.maximum(factor.side * (values - knot), 0))
            case "step":
                return np.asarray(values > knot if factor.side > 0 else values <= knot, np.float32)


def combine(coefficients: Floats, matrix: Floats) -> Floats:
    """The sum of the terms in [term, row], which stays in single precision for speed."""
    return (coefficients.astype(np.float32) @ matrix).astype(np.float64)
