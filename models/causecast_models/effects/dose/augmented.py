"""The doubly robust curve of Kennedy, Ma, McHugh and Small (2017), with a spline for its smoother.

At each knot a, the height is mean_i mu(x_i, a) plus a regression of the residuals y - mu(x, dose)
on the spline, under the weights P(dose) / P(dose | x). It is consistent if either model is right.
The outcome model is mu = spline(a) + x'b + a x'c, or the logistic of that for a 0 or 1.
By default x is not the covariates themselves, but a few scores that are learned from them.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.dose.knots import choose_knots, spline_columns
from causecast_models.effects.dose.options import DoseOptions
from causecast_models.effects.dose.results import Curve
from causecast_models.effects.dose.scores import fit_scores, normal_scores
from causecast_models.effects.dose.support import Doses
from causecast_models.effects.learning.nuisance import Learner
from causecast_models.effects.outcome_models import MAX_LEVERAGE, check_rows, fit_risk
from causecast_models.effects.sample import Sample, scores_design
from causecast_models.effects.shape import shape_notes
from causecast_models.progress import Progress, portion
from causecast_models.stats.design import Design, Matrix, invert
from causecast_models.stats.families import Logistic
from causecast_models.stats.influence import Estimates
from causecast_models.stats.splines import spline_basis

ROWS_PER_INTERACTION = 20
"""With fewer rows for each covariate, the model has no a x'c. A judgement, not tuned."""


def fit_augmented(sample: Sample, doses: Doses, options: DoseOptions, progress: Progress) -> Curve:
    """Rows in the dose's tails are part of the population, but not of the fits."""
    inside = doses.is_inside(sample.treatment)
    if options.method == "learned":
        sample = replace(sample, design=_learn(sample, doses, portion(progress, 0, 0.7)))
    progress("Modelling the dose", 0.7)
    scores = fit_scores(sample, doses)
    knots, residuals = choose_knots(sample, doses, sample.sampling * inside, options.knots)
    progress("Modelling the outcome", 0.8)
    model = OutcomeModel.of(sample, knots, sample.sampling * inside)
    weights = model.weights * np.minimum(scores.ratios, _largest_ratios(model))
    heights = _heights(sample, model, weights * (options.method != "regression"))
    is_linear = options.method != "learned" and not options.randomized
    notes = shape_notes(sample, model.weights * scores.residuals, residuals) if is_linear else []
    return Curve(heights, partial(spline_basis, knots=knots), weights, scores.index, tuple(notes))


def _learn(sample: Sample, doses: Doses, progress: Progress) -> Design:
    """Three scores to stand for the covariates: each row's expected dose, and its cross-fitted
    outcome at a low dose and at a high one. Doses are taken on the scale of their normal scores."""
    learner, ranks = Learner.of(sample), normal_scores(doses, sample.sampling)
    index = learner.means(ranks)
    model = learner.regress(sample.outcome, ranks, index, progress=progress)
    return scores_design(index, model.linear(-1), model.linear(1))


