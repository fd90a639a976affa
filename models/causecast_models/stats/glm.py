"""One solver for generalised linear models. Its tests compare it with statsmodels.

It is our own because it is on the hot path of every study, and of graphs and forecasters, which
fit thousands of small models.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.stats.design import ROWS_PER_BLOCK, Matrix, invert
from causecast_models.stats.families import Family

# These four are judgements, not tuned.
MAX_STEPS = 200
MAX_HALVINGS = 100
WARM_START_STRIDE = 16
WARM_START_ROWS_PER_COLUMN = 100


@dataclass(frozen=True)
class GlmFit:
    coefficients: Floats
    """[coefficient], or [coefficient, class]. For a `Design` they refer to its basis."""
    linear: Floats
    """The linear predictor, with the offset."""
    mean: Floats
    information: Floats
    """The Fisher information plus the penalty, before the last step."""
    loss: float
    """The negative log-likelihood, up to a constant, plus the penalty."""
    converged: bool

    @cached_property
    def inverse(self) -> Floats:
        """Of the information."""
        return invert(self.information)

    def influence(self, design: Matrix, scores: Floats, slopes: Floats) -> Floats:
        """What each row adds, through the fitted coefficients, to the error of an estimate.

        It is s_i x_i' I^-1 sum_j x_j d_j (Stefanski and Boos 2002). `scores` (s) are the rows'
        weighted scores, w (y - mean) for a canonical link. `slopes` (d) are the estimate's
        derivatives with respect to each row's linear predictor. Both have the shape of `linear`.
        """
        direction = self.inverse @ design.project(slopes).ravel()
        terms = design.combine(direction.reshape(self.coefficients.shape)) * scores
        return terms if terms.ndim == 1 else np.asarray(terms.sum(axis=0))


def fit_glm(
    design: Matrix | Floats,
    target: Floats | Bools,
    family: Family,
    *,
    weights: Floats | None = None,
    offset: Floats | None = None,
    ridge: Floats | float = 0.0,
    tolerance: float = 1e-11,
    on_step: Callable[[int], object] = lambda _: None,
) -> GlmFit:
    """Minimises -sum(w log p(y | offset + X b)) + sum(ridge b^2) / 2 by Fisher scoring.

    A plain array is [row, column]. Without an offset, the fit starts by taking the first column
    for an intercept. `ridge` is the precision of a normal prior, for all coefficients or for each.
    A step that loses likelihood is halved, since whole steps diverge on rare outcomes. The fit
    stops once the Newton decrement, for each row, is below `tolerance`. Where the columns separate
    the outcomes, means run toward their bounds and are left there.
    """
    design = design if isinstance(design, Matrix) else Matrix(design.T)
    rows = design.matrix.shape[1]
    weights = np.ones(rows) if weights is None else weights
    shape = (design.basis.shape[1], *target.shape[:-1])
    ridges = np.broadcast_to(ridge, shape[::-1]).T
    problem = _Problem(design, target, family, weights, ridges)

    if offset is None:
        average = (target @ weights / weights.sum())[..., None]
        intercept = family.link(average)
        # Each loss is linear in the target, so the intercept's follows from the average alone.
        null_loss = weights.sum() * family.evaluate(intercept, average)[1].item()
        if (point := problem.warm_start()) is None or point.loss > null_loss:
            start = np.multiply.outer(design.basis[0], intercept[..., 0])
            point = problem.at(start, design.combine(start))
    else:
        point = problem.at(np.zeros(shape), offset.astype(np.float64))

    for count in range(MAX_STEPS):
        on_step(count)
        score, information = family.normal_equations(design, point.mean, target, weights)
        score, information = score - ridges * point.coefficients, information + np.diag(ridges.flat)
        if ridges.all():
            # Beside the squares of a few extreme values, a small ridge is lost to rounding.
            information += np.diag(1e-10 * np.diag(information))
            step = np.linalg.solve(information, score.ravel())
        else:
            step = np.linalg.lstsq(information, score.ravel(), rcond=1e-15)[0]
        point = problem.descend(point, step.reshape(shape))
        if converged := bool(score.ravel() @ step <= tolerance * rows):
            break
    return GlmFit(point.coefficients, point.linear, point.mean, information, point.loss, converged)


class _Point(NamedTuple):
    coefficients: Floats
    linear: Floats
    mean: Floats
    loss: float


@dataclass(frozen=True)
class _Problem:
    design: Matrix
    target: Floats | Bools
    family: Family
    weights: Floats
    ridges: Floats

    def at(self, coefficients: Floats, linear: Floats) -> _Point:
        mean, loss = np.empty_like(linear), float(np.sum(self.ridges * coefficients**2)) / 2
        for start in range(0, len(self.weights), 8 * ROWS_PER_BLOCK):
            rows = np.s_[..., start : start + 8 * ROWS_PER_BLOCK]
            mean[rows], losses = self.family.evaluate(linear[rows], self.target[rows])
            loss += float(self.weights[rows] @ losses)
        return _Point(coefficients, linear, mean, loss)

    def descend(self, point: _Point, step: Floats) -> _Point:
        change = self.design.combine(step)
        for _ in range(MAX_HALVINGS):
            trial = self.at(point.coefficients + step, point.linear + change)
            if trial.loss <= point.loss + 1e-12 * abs(point.loss):
                return trial
            step, change = step / 2, change / 2
        return point

    def warm_start(self) -> _Point | None:
        """On a large table, fits a subsample, then takes one step on all rows with the
        subsample's information. That saves most passes of X' W X, which is the costly part."""
        design, rows = self.design, np.s_[..., ::WARM_START_STRIDE]
        target, needed = self.target[rows], WARM_START_ROWS_PER_COLUMN * len(design.matrix)
        is_above = target > target.mean(axis=-1, keepdims=True)
        if min(is_above.sum(axis=-1).min(), (~is_above).sum(axis=-1).min()) < needed:
            return None
        few = fit_glm(
            (design.basis.T @ design.matrix[rows]).T,
            target,
            self.family,
            weights=WARM_START_STRIDE * self.weights[rows],
            offset=np.zeros(target.shape),
            ridge=self.ridges.T + 1,  # The subsample may lack a rare level.
            tolerance=1e-4,  # After the step that meets this, sampling error is what remains.
        )
        start, linear = few.coefficients, design.combine(few.coefficients)
        score = design.project(self.weights * self.family.scores(linear, self.target)[0])
        step = np.linalg.solve(few.information, (score - self.ridges * start).ravel())
        change = design.combine(step := step.reshape(start.shape))
        # The subsample misjudges the information on a rare level, where a long step overshoots.
        if np.abs(change).max() < 1:
            return self.at(start + step, linear + change)
        return self.at(start, linear)
