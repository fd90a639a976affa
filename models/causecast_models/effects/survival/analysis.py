"""Both arms' curves on one sample: weight, model the hazards, judge the follow-up, estimate."""

from dataclasses import dataclass, replace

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
from causecast_models.effects.survival.sample import Histories, SurvivalSample
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion
from causecast_models.stats.design import Design, Matrix
from causecast_models.stats.encoding import sum_by
from causecast_models.stats.influence import Estimates

OUTPUTS = (*(f"risk at {time}" for time in TIMES), "restricted mean")


@dataclass(frozen=True)
class Curves:
    sample: SurvivalSample
    weights: Floats
    estimates: dict[str, Estimates]
    """The "curves" are each of `OUTPUTS` for the controls, the treated and their difference. Any
    "competing" are the same three for the competing events' risk by the horizon."""
    notes: list[Note]


@dataclass(frozen=True)
class Weighting:
    """The propensity score, and all that an estimator of the curves takes from it."""

    sample: SurvivalSample
    design: Design
    propensity: LogisticPropensity
    target: Floats
    weights: Floats
    slopes: Floats
    notes: list[Note]

    @classmethod
    def fit(
        cls, sample: SurvivalSample, design: Design, options: SurvivalOptions, progress: Progress
    ) -> "Weighting":
        estimand, is_learned = options.estimand, options.method == "learned"
        propensity = fit_propensity(replace(sample, design=design), progress)
        target = target_weights(sample, propensity.scores, estimand)
        notes = judge_overlap(sample, propensity, target, estimand, is_learned=is_learned)[1]
        weights, slopes = inverse_weights(sample, propensity.logits, estimand)
        if options.covariates and not (is_learned or options.randomized):
            notes += judge_shape(sample, weights)
        return cls(sample, design, propensity, target, weights, slopes, notes)

    def add_influence(self, influence: Floats, weighted: Floats, rows: slice) -> None:
        """`propensity.influence` for all outputs in one pass. `weighted` are the parts of these
        rows' influences that are in proportion to their weights."""
        sample, design, propensity = self.sample, self.design, self.propensity
        slopes = (design.matrix[:, rows] * self.slopes[rows]) @ weighted.T
        directions = design.basis @ propensity.fit.inverse @ design.basis.T @ slopes
        scores = sample.sampling * (sample.treated - propensity.scores)
        for block in design.blocks():
            influence[:, block] += directions.T @ design.matrix[:, block] * scores[block]

    def curves(self, values: Floats, influence: Floats, bias: float, notes: list[Note]) -> Curves:
        """From [arm, output] and [arm, output, row]. A further output is the competing risk."""
        sample, count = self.sample, len(OUTPUTS)
        units = sample.units if isinstance(sample, Histories) else np.arange(len(sample.rows))
        sizes = np.c_[list(map(effective_size, sum_by(units, self.weights * sample.arms)))]
        # The rule of three, as `inference` applies it to a mean. For the restricted mean, an event
        # counts for the time that events are seen to cost.
        added = (sizes * np.minimum(values, 1 - values) < FEW_EVENTS) * (3 / Z_95 / sizes) ** 2
        cost = np.mean((1 - sample.outcome[sample.had_event]) ** 2)
        added[:, count - 1] = added[:, count - 2] * cost * (values[:, count - 2] < 0.5)
        if added[:, count - 2].any():
            finding = (
                f"In one arm under {FEW_EVENTS} rows have the event, or under that many escape it"
            )
            notes.append(Note("FEW_EVENTS", f"{finding}; the intervals are widened for that."))
        # The bias grows with the risk, and the restricted mean loses the area under that.
        losses = values.sum(axis=0)
        losses[count - 1] = 2 - losses[count - 1]
        added += (bias * losses / max(losses[count - 2], 1e-12)) ** 2 / 2
        clusters = sample_clusters(sample, self.weights)

        def contrast(outputs: tuple[str, ...], own: slice) -> Estimates:
            names, each = tuple(f"{a} {one}" for a in ARMS for one in outputs), np.eye(len(outputs))
            arms = Estimates(
                names, values[:, own].ravel(), influence[:, own].reshape(len(names), -1)
            )
            contrasts = np.vstack([np.eye(len(names)), np.hstack([-each, each])])
            found = arms.clustered(clusters).condensed((*names, *outputs), contrasts)
            return found.with_variance(abs(contrasts) @ added[:, own].ravel())

        estimates = {"curves": contrast(OUTPUTS, slice(count))}
        if sample.competed.any():
            estimates["competing"] = contrast(("risk",), slice(count, None))
        return Curves(sample, self.weights, estimates, [*self.notes, *notes])


def estimate_curves(sample: SurvivalSample, options: SurvivalOptions, progress: Progress) -> Curves:
    """By the augmented estimator, for rows that all start at 0 and have one kind of event."""
    design, designs, bias = sample.design, [sample.design] * 2, 0.0
    if options.method == "learned":
        of_censoring = options.censoring == "covariates"
        design, designs, bias = learn_scores(
            sample, portion(progress, 0, 0.6), of_censoring=of_censoring
        )
        progress = portion(progress, 0.6, 1)
    weighting, notes = Weighting.fit(sample, design, options, portion(progress, 0, 0.2)), []
    weights, target = weighting.weights, weighting.target

    values, influence = np.empty((2, len(OUTPUTS))), np.zeros((2, len(OUTPUTS), len(weights)))
    for index, rows in enumerate(sample.slices):
        progress(f"Estimating the {ARMS[index]} arm's curve", 0.2 + 0.4 * index)
        columns = orthonormal(designs[index])
        arm = _fit_arm(sample, rows, weights, columns, options)
        times, followed = np.r_[arm.censoring.sets.steps, 1], int(np.sum(arm.times == 1))
        notes += judge_follow_up(
            arm.censoring.hazards, times, options.horizon * times, arm.shares, followed, ARMS[index]
        )
        residuals = np.empty((len(OUTPUTS), len(arm.times)))
        first = arm.predict(Matrix(columns), target / target.sum(), influence[index])
        second = arm.correct(residuals)
        values[index] = first.values + second.values
        weighting.add_influence(influence[index], residuals, rows)
        arm.add_model_influence(residuals, first, second)
        influence[index, :, rows] += residuals

    # An augmented curve may stray a little. It is made monotone backward, so the horizon's stands.
    values[:, :-1] = np.minimum.accumulate(1 - values[:, -2::-1], axis=1)[:, ::-1]
    influence[:, :-1] *= -1
    return weighting.curves(values.clip(0, 1), influence, bias, notes)


def orthonormal(design: Design) -> Floats:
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
