"""Fitting an ensemble: stack models of the outcome, then stack ways of getting the effect."""

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats
from causecast_models.effects.individual.ensemble import Ensemble, Member, OutcomeModels
from causecast_models.effects.individual.heterogeneity import Residuals
from causecast_models.effects.learning import boosting
from causecast_models.effects.learning.boosting import Boosted, boost_from_mean, boost_propensity
from causecast_models.effects.learning.folds import DIGITS, FOLDS, Folds
from causecast_models.effects.learning.smooth import GaussianProcess, Kernel, SingleIndexModel
from causecast_models.progress import Progress, portion
from causecast_models.stats.simplex import simplex_weights


def fit_ensemble(folds: Folds, progress: Progress) -> tuple[Ensemble, Residuals]:
    first = portion(progress, 0, 0.1)
    propensities, logits = folds.cross_fit(boost_propensity, folds.treatment, first)
    outcome_models, outcome_weights, by_fold = _fit_outcomes(folds, portion(progress, 0.1, 0.75))
    scores, outcomes = expit(logits), _held_out(folds, by_fold)
    residuals = Residuals(
        (folds.treatment - scores).round(DIGITS),
        (folds.outcome - (1 - scores) * outcomes[0] - scores * outcomes[1]).round(DIGITS),
    )
    effect_models, candidates = _fit_effects(folds, by_fold, residuals, portion(progress, 0.75, 1))
    members = tuple(map(Member, propensities, outcome_models, effect_models))
    effect_weights = stack(candidates * residuals.treatment, residuals.outcome)
    return Ensemble(members, outcome_weights, effect_weights), residuals


def _fit_outcomes(folds: Folds, progress: Progress) -> tuple[list[OutcomeModels], Floats, Floats]:
    """Each fold's models, each arm's weights on them, and their outcomes, [fold, arm, row]."""
    x, y, arms = folds.features, folds.outcome, (~folds.treatment, folds.treatment)
    kernels = [Kernel.tune(x[rows], y[rows]) for rows in map(folds.training_order, arms)]
    models = []
    for fold in range(FOLDS):
        progress("Learning outcomes", fold / FOLDS)
        *by_arm, rows = (folds.training_order((folds.fold != fold) & arm) for arm in (*arms, True))
        parts = [(x[own], y[own], np.ones(len(own))) for own in by_arm]
        both = np.c_[x, folds.treatment - 0.5][rows], y[rows], np.ones(len(rows))
        processes = (GaussianProcess.fit(k, *part) for k, part in zip(kernels, parts, strict=True))
        indices = tuple(SingleIndexModel.fit(*part) for part in parts)
        trees = tuple(boosting.boost_regression(*part) for part in parts)
        models.append(OutcomeModels(tuple(processes), indices, trees, boost_from_mean(*both)))
    held_out = _held_out(folds, predictions := np.array([one.predict(x) for one in models]))
    weights = np.array([stack(held_out[i][:, arm], y[arm]) for i, arm in enumerate(arms)])
    return models, weights, np.einsum("al,faln->fan", weights, predictions).round(DIGITS)


def _fit_effects(
    folds: Folds, by_fold: Floats, residuals: Residuals, progress: Progress
) -> tuple[list[tuple[Boosted, ...]], Floats]:
    """Each fold's effect models, and held-out effects, [learner, row].

    The X-learner (Kunzel et al. 2019) fits the gap between each row's outcome and its imputed other
    one. The R-learners (Nie and Wager 2021) fit the ratio of the residuals, by weighted squares.
    """
    # Each fold imputes with its own models. Another's would carry in the held-out outcomes.
    treated, outcomes = folds.treatment, _held_out(folds, by_fold)
    imputed = np.where(treated, folds.outcome - by_fold[:, 0], by_fold[:, 1] - folds.outcome)
    sizes = np.maximum(np.abs(residuals.treatment), 1e-4)
    ratios = residuals.outcome / np.where(treated, sizes, -sizes)
    learners = [(boost_from_mean, imputed, sizes)]
    learners += [(learn, ratios, sizes**2) for learn in (boost_from_mean, _linear, _constant)]
    fits = [
        folds.cross_fit(learn, target, portion(progress, i / 4, (i + 1) / 4), weights=weights)
        for i, (learn, target, weights) in enumerate(learners)
    ]
    models, predictions = zip(*fits, strict=True)
    return list(zip(*models, strict=True)), np.array([outcomes[1] - outcomes[0], *predictions])


def stack(predictions: Floats, target: Floats) -> Floats:
    """Stacking (Breiman 1996), for [learner, row]. A small ridge averages those that nearly tie."""
    squares = np.sum((predictions - target) ** 2, axis=1)
    ridge = 4 / len(target) * max(squares.min(), 1e-9 * squares.sum())
    return simplex_weights(predictions.T, target, ridge).round(DIGITS)


def _held_out(folds: Folds, by_fold: Floats) -> Floats:
    """[fold, ..., row] -> [..., row], each row from the fold that did not train on it."""
    return np.moveaxis(by_fold[folds.fold, ..., np.arange(len(folds.fold))], 0, -1)


def _linear(features: Floats, target: Floats, weights: Floats) -> Boosted:
    return Boosted(boosting.ridge(features, target, weights), "")


def _constant(features: Floats, target: Floats, weights: Floats) -> Boosted:
    return Boosted(boosting.intercept_only(features, target, weights), "")
