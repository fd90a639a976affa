"""Both arms' curves on one sample: weight, model the hazards, judge the follow-up, estimate."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Z_95, Floats
from causecast_models.effects.binary.estimands import inverse_weights, target_weights
from causecast_models.effects.binary.overlap import judge_overlap
from causecast_models.effects.binary.propensity import LogisticPropensity, fit_propensity
from causecast_models.effects.binary.sample import ARMS
from causecast_models.effects.inference import FEW_EVENTS, effective_size, sample_clusters
from causecast_models.effects.survival.curves import TIMES, Arm
from causecast_models.effects.survival.follow_up import judge_follow_up
from causecast_models.effects.survival.hazards import HazardModel, RiskSets
from causecast_models.effects.survival.learned import judge_shape, learn_scores
from causecast_models.effects.survival.options import SurvivalOptions
from causecast_models.effects.survival.sample import SurvivalSample
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion
from causecast_models.stats.design import Design, Matrix, invert
from causecast_models.stats.influence import Estimates

OUTPUTS = (*(f"risk at {time}" for time in TIMES), "restricted mean")


def estimate_curves(
    sample: SurvivalSample, options: SurvivalOptions, progress: Progress
) -> tuple[Estimates, Floats, list[Note]]:
    """Each of `OUTPUTS` for the controls, the treated and their difference; the rows' weights; and
    any warnings."""
    scored, designs, bias = sample, [sample.design] * 2, 0.0
    if is_learned := options.method == "learned":
        of_censoring = options.censoring == "covariates"
        design, designs, bias = learn_scores(
            sample, portion(progress, 0, 0.6), of_censoring=of_censoring
        )
        scored, progress = replace(sample, design=design), portion(progress, 0.6, 1)
    propensity = fit_propensity(scored, portion(progress, 0, 0.2))
    target = target_weights(sample, propensity.scores, options.estimand)
    notes = judge_overlap(sample, propensity, target, options.estimand, is_learned=is_learned)[1]
    weights, slopes = inverse_weights(sample, propensity.logits, options.estimand)
    clusters = sample_clusters(sample, weights)
    if options.covariates and not (is_learned or options.randomized):
        notes += judge_shape(sample, weights)

    values, influence = np.empty((2, len(OUTPUTS))), np.zeros((2, len(OUTPUTS), len(weights)))
    for index, rows in enumerate(sample.slices):
        progress(f"Estimating the {ARMS[index]} arm's curve", 0.2 + 0.4 * index)
        columns = _orthonormal(designs[index])
        arm = _fit_arm(sample, rows, weights, columns, options)
        notes += judge_follow_up(arm, ARMS[index], options.horizon)
        residuals = np.empty((len(OUTPUTS), len(arm.times)))
        first = arm.predict(Matrix(columns), target / target.sum(), influence[index])
        second = arm.correct(residuals)
        values[index] = first.values + second.values
        in_score = (scored.design.matrix[:, rows] * slopes[rows]) @ residuals.T
        _add_score_influence(influence[index], scored, propensity, in_score)
        arm.add_model_influence(residuals, first, second)
        influence[index, :, rows] += residuals

    # An augmented curve may stray a little. It is made monotone backward, so the horizon's stands.
    values[:, :-1] = np.minimum.accumulate(1 - values[:, -2::-1], axis=1)[:, ::-1]
    influence[:, :-1] *= -1
    values = values.clip(0, 1)
    names = tuple(f"{arm} {output}" for arm in ARMS for output in OUTPUTS)
    arms = Estimates(names, values.ravel(), influence.reshape(len(names), -1)).clustered(clusters)
    added = _rare_event_variances(sample, weights, values)
    if added[:, -2].any():
        finding = f"In one arm under {FEW_EVENTS} rows have the event, or under that many escape it"
        notes.append(Note("FEW_EVENTS", f"{finding}; the intervals are widened for that."))
    # The bias grows with the risk, and the restricted mean loses the area under that.
    losses = np.r_[values[:, :-1].sum(axis=0), np.sum(1 - values[:, -1])]
    added += (bias * losses / max(losses[-2], 1e-12)) ** 2 / 2
    each = np.eye(len(OUTPUTS))
    contrasts = np.vstack([np.eye(len(names)), np.hstack([-each, each])])
    estimates = arms.condensed((*names, *OUTPUTS), contrasts)
    return estimates.with_variance(abs(contrasts) @ added.ravel()), weights, notes


def _orthonormal(design: Design) -> Floats:
    """[coefficient, row]: the covariates with no intercept, free of their units and labels."""
    columns = replace(design, matrix=design.matrix[1:])
    return columns.basis.T @ columns.matrix if design.names else columns.matrix


def _fit_arm(
    sample: SurvivalSample, rows: slice, weights: Floats, columns: Floats, options: SurvivalOptions
) -> Arm:
    times, shares = sample.outcome[rows], weights[rows] / weights[rows].sum()
    events, censoring = (
        HazardModel.fit(
            RiskSets.of(times, failed[rows], others_leave_first=is_censoring),
            Matrix(columns[: len(columns) * has_covariates, rows]),
            shares,
        )
        for failed, is_censoring, has_covariates in (
            (sample.had_event, False, options.method != "ipw" and options.estimand != "ato"),
            (sample.is_censored, True, options.censoring == "covariates"),
        )
    )
    return Arm(times, sample.had_event[rows], shares, events, censoring)


def _add_score_influence(
    influence: Floats, sample: SurvivalSample, propensity: LogisticPropensity, slopes: Floats
) -> None:
    """`propensity.influence` for all outputs in one pass. `slopes` are [design column, output]."""
    design = sample.design
    directions = design.basis @ invert(propensity.fit.information) @ design.basis.T @ slopes
    scores = sample.sampling * (sample.treated - propensity.scores)
    for rows in design.blocks():
        influence[:, rows] += directions.T @ design.matrix[:, rows] * scores[rows]


def _rare_event_variances(sample: SurvivalSample, weights: Floats, values: Floats) -> Floats:
    """[arm, output]: the rule of three, as `inference` applies it to a mean. For the restricted
    mean, an event counts for the time that events are seen to cost."""
    sizes = np.array([[effective_size(weights[rows])] for rows in sample.slices])
    risks = values[:, :-1]
    added = (sizes * np.minimum(risks, 1 - risks) < FEW_EVENTS) * (3 / Z_95 / sizes) ** 2
    cost = np.mean((1 - sample.outcome[sample.had_event]) ** 2)
    return np.asarray(np.c_[added, added[:, -1] * cost * (risks[:, -1] < 0.5)])
