"""A study of several arms, from the table to the contrasts and the evidence for trusting them."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.arms import checks
from causecast_models.effects.arms.estimators import estimate_means, learned_means
from causecast_models.effects.arms.options import ArmsOptions
from causecast_models.effects.arms.results import ArmMean, ArmsStudy, Contrast
from causecast_models.effects.arms.sample import ArmsSample, read_arms
from causecast_models.effects.arms.scores import Scores, fit_scores, trial_scores
from causecast_models.effects.inference import effective_size, sample_clusters, small_arm_variances
from causecast_models.effects.learning.nuisance import Learner
from causecast_models.effects.power import detectable_from_interval
from causecast_models.effects.results import Effect, Imbalance
from causecast_models.effects.sample import Selection
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.effects.trials.balance import balance_p_value, judge_balance_test
from causecast_models.effects.trials.estimator import trial_means
from causecast_models.effects.trials.reading import comparable_rows, with_assignment
from causecast_models.progress import Progress, portion
from causecast_models.stats.influence import Estimates


@dataclass(frozen=True)
class ArmRows:
    """The fields of `ArmMean` that describe an arm's rows."""

    naive: float
    rows: int
    effective_rows: float
    unsupported_share: float


@dataclass(frozen=True)
class Diagnostics:
    arms: tuple[ArmRows, ...]
    balance: tuple[Imbalance, ...]


class ArmsDesign(StudyDesign[ArmsOptions, ArmsSample, Diagnostics, ArmsStudy]):
    Options = ArmsOptions

    def select(self) -> Selection:
        selection = self.options.select_rows(self.table, **self.options.trial_columns)
        self._arms = read_arms(selection.table, self.options.treatment, self.options.control)
        return selection

    def read(self, completed: Selection) -> ArmsSample:
        sample = self.options.read(completed, ArmsSample, treatment=self._arms.codes)
        sample, notes = with_assignment(sample, completed, self.options)
        sample, dropped = comparable_rows(sample)
        self.notes += [*notes, *dropped]
        return sample

    def analyse(self, sample: ArmsSample, progress: Progress) -> Analysis[Diagnostics]:
        options, names = self.options, self._arms.names
        is_full, bias = options.variance == "full", 0.0
        if trial := sample.trial:
            # Only each row's chance of its own arm counts, and a stratum's is found by scaling.
            own = 1.0 if trial.propensity is None else trial.propensity
            estimate = trial_means(sample, names, sample.sampling, sample.sampling / own)
            scores = replace(trial_scores(sample), weights=estimate.weights)
            unsupported: Floats = np.zeros(len(names))
            doubts = judge_balance_test(balance_p_value(sample))
        elif options.method == "learned":
            learner = Learner.of(sample)
            scores = Scores.of(sample, np.exp(learner.class_logits(sample.arms)), options.estimand)
            unsupported, doubts = checks.judge_overlap(sample, names, scores, options)
            estimate, bias = learned_means(
                learner, sample, names, scores, portion(progress, 0.3, 1)
            )
        else:
            if options.randomized and options.method == "regression":
                scores = trial_scores(sample)
            else:
                scores = fit_scores(sample, options.estimand, portion(progress, 0, 0.7))
            unsupported, doubts = checks.judge_overlap(sample, names, scores, options)
            estimate = estimate_means(sample, names, scores, options.method, enlarge=is_full)
            doubts += [] if options.randomized else checks.judge_shape(sample, estimate.weights)

        by_row = estimate.means.clustered(sample_clusters(sample, scores.weights))
        hidden, reasons = small_arm_variances(sample, scores.weights, widen=is_full)
        identity = np.eye(len(hidden))
        means = by_row.condensed(names, identity).with_variance(hidden + bias**2 / 2)
        freedom = by_row.condensed(names[1:], identity[1:] - identity[0]).freedom
        contrasts = replace(means.against(names[0]), freedom=freedom)
        if not is_full:
            means, contrasts = (replace(one, freedom=by_row.freedom) for one in (means, contrasts))

        # A logistic model is no weighted mean of the outcomes, so the scores' weights stand for it.
        weights = scores.weights if sample.has_binary_outcome else estimate.weights
        arms = tuple(
            ArmRows(
                sample.plain_mean(arm),
                sample.count(arm),
                effective_size(weights * arm, sample),
                share,
            )
            for arm, share in zip(sample.arms, unsupported.tolist(), strict=True)
        )
        return Analysis(
            {"means": means, "contrasts": contrasts},
            Diagnostics(arms, checks.measure_balance(sample, weights)),
            (*doubts, *reasons),
        )

    def conclude(self, pooled: Analysis[Diagnostics], sample: ArmsSample) -> ArmsStudy:
        means, contrasts = pooled.estimates["means"], pooled.estimates["contrasts"]
        found, is_binary, level = pooled.diagnostics, sample.has_binary_outcome, self.options.level
        sizes = {
            name: arm.effective_rows for name, arm in zip(means.names, found.arms, strict=True)
        }
        return self.result(
            ArmsStudy,
            control=means.names[0],
            binary_outcome=is_binary,
            p_value=contrasts.joint_p_value,
            contrasts=_contrasts(contrasts, means if is_binary else None, level),
            means=_means(means, found.arms, level, is_risk=is_binary),
            balance=found.balance,
            warnings=tuple(checks.judge_weights(found.balance, sizes, self.options.method)),
        )


def _contrasts(contrasts: Estimates, risks: Estimates | None, level: float) -> tuple[Contrast, ...]:
    lows, highs = (one.tolist() for one in contrasts.band(level))
    adjusted = np.minimum(contrasts.adjusted_p_values, 1).tolist()
    reach = [detectable_from_interval(*band, level) for band in zip(lows, highs, strict=True)]
    alone = zip(*map(astuple, Effect.each(contrasts, level)), strict=True)
    rows = list(map(Contrast, *alone, contrasts.names, lows, highs, adjusted, reach))
    if risks is None or risks.values.min() < 1e-9:
        return tuple(rows)
    logs = risks.log().against(risks.names[0])
    ratios = np.exp(np.minimum([logs.values, *logs.interval(level)], 100)).T.tolist()
    return tuple(
        replace(row, risk_ratio=ratio, ratio_low=low, ratio_high=high)
        for row, (ratio, low, high) in zip(rows, ratios, strict=True)
    )


def _means(
    means: Estimates, arms: tuple[ArmRows, ...], level: float, *, is_risk: bool
) -> tuple[ArmMean, ...]:
    raw = np.array([means.values, *means.interval(level)])
    values, lows, highs = (np.clip(raw, 0, 1) if is_risk else raw).tolist()
    columns = means.names, values, means.std_errors.tolist(), lows, highs
    return tuple(ArmMean(*row, **vars(arm)) for *row, arm in zip(*columns, arms, strict=True))
