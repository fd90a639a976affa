"""Both arms' curves where there are competing events, late entry or late starts of the treatment.

The estimator is `incidence`, weighted by the inverse chances of the arm and of being observed. Its
variance allows for fitting the first, and takes the second as known, which errs on the wide side.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from causecast_models.effects.binary.sample import ARMS
from causecast_models.effects.learning.nuisance import Learner
from causecast_models.effects.sample import scores_design
from causecast_models.effects.survival.analysis import Curves, Weighting, orthonormal
from causecast_models.effects.survival.cohort import Cohort
from causecast_models.effects.survival.curves import TIMES
from causecast_models.effects.survival.follow_up import judge_follow_up
from causecast_models.effects.survival.incidence import incidence
from causecast_models.effects.survival.learned import learn_hazards
from causecast_models.effects.survival.observation import Observation, processes
from causecast_models.effects.survival.options import SurvivalOptions
from causecast_models.effects.survival.sample import check_events
from causecast_models.progress import Progress, portion
from causecast_models.stats.encoding import indicators


def weigh_curves(cohort: Cohort, options: SurvivalOptions, progress: Progress) -> Curves:
    rows, sample = cohort.histories, cohort.sample
    is_independent = options.censoring == "independent"
    check_events(sample.had_event, options.horizon)
    designs, scores, bias = [rows.design] * 2, list(sample.design.matrix[1:]), 0.0
    if options.method == "learned":
        learner = Learner.of(rows, [rows.had_event + 2.0 * rows.competed, rows.entry])
        found = processes(cohort)
        ratios, bias = learn_hazards(learner, rows, [*found.values()], portion(progress, 0, 0.6))
        designs = [scores_design(*ratios[:, arm]) for arm in (0, 1)]
        # The propensity should balance the hazards of the events, which come first.
        risks = ratios[: 1 + ("competing" in found)].mean(axis=1)[:, cohort.firsts]
    models = [
        Observation.fit(cohort, index, orthonormal(design), is_independent=is_independent)
        for index, design in enumerate(designs)
    ]
    # The propensity is that of all who were there at the origin, whether they came to enter or not.
    unseen = np.where(sample.treated, models[1].unseen, models[0].unseen)
    unseen /= np.average(unseen, weights=sample.sampling)
    sample = replace(sample, sampling=sample.sampling * unseen)
    if options.method == "learned":
        timed = scores_design(*scores, *[cohort.trials * 1.0] * cohort.is_emulated)
        scores = [Learner.of(replace(sample, design=timed)).logits(sample.treated), *risks]
    trials = indicators(cohort.trials, cohort.trials.max() + 1, drop_first=True).T
    design = scores_design(0 * unseen, *scores, *trials)  # The zeros stand in if there are none.
    weighting = Weighting.fit(sample, design, options, portion(progress, 0.6, 0.7))

    outputs, notes = [], []
    # A horizon is advised only if all is well until the time before it.
    limits = options.horizon * (1 - cohort.span + cohort.span * np.r_[TIMES[0] / 2, TIMES[:-2], 1])
    for index, (arm, model) in enumerate(zip(sample.arms, models, strict=True)):
        progress(f"Estimating the {ARMS[index]} arm's curve", 0.7 + 0.15 * index)
        followed, own = int(np.sum(sample.outcome[arm] == 1)), weighting.weights[arm]
        notes += judge_follow_up(model.hazards, TIMES, limits, own, followed, ARMS[index])
        outputs.append(incidence(cohort, arm, partial(model.weigh, weighting.weights / unseen)))
        weighting.add_influence(outputs[-1][:, 1:], outputs[-1][:, 1:], slice(None))
    both = np.array(outputs)
    return weighting.curves(both[..., 0], both[..., 1:], bias, notes)
