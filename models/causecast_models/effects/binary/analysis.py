"""One estimator on one sample: trim, score, judge overlap, estimate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from causecast_models.arrays import Ints
from causecast_models.effects.binary.effect import Effect
from causecast_models.effects.binary.estimands import POPULATIONS, target_weights
from causecast_models.effects.binary.estimators import ESTIMATORS
from causecast_models.effects.binary.estimators.contract import BinaryEstimate, Problem
from causecast_models.effects.binary.estimators.parametric import stratify
from causecast_models.effects.binary.options import MATCHING_DEFAULTS, StudyOptions
from causecast_models.effects.binary.overlap import judge_overlap
from causecast_models.effects.binary.propensity import (
    Propensity,
    fit_propensity,
    known_propensity,
    learn_propensity,
)
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.effects.inference import sample_clusters, small_arm_variances
from causecast_models.effects.sample import check_varies
from causecast_models.effects.trials.reading import comparable_rows
from causecast_models.errors import Unanswerable, check_choice, invalid_option
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion
from causecast_models.stats.influence import Estimates, critical_value

WIDE_CRITICAL_VALUE = 3
"""A 95% interval is this many standard errors to each side at about 3 degrees of freedom."""


@dataclass(frozen=True)
class BinaryAnalysis:
    sample: BinarySample
    """After trimming."""
    propensity: Propensity
    estimate: BinaryEstimate
    effect: Effect
    unsupported_share: float
    unmatched_rows: int
    notes: tuple[Note, ...]
    is_pooled: bool
    """Whether the sample is one of several imputations."""
    influences: tuple[Estimates, Estimates] | None
    """What `EffectPool` then needs of matching."""


def check_method(options: StudyOptions) -> None:
    check_choice("method", options.method, ESTIMATORS)
    estimator, context = ESTIMATORS[options.method], f"with method '{options.method}' "
    check_choice("estimand", options.estimand, estimator.estimands, context)
    check_choice("variance", options.variance, estimator.variances, context)
    if options.method == "matching" and options.weights:
        raise invalid_option(
            "weights", "have no valid variance with method 'matching'; leave method out"
        )
    if options.method in ("learned", "matching"):
        return
    for name, default in MATCHING_DEFAULTS.items():
        if getattr(options, name) != default:
            raise invalid_option(name, "applies only to the default method and to 'matching'")


def analyse(
    sample: BinarySample, options: StudyOptions, progress: Progress, *, is_pooled: bool = False
) -> BinaryAnalysis:
    check_method(options)
    if sample.clusters is not None and options.variance != "full":
        complaint = "must be 'full' where rows repeat, as here, unless you say independent=True"
        raise invalid_option("variance", complaint)
    if options.outcome:
        check_varies(sample.outcome, options.outcome)
    if sample.trial and (options.trim or not options.has_trial_method):
        raise invalid_option("method", "must be the default, with no trim, for this trial's design")
    estimand, whole, unmatched = options.estimand, sample, 0
    sample, notes = comparable_rows(sample)
    fit_score: Callable[[BinarySample, Progress], Propensity] = fit_propensity
    if sample.trial or options.is_learned:
        fit_score = known_propensity if sample.trial else learn_propensity
    score = fit_score(sample, portion(progress, 0, 0.3))
    if options.trim:
        kept = np.flatnonzero(np.abs(score.scores - 0.5) <= 0.5 - options.trim)
        if trimmed := len(sample.rows) - len(kept):
            notes.append(_narrowed(f"{trimmed:,} rows were trimmed", estimand))
            sample = _trim(sample, kept)
            score = fit_score(sample, portion(progress, 0.3, 0.4))

    target = target_weights(sample, score.scores, estimand)
    # A caliper or exact matching gives up the rows without a match, so only the rest are judged.
    may_drop_rows = bool(options.caliper or options.calipers or options.exact)
    judge = partial(judge_overlap, estimand=estimand, is_learned=options.is_learned)
    overlap = None if may_drop_rows else (0.0, []) if sample.trial else judge(sample, score, target)
    problem = Problem(sample, score, target, options, portion(progress, 0.4, 1))
    estimate = stratify(problem) if sample.trial else ESTIMATORS[options.method].run(problem)
    matched = estimate.matching.target if estimate.matching else target
    propensity = estimate.propensity or score
    if overlap is None or estimate.propensity:
        overlap = judge(sample, propensity, matched)
    if may_drop_rows or not options.replace:
        wanted, found_rows = (float(np.sum(one / sample.sampling)) for one in (target, matched))
        unmatched = round(wanted - found_rows)
    if unmatched:
        found = f"{unmatched:,} of {wanted:,.0f} {POPULATIONS[estimand]} found no match"
        notes.append(_narrowed(found, estimand))

    clusters = sample_clusters(sample, estimate.weights)
    means, influences = estimate.means.clustered(clusters), None
    if is_pooled and options.method == "matching" and options.variance == "full":
        smooth = ESTIMATORS["ipw"].run(problem).means.clustered(clusters)
        units = sample.rows if clusters is None else np.arange(means.influence.shape[1])
        size = int((whole.rows if whole.clusters is None else whole.clusters).max()) + 1
        influences = _spread_out(means, units, size), _spread_out(smooth, units, size)
    if estimate.bias:
        means = means.with_variance(estimate.bias**2 / 2)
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
    return BinaryAnalysis(
        sample=sample,
        propensity=propensity,
        estimate=estimate,
        effect=Effect(means, difference, float(added.sum()), options.level),
        unsupported_share=overlap[0],
        unmatched_rows=unmatched,
        # By chance, some of a trial's rows lie beyond the other arm's scores.
        notes=(*overlap[1] * (not options.randomized), *notes, *reasons),
        is_pooled=is_pooled,
        influences=influences,
    )


def _spread_out(means: Estimates, units: Ints, size: int) -> Estimates:
    """With a place for every unit, since each imputation may trim others."""
    influence = np.zeros((len(means.names), size))
    influence[:, units] = means.influence
    return replace(means, influence=influence)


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
