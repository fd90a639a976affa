"""From each search's terms to predictions that leave out the row's own fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from causecast_models.arrays import Floats
from causecast_models.effects.learning.arrangement import FOLDS, Arrangement, Columns
from causecast_models.effects.learning.basis import Inputs, combine
from causecast_models.effects.learning.response import Response
from causecast_models.effects.learning.ridge import Ridge
from causecast_models.effects.learning.search import Model
from causecast_models.effects.ordering import MAX_WHOLE_ROWS
from causecast_models.progress import checkpoint

BIAS_FACTOR = 0.3
"""The bias over the searches' disagreement, on the tables of `benchmarks.confounded`."""
SHARES = np.linspace(0, 1, 11)
"""Of the way from the plain model to the learned one."""


class Part(NamedTuple):
    """The terms of one search, and their coefficients for each fold that they predict."""

    model: Model
    folds: Sequence[slice]
    coefficients: Floats
    covariance: Floats

    def held(self, inputs: Inputs) -> Iterator[tuple[slice, Floats, Floats]]:
        """Each of those folds, with its terms' values and its coefficients."""
        pieces = self.model.pieces(inputs, self.folds)
        return zip(self.folds, pieces, self.coefficients, strict=True)


@dataclass(frozen=True)
class Regression:
    """A cross-fitted model: each row is predicted without its own fold."""

    arrangement: Arrangement
    inputs: Inputs
    response: Response
    treatments: Columns
    parts: tuple[Part, ...]

    def predict(self, treatment: ArrayLike | None = None) -> Floats:
        """Each row's mean under this treatment, or else under its own.

        The treatment is shaped as it was for the fit, or has one value for each of its columns.
        """
        return self.arrangement.restore(self.response.target_mean(self._linear(treatment)))

    def linear(self, treatment: ArrayLike | None = None) -> Floats:
        """As `predict`, on the scale of the link and without the offset."""
        return self.arrangement.restore(self.response.target_linear(self._linear(treatment)))

    def implied_weights(self, totals: Floats, treatment: ArrayLike | None = None) -> Floats:
        """How far sum(totals * predict(treatment)) moves with each row's target. Times the row's
        residual, that is its influence through the fitted coefficients."""
        inputs, totals = self._under(treatment), totals[self.arrangement.order]
        weights, folds = np.zeros(len(totals)), self.arrangement.folds
        for part in self.parts:
            gradient = np.zeros(len(part.covariance))
            for rows, matrix, coefficients in part.held(inputs):
                wanted = self.response.take(rows)._replace(weights=totals[rows])
                linear, (low, high) = combine(coefficients, matrix), wanted.bounds
                slopes = wanted.derivatives(linear)[1] * ((low < linear) & (linear < high))
                gradient += matrix @ slopes.astype(np.float32)
            for rows, matrix in zip(folds, part.model.pieces(self.inputs, folds), strict=True):
                weights[rows] += combine(part.covariance @ gradient, matrix)
        return self.arrangement.restore(weights * self.response.weights / self._repeats)

    @property
    def bias(self) -> float:
        """The likely size of the bias that terms too weak to be found leave in an effect.

        A doubly robust estimate errs by the product of its two models' errors. The searches'
        disagreement shows this one's, and the treatment's is taken to be as large beside its noise.
        """
        rows = slice(None, None, len(self.inputs) // MAX_WHOLE_ROWS + 1)
        inputs, response = self.inputs.take(rows), self.response.take(rows)
        fits = ((one.coefficients[0], one.model.evaluate(inputs)) for one in self.parts)
        means = np.array([response.mean(response.predict(*fit)) for fit in fits])
        error = np.average(means.std(axis=0, ddof=1), weights=response.weights)
        variance = error**2 * (len(means) - 1)  # As in the jackknife, for searches that share rows.
        noise = np.average((response.values - means.mean(axis=0)) ** 2, weights=response.weights)
        bias = BIAS_FACTOR * abs(response.scale) * variance / np.sqrt(noise + error**2 + 1e-30)
        return float(bias)

    def _linear(self, treatment: ArrayLike | None) -> Floats:
        inputs, linear = self._under(treatment), np.zeros(len(self.inputs))
        for part in self.parts:
            for rows, matrix, coefficients in part.held(inputs):
                linear[rows] += self.response.predict(coefficients, matrix)
        return linear / self._repeats

    @property
    def _repeats(self) -> float:
        """How many searches predict each row."""
        return sum(len(part.folds) for part in self.parts) / FOLDS

    def _under(self, treatment: ArrayLike | None) -> Inputs:
        if treatment is None or not len(self.treatments.kept):
            return self.inputs
        values = np.asarray(treatment, float)
        is_one_column = values.ndim == 0 or values.shape == (len(self.inputs),)
        values = values.reshape(1 if is_one_column else len(values), -1)
        values = np.broadcast_to(values, (len(values), len(self.inputs)))
        return self.inputs.with_leading(self.treatments.arrange(values, self.arrangement.order))


def refit(
    model: Model, inputs: Inputs, response: Response, folds: Sequence[slice], count: int
) -> tuple[Part, Part]:
    """The plain model and the learned one. For each of the first `count` folds, one Newton step
    takes the search's coefficients to those of all the other folds."""
    fits = [model.plain, model.learned][: 1 + (len(model.basis.terms) > len(model.index))]
    sums: list[list[tuple[Floats, Floats]]] = [[] for _ in fits]
    for rows, matrix in zip(folds, model.pieces(inputs, folds), strict=True):
        checkpoint()
        own = response.take(rows)
        for fit, parts in zip(fits, sums, strict=True):
            parts.append(own.normal_equations(matrix[: len(fit.groups)], fit.coefficients))
    refits = []
    for fit, parts in zip(fits, sums, strict=True):
        score, gram = _total(parts)
        steps = [_newton_step(fit, score - own[0], gram - own[1]) for own in parts[:count]]
        padding = (0, len(model.basis.terms) - len(fit.groups))
        covariance = np.pad(np.linalg.inv(gram + np.diag(fit.penalties)), padding)
        refits.append(Part(model, folds[:count], np.pad(steps, ((0, 0), padding)), covariance))
    return refits[0], refits[-1]


def blend(
    pairs: Sequence[tuple[Part, Part]], inputs: Inputs, response: Response
) -> tuple[Part, ...]:
    """Moves each plain model toward its learned one. Stopping short leaves confounding behind, so
    they go as far as the loss stays no worse, on the folds that each search did not see."""
    losses, unseen = np.zeros(len(SHARES)), FOLDS // len(pairs)
    for plain, learned in pairs:
        ends = learned.coefficients[: unseen * (plain is not learned)]
        for last, (rows, matrix, first) in zip(ends, plain.held(inputs), strict=False):
            start, end = response.predict(np.array([first, last]), matrix)
            own = response.take(rows)
            losses += [own.loss(start + share * (end - start)) for share in SHARES]
    share = SHARES[losses <= losses[0]].max()
    return tuple(
        plain._replace(
            coefficients=(1 - share) * plain.coefficients + share * learned.coefficients,
            covariance=(1 - share) * plain.covariance + share * learned.covariance,
        )
        for plain, learned in pairs
    )


def fit_all(model: Model, inputs: Inputs, response: Response, blocks: Sequence[slice]) -> Floats:
    """Every row's linear predictor, after one Newton step from the search's rows to all rows."""
    fit, pieces = model.learned, zip(blocks, model.pieces(inputs, blocks), strict=True)
    sums = [response.take(rows).normal_equations(one, fit.coefficients) for rows, one in pieces]
    coefficients = _newton_step(fit, *_total(sums))
    # In double precision, so that equal rows' scores differ by far less than unequal ones'.
    return np.concatenate([coefficients @ one for one in model.pieces(inputs, blocks)])


def _total(sums: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    scores, grams = zip(*sums, strict=True)
    return np.sum(scores, axis=0), np.sum(grams, axis=0)


def _newton_step(fit: Ridge, score: Floats, gram: Floats) -> Floats:
    score = score - fit.penalties * fit.coefficients
    return np.asarray(fit.coefficients + np.linalg.solve(gram + np.diag(fit.penalties), score))