@dataclass(frozen=True)
class OutcomeModel:
    design: Matrix
    """The spline's columns, then the covariates, then any products of those with the dose."""
    factors: Floats
    """[knot, 1 or 2]: what multiplies the covariates at a knot, 1 and its standardised dose."""
    offset: float
    coefficients: Floats
    is_logistic: bool
    weights: Floats
    inverse: Floats
    """Of the information."""

    @classmethod
    def of(cls, sample: Sample, knots: Floats, weights: Floats) -> "OutcomeModel":
        covariates, rank = sample.design.matrix[1:], sample.design.basis.shape[1] - 1
        check_rows(weights, len(knots) + rank, "there are", "Drop covariates, or use fewer knots.")
        rows = np.count_nonzero(weights)
        dose = np.clip(sample.treatment, knots[0], knots[-1])
        centre, spread, powers = dose.mean(), dose.std(), 1 + (rows >= ROWS_PER_INTERACTION * rank)
        factors = np.vander((knots - centre) / spread, powers, increasing=True)
        matrix = np.empty((len(knots) + powers * len(covariates), len(dose)))
        matrix[: len(knots)] = spline_columns(dose, knots)
        matrix[len(knots) : len(knots) + len(covariates)] = covariates
        if powers > 1:
            products = matrix[len(knots) + len(covariates) :]
            np.multiply(covariates, (dose - centre) / spread, out=products)

        design = Matrix(matrix)
        if sample.has_binary_outcome:
            offset, fit = fit_risk(design, sample.outcome, weights)
            inverse, coefficients = invert(fit.information), fit.coefficients
        else:
            offset, inverse = float(sample.outcome.mean()), invert(design.gram(weights))
            coefficients = inverse @ design.project(weights * (sample.outcome - offset))
        return cls(
            design, factors, offset, coefficients, sample.has_binary_outcome, weights, inverse
        )

    @property
    def spline(self) -> Matrix:
        return Matrix(self.design.matrix[: len(self.factors)])

    def respond(self, linear: Floats) -> tuple[Floats, Floats]:
        """The mean outcome, and its derivative in the linear predictor."""
        if not self.is_logistic:
            return self.offset + linear, np.ones_like(linear)
        risks = Logistic().mean(self.offset + linear)
        return risks, risks * (1 - risks)

    def leverage(self, slopes: Floats, clusters: Ints | None) -> Floats:
        """How far each row pulls the fit toward itself or, if that is more, its whole cluster does
        toward the cluster's level."""
        weights = self.weights * slopes
        own = weights * self.design.quadratic(self.inverse)
        if clusters is None:
            return own
        totals = Matrix(np.array([np.bincount(clusters, weights * x) for x in self.design.matrix]))
        shared = totals.quadratic(self.inverse) / (np.bincount(clusters, weights) + 1e-300)
        return np.maximum(own, shared[clusters])

    def standardise(self, sample: Sample) -> tuple[Floats, Floats]:
        """Each row's mean outcome at each knot, [knot, row], and the derivatives of their
        averages in the coefficients, [knot, coefficient]."""
        (knots, powers), matrix = self.factors.shape, sample.design.matrix
        by_knot = self.factors @ self.coefficients[knots:].reshape(powers, len(matrix) - 1)
        by_knot = np.c_[self.coefficients[:knots], by_knot]
        means, totals = np.empty((knots, len(sample.rows))), np.zeros(by_knot.shape)
        for rows in sample.design.blocks():
            means[:, rows], slopes = self.respond(by_knot @ matrix[:, rows])
            totals += (slopes * sample.sampling[rows]) @ matrix[:, rows].T
        products = (factor[:, None] * totals[:, 1:] for factor in self.factors.T)
        return means, np.hstack([np.diag(totals[:, 0]), *products]) / len(sample.rows)


def _largest_ratios(model: OutcomeModel) -> Floats:
    """[row]: weights are truncated at the root of the number of rows that they average (Ionides
    2008). Near a dose that is one over the spline's leverage there."""
    spline = model.spline
    return np.asarray(spline.quadratic(invert(spline.gram(model.weights))) ** -0.5)


def _heights(sample: Sample, model: OutcomeModel, weights: Floats) -> Estimates:
    """The curve at its knots. With weights of zero it is the outcome model's alone.

    To first order a height is a weighted sum of the outcomes, directly and through the outcome
    model. Its influences are those weights times the residuals (HC3), plus the sampling of the
    covariates. The weights are taken as known, which adds nothing if the outcome model is right
    and errs on the wide side if it is not.
    """
    design, knots, count = model.design, len(model.factors), len(sample.rows)
    fitted, slopes = model.respond(design.combine(model.coefficients))
    residuals, spline = sample.outcome - fitted, model.spline
    smoother = invert(spline.gram(weights))
    influence, gradient = model.standardise(sample)
    means = influence @ sample.sampling / count
    for rows in design.blocks():
        local = smoother @ spline.matrix[:, rows] * (weights[rows] * slopes[rows])
        gradient -= local @ design.matrix[:, rows].T

    leverage = model.leverage(slopes, sample.clusters)
    enlarged = residuals / (1 - np.minimum(leverage, MAX_LEVERAGE))
    through_model = gradient @ model.inverse
    for rows in design.blocks():
        implied = through_model @ design.matrix[:, rows] * model.weights[rows]
        implied += smoother @ spline.matrix[:, rows] * weights[rows]
        sampled = (influence[:, rows] - means[:, None]) * (sample.sampling[rows] / count)
        influence[:, rows] = sampled + implied * enlarged[rows]
    values = means + smoother @ spline.project(weights * residuals)
    return Estimates(tuple(f"knot {one}" for one in range(knots)), values, influence)
