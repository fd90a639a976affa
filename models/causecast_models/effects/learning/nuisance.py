"""The learned models that every design's default rests on: of the treatment, and of the outcome.

Arrays go in and come out in the sample's own order.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.learning.arrangement import FOLDS, Arrangement, Columns, single
from causecast_models.effects.learning.basis import Bins, Inputs, combine
from causecast_models.effects.learning.response import Response
from causecast_models.effects.learning.ridge import Ridge
from causecast_models.effects.learning.search import Model, Roles, search
from causecast_models.effects.sample import Sample
from causecast_models.progress import Progress, checkpoint, silent
from causecast_models.stats.families import Family, Logistic

SEARCHES = 5
"""Each chooses terms without the fifth of the rows that it predicts (Chernozhukov et al. 2018)."""
MAX_CROSS_SEARCH_ROWS = 10_000
"""With more, a row has too little say in the terms to matter. Two searches then take half of the
rows each, and their predictions are averaged."""
SCORE_RANGE = (0.005, 0.995)
"""Quantiles. A score that runs away in a few rows would throw their predictions."""
BIAS_FACTOR = 0.3
"""The bias over the searches' disagreement, on the tables of `benchmarks.confounded`."""
MAX_SEARCH_ROWS = 40_000
"""With more, terms are chosen on a subsample, and their coefficients fitted on all rows."""


