"""Whether a trial's arms differ in their covariates by more than randomisation would leave."""

import numpy as np

from causecast_models.effects.sample import Sample
from causecast_models.effects.trials.assignment import Assignment
from causecast_models.effects.trials.drift import ALARM
from causecast_models.effects.trials.estimator import centre_covariates, unit_shares
from causecast_models.notes import Note
from causecast_models.stats.design import invert


def balance_p_value(sample: Sample) -> float | None:
    """Hansen and Bowers's (2008) test of all covariates' differences at once, within strata. With
    several arms, each is set against the rest, under Bonferroni's correction."""
    trial, arms = sample.trial or Assignment.simple(len(sample.rows)), sample.arms
    design = centre_covariates(sample, trial.units) if trial.strata.any() else sample.design
    is_unknown = trial.propensity is not None and len(arms) > 2
    if not (rank := design.basis.shape[1] - 1) or is_unknown:
        return None
    from scipy.special import chdtrc

    # Centring within a stratum of n units leaves (n - 1) / n of a variance.
    gains = 1 / np.maximum(1 - unit_shares(sample, trial.units, trial.strata), 0.5)
    statistics = []
    for arm, chances in list(zip(arms, trial.chances(arms), strict=True))[len(arms) == 2 :]:
        residuals = trial.units * (arm - chances)
        gaps = design.project(residuals)
        if sample.clusters is None:
            covariance = design.gram(trial.units * gains * chances * (1 - chances))
        else:
            scores = residuals * np.sqrt(gains)
            totals = np.array([np.bincount(sample.clusters, one * scores) for one in design.matrix])
            covariance = design.basis.T @ totals @ totals.T @ design.basis
        # The intercept is left out, as the arms' sizes have a test of their own.
        intercept = design.project(np.ones(len(arm))) / len(arm)
        rest = np.eye(rank + 1) - np.outer(intercept, intercept)
        statistics.append(gaps @ invert(rest @ covariance @ rest) @ gaps)
    return min(float(chdtrc(rank, max(statistics))) * len(statistics), 1)


def judge_balance_test(p_value: float | None) -> list[Note]:
    if p_value is None or p_value >= ALARM:
        return []
    message = (
        "The groups differ in their covariates by more than randomisation would leave "
        f"(p = {p_value:.1g}). If the chances differed between groups of rows, name those with "
        "strata. Otherwise check the assignment, and that no covariate was measured after it; or "
        "leave out randomized."
    )
    return [Note("NOT_RANDOMIZED", message)]
