"""Boosted trees on top of a ridge regression: trees alone are slow to learn a slope."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats
from causecast_models.effects.learning import trees
from causecast_models.effects.learning.folds import VALIDATION_STRIDE

# These, and the number of leaves in `_boost`, are judgements. No search for them is on record.
PARAMETERS: dict[str, object] = {
    "learning_rate": 0.07,
    "min_data_in_leaf": 10,
    "lambda_l2": 5,
    "max_bin": 63,
}
PENALTIES = np.logspace(-2, 4, 13)


@dataclass(frozen=True)
class Boosted:
    linear: Floats
    """The intercept, then the slopes."""
    trees: str
    """LightGBM's text format."""

    def predict(self, features: Floats) -> Floats:
        """On the logit scale for a propensity."""
        added = trees.predict(self.trees, features) if self.trees else 0
        return np.asarray(self.linear[0] + features @ self.linear[1:] + added)


def boost_regression(features: Floats, target: Floats, weights: Floats) -> Boosted:
    return _boost(features, target, weights, ridge(features, target, weights), "regression")


def boost_from_mean(features: Floats, target: Floats, weights: Floats) -> Boosted:
    linear = intercept_only(features, target, weights)
    return _boost(features, target, weights, linear, "regression")


def intercept_only(features: Floats, target: Floats, weights: Floats) -> Floats:
    return np.asarray(np.r_[np.average(target, weights=weights), np.zeros(features.shape[1])])


def boost_propensity(features: Floats, treated: Floats, weights: Floats) -> Boosted:
    """The linear part is a ridge logistic regression whose penalty is chosen afresh at each step
    of reweighted least squares (Schall 1991), which is why it does not use `fit_glm`."""
    share = np.average(treated, weights=weights)
    linear = np.r_[np.log(share / (1 - share)), np.zeros(features.shape[1])]
    for _ in range(6):
        logits = linear[0] + features @ linear[1:]
        variances = np.maximum(expit(logits) * expit(-logits), 1e-3)
        working = logits + (treated - expit(logits)) / variances
        linear = ridge(features, working, weights * variances)
    return _boost(features, treated, weights, linear, "binary")


def ridge(features: Floats, target: Floats, weights: Floats) -> Floats:
    """The intercept and slopes, under the penalty with the highest marginal likelihood."""
    weights = weights / weights.mean()
    centres, centre = (np.average(one, axis=0, weights=weights) for one in (features, target))
    centred, residual = features - centres, target - centre
    values, vectors = np.linalg.eigh(centred.T @ (centred * weights[:, None]))
    moments = vectors.T @ (centred.T @ (weights * residual))
    shrunk = np.maximum(values, 0) + PENALTIES[:, None]
    unexplained = np.maximum(weights @ residual**2 - np.sum(moments**2 / shrunk, axis=1), 1e-12)
    evidence = len(target) * np.log(unexplained) + np.log(shrunk / PENALTIES[:, None]).sum(axis=1)
    slopes = vectors @ (moments / shrunk[evidence.argmin()])
    return np.asarray(np.r_[centre - centres @ slopes, slopes])


def _boost(
    features: Floats, target: Floats, weights: Floats, linear: Floats, objective: str
) -> Boosted:
    """The rows must be shuffled. Trees are kept only if they help on the held-out rows."""
    start = linear[0] + features @ linear[1:]
    held_out = np.arange(len(target)) % VALIDATION_STRIDE == 0
    settings = {"objective": objective, "num_leaves": int(np.clip(len(target) ** 0.25, 4, 31))}
    rows = trees.Rows(features, target, weights / weights.mean(), start)
    return Boosted(linear, trees.grow(rows, held_out, PARAMETERS | settings))