class _Part(NamedTuple):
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
    parts: tuple[_Part, ...]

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
                slopes = wanted.derivatives(combine(coefficients, matrix))[1]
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
        rows = slice(None, None, len(self.inputs) // MAX_CROSS_SEARCH_ROWS + 1)
        inputs, response = self.inputs.take(rows), self.response.take(rows)
        linear = (combine(one.coefficients[0], one.model.evaluate(inputs)) for one in self.parts)
        means = np.array([response.mean(one) for one in linear])
        error = np.average(means.std(axis=0, ddof=1), weights=response.weights)
        variance = error**2 * (len(means) - 1)  # As in the jackknife, for searches that share rows.
        noise = np.average((response.values - means.mean(axis=0)) ** 2, weights=response.weights)
        return float(
            BIAS_FACTOR * abs(response.scale) * variance / np.sqrt(noise + error**2 + 1e-30)
        )

    def _linear(self, treatment: ArrayLike | None) -> Floats:
        inputs, linear = self._under(treatment), np.zeros(len(self.inputs))
        for part in self.parts:
            for rows, matrix, coefficients in part.held(inputs):
                linear[rows] += combine(coefficients, matrix)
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


@dataclass(frozen=True)
class Learner:
    """Fits models on one sample's covariates, under its weights and clusters."""

    sample: Sample
    arrangement: Arrangement
    covariates: Inputs

    @classmethod
    def of(cls, sample: Sample, others: Sequence[Floats] = ()) -> "Learner":
        """`others` are any further columns that will be fitted, such as an instrument."""
        arrangement = Arrangement.of(sample, others)
        covariates = Inputs(tuple(arrangement.covariates), _bins(arrangement.covariates))
        return cls(sample, arrangement, covariates)

    def logits(self, is_yes: Bools, rows: Bools | bool = True) -> Floats:
        """The log-odds of a treatment, fitted on `rows` and given for all.

        It is not cross-fitted. So rows with equal covariates have equal scores, and the scores also
        balance the arms' chance differences. The outcome's model is held out, which is enough.
        """
        return self._fit_all(self._response(is_yes * 1.0, rows, Logistic(), 0.0, np.max))

    def class_logits(self, classes: Sequence[Bools]) -> Floats:
        """[class, row]: the logarithms of the classes' chances. Each is fitted against the rest."""
        logs = -np.logaddexp(0, -np.array([self.logits(one) for one in classes]))
        return np.asarray(logs - np.log(np.exp(logs).sum(axis=0)))

    def means(self, amounts: Floats, rows: Bools | bool = True) -> Floats:
        """The mean of a treatment that is an amount. As for `logits`, it is not cross-fitted."""
        return self._fit_all(self._response(amounts, rows, None, 0.0, np.max))

    def components(self, target: Floats) -> dict[tuple[int, ...], Floats]:
        """A fit of `target` on all rows, less its mean, as a sum of parts. Each part's key has the
        positions of the design's columns on which it depends."""
        response = self._response(target, True, None, 0.0)
        is_used, columns = response.weights > 0, self.arrangement.columns.tolist()
        # A curve in the sum of all covariates could not be put down to any of them.
        model = self._search(self.covariates, response, Roles(0, 0), is_used, multiplying=False)
        values = model.evaluate(self.covariates) * model.learned.coefficients[:, None]
        parts: dict[tuple[int, ...], Floats] = {}
        for term, one in zip(model.basis.terms[1:], values[1:] * response.scale, strict=True):
            key = tuple(sorted({columns[one.column] for one in term if one.column < len(columns)}))
            parts[key] = parts.get(key, 0) + one
        return {key: self.arrangement.restore(one) for key, one in parts.items()}

    def regress(
        self,
        target: Floats,
        treatment: ArrayLike = (),
        scores: ArrayLike = (),
        *,
        rows: Bools | bool = True,
        family: Family | None = None,
        offset: Floats | float = 0.0,
        progress: Progress = silent,
    ) -> Regression:
        """The mean of `target`, fitted on `rows`. A target of 0 and 1 is logistic by default.

        `treatment` is [row] or [column, row]: a yes or no, a dose, or each arm's indicator. Any
        term may come to differ by it. `scores` are further inputs, such as the treatment's logit,
        which show the model the direction in which its errors would bias an effect.
        """
        if family is None and ((target == 0) | (target == 1)).all():
            family = Logistic()
        response = self._response(target, rows, family, offset)
        scores = np.reshape(scores, (-1, len(target)))
        scores = np.clip(scores, *np.quantile(scores, SCORE_RANGE, axis=1, keepdims=True))
        (treatments, leading), (_, given) = self._arrange(treatment), self._arrange(scores)
        columns, bins = (*leading, *given), (*_bins(leading), *_bins(given))
        inputs = Inputs((*columns, *self.covariates.columns), (*bins, *self.covariates.bins))
        roles, folds = Roles(len(leading), len(given)), self.arrangement.folds
        is_large = len(target) > MAX_CROSS_SEARCH_ROWS
        count, pairs, shares = 2 if is_large else SEARCHES, [], np.linspace(0, 1, 11)
        losses = np.zeros(len(shares))
        for index in range(count):
            progress("Learning the outcome's model", index / count)
            turned = [*folds[(start := index * FOLDS // count) :], *folds[:start]]
            is_used = response.weights > 0
            for fold in turned[: FOLDS // count]:
                is_used[fold] = False
            # With a handful of rows or clusters, these folds may hold all of them.
            is_used = is_used if is_used.any() else response.weights > 0
            model = self._search(inputs, response, roles, is_used)
            pairs.append(
                _refit(model, inputs, response, turned, FOLDS if is_large else FOLDS // count)
            )
            losses += _blend_losses(*pairs[-1], inputs, response, shares, FOLDS // count)
        # Shrinking leaves confounding behind, so go as far from the plain model as costs no fit.
        share = shares[losses <= losses[0]].max()
        parts = tuple(
            plain._replace(
                coefficients=(1 - share) * plain.coefficients + share * learned.coefficients,
                covariance=(1 - share) * plain.covariance + share * learned.covariance,
            )
            for plain, learned in pairs
        )
        return Regression(self.arrangement, inputs, response, treatments, parts)

    def _arrange(self, values: ArrayLike) -> tuple[Columns, Floats]:
        order, key = self.arrangement.order, self.arrangement.key
        matrix = np.asarray(values, float).reshape(-1, len(order))[:, order]
        columns = Columns.of(
            matrix, np.array([key, self.arrangement.arm]), self.sample.outcome[order]
        )
        return columns, columns.arrange(matrix)

    def _response(
        self,
        target: Floats,
        rows: Bools | bool,
        family: Family | None,
        offset: Floats | float,
        summary: Callable[[Floats], Any] = np.mean,
    ) -> Response:
        """`summary` makes one design effect of the covariates'. A fit that is not held out takes
        the largest, since nothing else stops it from learning the clusters themselves."""
        order, (columns, _) = self.arrangement.order, self._arrange(target)
        weights = single(self.sample.sampling * rows)[order].astype(np.float64)
        target = target[order]
        residuals = weights * (target - np.average(target, weights=weights))
        # The weights then sum to the effective number of rows.
        inflation = max(round(float(summary(self.arrangement.design_effects(residuals))), 4), 1)
        weights *= weights.sum() / (weights @ weights) / inflation
        scale = float(columns.scales[0]) if len(columns.scales) else 1.0
        offsets = np.broadcast_to(offset, len(order))[order]
        return Response.of(target, weights, offsets, family, scale)

    def _fit_all(self, response: Response) -> Floats:
        """Every row's linear predictor, from one fit."""
        inputs, blocks = self.covariates, self.arrangement.folds
        is_used = response.weights > 0
        model = self._search(inputs, response, Roles(0, 0), is_used)
        fit = model.learned
        pieces = zip(blocks, model.pieces(inputs, blocks), strict=True)
        sums = [response.take(rows).normal_equations(one, fit.coefficients) for rows, one in pieces]
        coefficients = _newton_step(fit, *_total(sums))
        # In double precision, so that equal rows' scores differ by far less than unequal ones'.
        linear = np.concatenate([coefficients @ one for one in model.pieces(inputs, blocks)])
        return self.arrangement.restore(response.target_linear(linear))

    def _search(
        self,
        inputs: Inputs,
        response: Response,
        roles: Roles,
        is_used: Bools,
        *,
        multiplying: bool = True,
    ) -> Model:
        """A subsample draws evenly from each arm and each class, so that it keeps rare ones. An
        offset undoes that for the classes, as in a case-control study."""
        arm = self.arrangement.arm * (roles.treatments > 0)
        is_yes = (response.values == 1) & (response.family == Logistic())
        cells = np.where(is_used, 2 * arm + is_yes + 1, 0)
        sizes = np.bincount(cells, minlength=2 * arm.max() + 3)[1:]
        strides = np.ones(len(sizes))
        if sizes.sum() > MAX_SEARCH_ROWS:
            strides = np.maximum(sizes * np.count_nonzero(sizes) / MAX_SEARCH_ROWS, 1)
        parts = [
            np.flatnonzero(cells == cell + 1)[np.arange(0, size - 0.5, stride).astype(np.int64)]
            for cell, (size, stride) in enumerate(zip(sizes, strides, strict=True))
        ]
        rows, clusters = np.sort(np.concatenate(parts)), self.arrangement.clusters
        response = response.take(rows)
        if response.family == Logistic():
            shifts = np.log(strides[::2] / strides[1::2])
            response = response._replace(offset=response.offset + shifts[arm[rows]])
        clusters = None if clusters is None else clusters[rows]
        curves = len(is_used) <= MAX_CROSS_SEARCH_ROWS
        return search(
            inputs.take(rows), response, roles, clusters, curves=curves, multiplying=multiplying
        )


def _bins(columns: Floats) -> tuple[Bins, ...]:
    return tuple(Bins.of(one) for one in columns)


def _total(sums: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    scores, grams = zip(*sums, strict=True)
    return np.sum(scores, axis=0), np.sum(grams, axis=0)


def _newton_step(fit: Ridge, score: Floats, gram: Floats) -> Floats:
    score = score - fit.penalties * fit.coefficients
    return np.asarray(fit.coefficients + np.linalg.solve(gram + np.diag(fit.penalties), score))


def _refit(
    model: Model, inputs: Inputs, response: Response, folds: Sequence[slice], count: int
) -> tuple[_Part, _Part]:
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
        refits.append(_Part(model, folds[:count], np.pad(steps, ((0, 0), padding)), covariance))
    return refits[0], refits[-1]


def _blend_losses(
    plain: _Part, learned: _Part, inputs: Inputs, response: Response, shares: Floats, count: int
) -> Floats:
    """On the first `count` folds, the loss of the plain model moved toward the learned one."""
    losses = np.zeros(len(shares))
    if plain is not learned:
        plain, learned = (
            one._replace(folds=one.folds[:count], coefficients=one.coefficients[:count])
            for one in (plain, learned)
        )
        for (rows, matrix, first), last in zip(
            plain.held(inputs), learned.coefficients, strict=True
        ):
            start, end = combine(np.array([first, last]), matrix)
            own = response.take(rows)
            losses += [own.loss(start + share * (end - start)) for share in shares]
    return losses
