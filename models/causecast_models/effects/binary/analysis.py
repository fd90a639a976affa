"""One estimator on one sample: trim, score, judge overlap, estimate."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Z_95, Ints
from causecast_models.effects.binary.estimands import POPULATIONS, target_weights
from causecast_models.effects.binary.estimators import ESTIMATORS
from causecast_models.effects.binary.estimators.core import Estimate, Problem
from causecast_models.effects.binary.inference import (
    FEW_EVENTS,
    margin,
    rare_event_variance,
    unseen_tail_variance,
)
from causecast_models.effects.binary.options import MATCHING_DEFAULTS, StudyOptions
from causecast_models.effects.binary.overlap import judge_overlap
from causecast_models.effects.binary.propensity import Propensity, fit_propensity
from causecast_models.effects.binary.sample import Sample, check_varies
from causecast_models.errors import Unanswerable, check_choice, invalid_option
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion

UNSEEN = (
    (
        "FEW_EVENTS",
        rare_event_variance,
        f"In one arm the outcome differs from its usual value under {FEW_EVENTS} times",
    ),
    (
        "HEAVY_TAILS",
        unseen_tail_variance,
        "One arm has extreme outcomes that the other is too small to rule out",
    ),
)


@dataclass(frozen=True)
class Analysis:
    sample: Sample
    """After trimming."""
    propensity: Propensity
    estimate: Estimate
    effect: float
    std_error: float
    half_width: float
    unsupported_share: float
    unmatched_rows: int
    notes: tuple[Note, ...]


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


def analyse(sample: Sample, options: StudyOptions, progress: Progress) -> Analysis:
    check_method(options)
    if options.outcome:
        check_varies(sample.outcome, options.outcome)
    estimand, notes = options.estimand, []
    propensity = fit_propensity(sample, portion(progress, 0, 0.3))
    if options.trim:
        kept = np.flatnonzero(np.abs(propensity.scores - 0.5) <= 0.5 - options.trim)
        if trimmed := len(sample.rows) - len(kept):
            notes.append(_narrowed(f"{trimmed:,} rows were trimmed", estimand))
            sample = _trim(sample, kept)
            propensity = fit_propensity(sample, portion(progress, 0.3, 0.4))

    target = target_weights(sample, propensity.scores, estimand)
    # A caliper or exact matching gives up the rows without a match, so only the rest are judged.
    may_drop_rows = bool(options.caliper or options.exact)
    overlap = None if may_drop_rows else judge_overlap(sample, propensity, target, estimand)
    problem = Problem(sample, propensity, target, options, portion(progress, 0.4, 1))
    estimate = ESTIMATORS[options.method].run(problem)
    matched = estimate.matching.target if estimate.matching else target
    if overlap is None or estimate.propensity:
        propensity = estimate.propensity or propensity
        overlap = judge_overlap(sample, propensity, matched, estimand)
    if unmatched := round(target.sum() - matched.sum()):
        found = f"{unmatched:,} of {target.sum():,.0f} {POPULATIONS[estimand]} found no match"
        notes.append(_narrowed(found, estimand))

    std_error, half_width, doubts = _uncertainty(sample, estimate, options)
    return Analysis(
        sample=sample,
        propensity=propensity,
        estimate=estimate,
        effect=estimate.treated.value - estimate.control.value,
        std_error=std_error,
        half_width=half_width,
        unsupported_share=overlap[0],
        unmatched_rows=unmatched,
        notes=(*overlap[1], *notes, *doubts),
    )


def _uncertainty(
    sample: Sample, estimate: Estimate, options: StudyOptions
) -> tuple[float, float, list[Note]]:
    """The standard error, half the interval, and any reasons that they are as large as they are."""
    notes = []
    if estimate.std_error is None:
        influence = estimate.treated.influence - estimate.control.influence
        std_error, half_width = margin(sample, influence, estimate.weights)
    else:
        std_error, half_width = estimate.std_error, Z_95 * estimate.std_error
    if half_width > 3 * std_error:
        message = "A few clusters hold most of the weight, so the interval is very wide."
        notes.append(Note("UNEVEN_CLUSTERS", message))
    for reason, measure, finding in UNSEEN if options.outcome else ():
        if unseen := measure(sample, estimate.weights):
            if is_widened := options.variance == "full":
                std_error = float(np.sqrt(std_error**2 + unseen))
                half_width = float(np.sqrt(half_width**2 + Z_95**2 * unseen))
            notes.append(
                Note(reason, f"{finding}{'; the interval is widened for that' * is_widened}.")
            )
    return std_error, half_width, notes


def _trim(sample: Sample, kept: Ints) -> Sample:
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
