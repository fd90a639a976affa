"""One estimator on one sample: trim, score, judge overlap, estimate."""

from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import DEFAULT_LEVEL, Ints
from causecast_models.effects.binary.estimands import POPULATIONS, target_weights
from causecast_models.effects.binary.estimators import ESTIMATORS
from causecast_models.effects.binary.estimators.contract import BinaryEstimate, Problem
from causecast_models.effects.binary.options import MATCHING_DEFAULTS, StudyOptions
from causecast_models.effects.binary.overlap import judge_overlap
from causecast_models.effects.binary.propensity import Propensity, fit_propensity
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.effects.inference import sample_clusters, small_arm_variances
from causecast_models.effects.sample import check_varies
from causecast_models.errors import Unanswerable, check_choice, invalid_option
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion
from causecast_models.stats.influence import Estimates, critical_value, p_value

WIDE_CRITICAL_VALUE = 3
"""A 95% interval is this many standard errors to each side at about 3 degrees of freedom."""


@dataclass(frozen=True)
class Analysis:
    sample: BinarySample
    """After trimming."""
    propensity: Propensity
    estimate: BinaryEstimate
    means: Estimates
    """The estimate's, clustered if the sample is."""
    difference: Estimates
    """Treated less control, with the variance that the options ask for."""
    added_variance: float
    """For rare events and heavy tails. It is taken as known, so its quantile is the normal's."""
    level: float
    unsupported_share: float
    unmatched_rows: int
    notes: tuple[Note, ...]

    @property
    def effect(self) -> float:
        return float(self.difference.values[0])

    @property
    def std_error(self) -> float:
        return float(np.sqrt(self.difference.std_errors[0] ** 2 + self.added_variance))

    @property
    def p_value(self) -> float:
        return p_value(self.effect / (self.std_error + 1e-150), self.difference.freedoms[0])

    @property
    def half_width(self) -> float:
        added = critical_value(self.level) * np.sqrt(self.added_variance)
        return float(np.hypot(self.difference.margins(self.level)[0], added))


def check_method(options: StudyOptions) -> None:
    check_choice("method", options.method, ESTIMATORS)
    estimator, context = ESTIMATORS[options.method], f"with method '{options.method}' "
    check_choice("estimand", options.estimand, estimator.estimands, context)
    check_choice("variance", options.variance, estimator.variances, context)
    if options.method == "matching":
        if options.weights:
            raise invalid_option(
                "weights", "have no valid variance with matching; use method 'aipw'"
            )
        return
    for name, default in MATCHING_DEFAULTS.items():
        if getattr(options, name) != default:
            raise invalid_option(name, "applies only to method 'matching'")


def analyse(sample: BinarySample, options: StudyOptions, progress: Progress) -> Analysis:
    check_method(options)
    if options.outcome:
        check_varies(sample.outcome, options.outcome)
    estimand, notes = options.estimand, []
    logistic = fit_propensity(sample, portion(progress, 0, 0.3))
    if options.trim:
        kept = np.flatnonzero(np.abs(logistic.scores - 0.5) <= 0.5 - options.trim)
        if trimmed := len(sample.rows) - len(kept):
            notes.append(_narrowed(f"{trimmed:,} rows were trimmed", estimand))
            sample = _trim(sample, kept)
            logistic = fit_propensity(sample, portion(progress, 0.3, 0.4))

    target = target_weights(sample, logistic.scores, estimand)
    # A caliper or exact matching gives up the rows without a match, so only the rest are judged.
    may_drop_rows = bool(options.caliper or options.exact)
    overlap = None if may_drop_rows else judge_overlap(sample, logistic, target, estimand)
    problem = Problem(sample, logistic, target, options, portion(progress, 0.4, 1))
    estimate = ESTIMATORS[options.method].run(problem)
    matched = estimate.matching.target if estimate.matching else target
    propensity = estimate.propensity or logistic
    if overlap is None or estimate.propensity:
        overlap = judge_overlap(sample, propensity, matched, estimand)
    if unmatched := round(target.sum() - matched.sum()):
        found = f"{unmatched:,} of {target.sum():,.0f} {POPULATIONS[estimand]} found no match"
        notes.append(_narrowed(found, estimand))

    means = estimate.means.clustered(sample_clusters(sample, estimate.weights))
    difference = means.against("control")
    if estimate.std_error is not None:
        difference = replace(difference, influence=np.array([[estimate.std_error]]))
    if critical_value(0.95, difference.freedoms[0]) > WIDE_CRITICAL_VALUE:
        message = "A few clusters hold most of the weight, so the interval is very wide."
        notes.append(Note("UNEVEN_CLUSTERS", message))
    added, reasons = (
        small_arm_variances(sample, estimate.weights, widen=options.variance == "full")
        if options.outcome
        else (np.zeros(2), [])
    )
    return Analysis(
        sample=sample,
        propensity=propensity,
        estimate=estimate,
        means=means,
        difference=difference,
        added_variance=float(added.sum()),
        level=DEFAULT_LEVEL,
        unsupported_share=overlap[0],
        unmatched_rows=unmatched,
        notes=(*overlap[1], *notes, *reasons),
    )


def _trim(sample: BinarySample, kept: Ints) -> BinarySample:
    try:
        return sample.take(kept)
    except Unanswerable as error:
        raise Unanswerable(
            "NO_OVERLAP", f"Trimming leaves too little. {error}", field="trim"
        ) from None


def _narrowed(what: str, estimand: str) -> Note:
    message = (
        f"{what}, so the estimate is for the rest, and is no longer the {estimand.upper()} of all."
    )
    return Note("ESTIMAND_CHANGED", message)
