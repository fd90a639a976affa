"""Entropy balancing (Hainmueller 2012): the evenest weights that match the target's means."""

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.estimators.contract import BinaryEstimate, Problem, by_arm
from causecast_models.effects.outcome_models import balanced_mean
from causecast_models.errors import Unanswerable, quote
from causecast_models.stats.design import invert

MAX_STEPS = 100
TOLERANCE = 1e-9


def estimate(problem: Problem) -> BinaryEstimate:
    sample = problem.sample
    weights = _balance(problem, sample.arms[0]) + _balance(problem, sample.arms[1])
    means = (balanced_mean(sample, arm, problem.target, weights) for arm in sample.arms)
    return BinaryEstimate(by_arm(means), weights)


def _balance(problem: Problem, arm: Bools) -> Floats:
    """Newton's method on the dual, sum(s exp(x b) - target x b). Its slope is the imbalance."""
    design, target = problem.sample.design, problem.target
    base = problem.sample.sampling * arm
    base *= target.sum() / base.sum()

    def evaluate(tilt: Floats) -> tuple[Floats, float]:
        weights = base * np.exp(np.minimum(tilt, 50))
        return weights, float(weights.sum() - target @ tilt)

    tilt = np.zeros(len(target))
    weights, dual = evaluate(tilt)
    for step in range(MAX_STEPS):
        problem.progress("Balancing", 1 - 0.7**step)
        imbalance = design.project(target - weights)
        if np.abs(imbalance).max() < TOLERANCE * target.sum():
            return weights
        change = design.combine(invert(design.gram(weights)) @ imbalance)
        while (trial := evaluate(tilt + change))[1] > dual + 1e-12 * abs(dual):
            change /= 2
        tilt += change
        weights, dual = trial
    worst = np.abs(design.matrix[1:] @ (target - weights)).argmax()
    raise Unanswerable(
        "NO_OVERLAP",
        f"No weights balance the arms exactly, least of all in {quote(design.names[worst])}. Merge "
        "rare levels, drop terms, or use method 'ipw'.",
        field="covariates",
    )
