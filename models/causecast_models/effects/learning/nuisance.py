"""The learned models that every design's default rests on: of the treatment, and of the outcome.

Arrays go in and come out in the sample's own order.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.learning.arrangement import FOLDS, Arrangement, Columns, single
from causecast_models.effects.learning.basis import Bins, Inputs
from causecast_models.effects.learning.cross_fitting import Regression, blend, fit_all, refit
from causecast_models.effects.learning.response import Response
from causecast_models.effects.learning.search import Model, Roles, search
from causecast_models.effects.sample import Sample
from causecast_models.progress import Progress, silent
from causecast_models.stats.families import Family, Logistic

SEARCHES = 5
"""Each chooses terms without the fifth of the rows that it predicts (Chernozhukov et al. 2018)."""
MAX_CROSS_SEARCH_ROWS = 10_000
"""With more, a row has too little say in the terms to matter. Two searches then take half of the
rows each, and their predictions are averaged."""
SCORE_RANGE = (0.005, 0.995)
"""Scores are winsorised at these quantiles, or a few extreme ones would distort predictions."""
MAX_SEARCH_ROWS = 40_000
"""With more, terms are chosen on a subsample, and their coefficients fitted on all rows."""


@dataclass(frozen=True)
class Learner:
    """Fits models on one sample's covariates, under its weights and clusters."""

    sample: Sample
    arrangement: Arrangement
    covariates: Inputs
    search_rows: int = MAX_SEARCH_ROWS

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
        """[class, row]: the logarithms of the classes' chances. Each is fitted against the rest.

        Many classes share three searches' worth of rows. A rare class keeps its own, and with a few
        of the rest for each it loses little, as in a case-control study.
        """
        learner = self
        if (rows := 3 * MAX_SEARCH_ROWS // len(classes)) < min(len(classes[0]), MAX_SEARCH_ROWS):
            bins = tuple(Bins.of(one, rows) for one in self.covariates.columns)
            learner = replace(
                self, covariates=Inputs(self.covariates.columns, bins), search_rows=rows
            )
        logs = -np.logaddexp(0, -np.array([learner.logits(one) for one in classes]))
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
        count, pairs = 2 if is_large else SEARCHES, []
        for index in range(count):
            progress("Learning the outcome's model", index / count)
            turned = [*folds[(start := index * FOLDS // count) :], *folds[:start]]
            is_used = response.weights > 0
            for fold in turned[: FOLDS // count]:
                is_used[fold] = False
            # With a handful of rows or clusters, these folds may hold all of them.
            is_used = is_used if is_used.any() else response.weights > 0
            model = self._search(inputs, response, roles, is_used)
            predicted = FOLDS if is_large else FOLDS // count
            pairs.append(refit(model, inputs, response, turned, predicted))
        parts = blend(pairs, inputs, response)
        return Regression(self.arrangement, inputs, response, treatments, parts)

    def _arrange(self, values: ArrayLike) -> tuple[Columns, Floats]:
        order, key = self.arrangement.order, self.arrangement.key
        matrix = np.asarray(values, float).reshape(-1, len(order))[:, order]
        probes = np.array([key, self.arrangement.arm])
        columns = Columns.of(matrix, probes, self.sample.outcome[order])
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
        model = self._search(self.covariates, response, Roles(0, 0), response.weights > 0)
        linear = fit_all(model, self.covariates, response, self.arrangement.folds)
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
        if sizes.sum() > self.search_rows:
            strides = np.maximum(sizes * np.count_nonzero(sizes) / self.search_rows, 1)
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
