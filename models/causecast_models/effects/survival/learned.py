"""Learned scores, which stand for the covariates in the propensity and in the Cox models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.learning.nuisance import Learner
from causecast_models.effects.outcome_models import additive_residuals
from causecast_models.effects.sample import scores_design
from causecast_models.effects.shape import shape_notes
from causecast_models.effects.survival.hazards import RiskSets
from causecast_models.effects.survival.sample import INSTANT, SurvivalSample
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion
from causecast_models.stats.design import Design
from causecast_models.stats.families import NegativeBinomial


def learn_scores(
    sample: SurvivalSample, progress: Progress, *, of_censoring: bool
) -> tuple[Design, list[Design], float]:
    """The columns of the propensity's model, those of each arm's Cox models, and the likely bias
    of the risk difference.

    The columns are the treatment's logit, and the log hazard ratios of the event and of censoring.
    """
    learner = Learner.of(sample, [sample.had_event * 1.0])
    logits, endings = learner.logits(sample.treated), [sample.had_event, sample.is_censored]
    processes = [(None, sample.outcome, failed) for failed in endings[: 1 + of_censoring]]
    ratios, bias = learn_hazards(learner, sample, processes, progress, logits)
    by_arm = [scores_design(logits, *ratios[:, arm]) for arm in (0, 1)]
    return scores_design(logits, ratios[0].mean(axis=0)), by_arm, bias


def learn_hazards(
    learner: Learner,
    sample: SurvivalSample,
    processes: Sequence[tuple[Floats | None, Floats, Bools]],
    progress: Progress,
    *scores: Floats,
) -> tuple[Floats, float]:
    """From each process's entries, times and failures: the log hazard ratios of those that ever
    happen, [process, arm, row], and the likely bias of the first.

    Each is a cross-fitted Poisson regression whose exposure is the arm's cumulative hazard. That
    has the likelihood of Cox's model for a given baseline (Whitehead 1980).
    """
    fits, processes = [], [one for one in processes if one[2].any()]
    for index, (entries, times, failed) in enumerate(processes):
        exposure = _cumulative_hazards(sample, entries, times, failed)
        fit = learner.regress(
            failed * 1.0,
            sample.treated,
            scores,
            rows=exposure > 0,
            family=NegativeBinomial(),
            offset=np.log(np.where(exposure > 0, exposure, 1)),
            progress=portion(progress, index / len(processes), (index + 1) / len(processes)),
        )
        fits.append(fit)
    return np.array([[one.linear(0), one.linear(1)] for one in fits]), fits[0].bias


def judge_shape(sample: SurvivalSample, weights: Floats) -> list[Note]:
    """For a named method. Each row's martingale residual stands for its outcome."""
    surplus = sample.had_event - _cumulative_hazards(
        sample, sample.entry - INSTANT, sample.outcome, sample.had_event
    )
    treated = sample.treated[None] * 1.0
    residuals = additive_residuals(replace(sample, outcome=surplus), treated, sample.sampling)
    return shape_notes(sample, np.where(sample.treated, weights, -weights), residuals)


def _cumulative_hazards(
    sample: SurvivalSample, entries: Floats | None, times: Floats, failed: Bools
) -> Floats:
    """[row]: Nelson and Aalen's estimate for its arm, over its own follow-up."""
    hazards = np.empty(len(failed))
    for rows in sample.arms:
        own = None if entries is None else entries[rows]
        sets = RiskSets.of(times[rows], failed[rows], entries=own)
        failures = sets.among_failures(sample.sampling[rows])
        jumps = failures / (failures + sets.among_survivors(sample.sampling[rows]))
        hazards[rows] = sets.along_rows(jumps, jumps)
    return hazards
