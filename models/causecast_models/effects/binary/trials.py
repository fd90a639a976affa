"""Whether a trial's arms are what randomisation would give."""

import numpy as np

from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.results import Randomization
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.notes import Note
from causecast_models.stats.design import invert
from causecast_models.stats.influence import p_value

ALARM = 0.001
"""Stricter than 0.05, since nearly all trials are sound and every one is tested. A judgement."""
USUAL_SHARES = np.array([1 / 2, 2 / 5, 1 / 3, 3 / 10, 1 / 4, 1 / 5, 1 / 10, 1 / 20, 1 / 100])
"""Of the smaller arm."""


def check_randomization(sample: BinarySample, options: StudyOptions) -> Randomization:
    treated = sample.treated
    if sample.clusters is not None:
        shares = np.bincount(sample.clusters, treated) / np.maximum(np.bincount(sample.clusters), 1)
        if np.isin(shares, (0, 1)).all():  # Whole clusters were assigned.
            treated = shares[np.unique(sample.clusters)] == 1
    share, usual = float(treated.mean()), np.r_[USUAL_SHARES, 1 - USUAL_SHARES]
    planned = options.treated_share or float(usual[np.argmin(np.abs(usual - share))])
    gap = max(abs(share - planned) - 0.5 / len(treated), 0)
    size_p_value = p_value(gap / np.sqrt(planned * (1 - planned) / len(treated)))
    return Randomization(share, planned, size_p_value, _balance_p_value(sample))


def _balance_p_value(sample: BinarySample) -> float | None:
    """Hansen and Bowers's (2008) test of all covariates' differences in means at once."""
    design = sample.design
    if not (rank := design.basis.shape[1] - 1):
        return None
    from scipy.special import chdtrc

    residuals = sample.treated - sample.treated.mean()
    gaps = design.project(residuals)
    if sample.clusters is None:
        return float(chdtrc(rank, gaps @ gaps / (residuals @ residuals)))
    totals = np.array([np.bincount(sample.clusters, one * residuals) for one in design.matrix[1:]])
    gaps = totals.sum(axis=1)
    return float(chdtrc(rank, gaps @ invert(totals @ totals.T) @ gaps))


def judge_randomization(found: Randomization, options: StudyOptions) -> list[Note]:
    notes = []
    if found.size_p_value < ALARM:
        plan = "the planned" if options.treated_share else "the nearest usual split,"
        message = (
            f"The treated are {found.treated_share:.1%} of the trial, too far from {plan} "
            f"{found.planned_share:.1%} to be chance (p = {found.size_p_value:.1g}). Rows may have "
            "been lost from one arm, which biases the estimate. State the plan with treated_share."
        )
        notes.append(Note("SAMPLE_RATIO_MISMATCH", message))
    if found.balance_p_value is not None and found.balance_p_value < ALARM:
        message = (
            "The groups differ in their covariates by more than randomisation would leave "
            f"(p = {found.balance_p_value:.1g}). Check the assignment, and that no covariate was "
            "measured after it; or leave out randomized."
        )
        notes.append(Note("NOT_RANDOMIZED", message))
    return notes
