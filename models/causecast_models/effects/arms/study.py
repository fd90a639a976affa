"""A study of several arms, from the table to the contrasts and the evidence for trusting them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from causecast_models.effects.arms.checks import judge_overlap, judge_weights, measure_balance
from causecast_models.effects.arms.estimators import estimate_means
from causecast_models.effects.arms.options import ArmsOptions
from causecast_models.effects.arms.results import ArmMean, ArmsStudy, Contrast
from causecast_models.effects.arms.sample import ArmsSample, read_arms
from causecast_models.effects.arms.scores import Scores, fit_scores
from causecast_models.effects.designs import Imbalance, figures
from causecast_models.effects.inference import effective_size, sample_clusters, small_arm_variances
from causecast_models.effects.products import (
    additive_residuals,
    confounding_products,
    missing_terms_note,
    product_names,
    with_products,
)
from causecast_models.effects.sample import Selection, select_rows
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion, silent
from causecast_models.stats.influence import Estimates
from causecast_models.tables import Table
from causecast_models.tables.labels import Labels


@dataclass(frozen=True)
class Analysis:
    """Of one completed table."""

    means: Estimates
    contrasts: Estimates
    is_binary: bool
    arms: list[dict[str, Any]]
    """The fields of `ArmMean` that describe an arm's rows."""
    balance: tuple[Imbalance, ...]
    added_terms: tuple[str, ...]
    notes: tuple[Note, ...]


def estimate_arms(table: Table, options: ArmsOptions, progress: Progress = silent) -> ArmsStudy:
    progress("Reading the table", 0)
    roles = {"treatment": options.treatment, "outcome": options.outcome}
    selection = select_rows(table, options, roles, {"weights": (options.weights,)})
    arms = read_arms(selection.table, options.treatment, options.control)
    analyses = [_analyse(one, arms, options, progress) for one in selection.imputations()]
    first, level = analyses[0], options.level
    means = Estimates.pool([one.means for one in analyses])
    contrasts = Estimates.pool([one.contrasts for one in analyses])
    return ArmsStudy(
        treatment=options.treatment,
        outcome=options.outcome,
        event_level=options.event_level,
        control=arms.names[0],
        method=options.estimator,
        estimand=options.estimand,
        randomized=options.randomized,
        binary_outcome=first.is_binary,
        level=level,
        p_value=contrasts.joint_p_value,
        contrasts=_contrasts(contrasts, means if first.is_binary else None, level),
        means=_means(means, first, level),
        balance=first.balance,
        added_terms=first.added_terms,
        dropped_rows=len(table) - len(selection.rows),
        warnings=first.notes,
    )


def _analyse(
    selection: Selection, arms: Labels, options: ArmsOptions, progress: Progress
) -> Analysis:
    reading = selection.read(
        ArmsSample, outcome=options.outcome, weights=options.weights, treatment=arms.codes
    )
    sample, scores, added, notes = _fit_scores(reading.sample, options, portion(progress, 0.1, 0.7))
    unsupported, doubts = judge_overlap(sample, arms.names, scores, options)
    progress("Estimating each arm's mean", 0.7)
    is_full = options.variance == "full"
    estimate = estimate_means(sample, arms.names, scores, options.estimator, enlarge=is_full)

    by_row = estimate.means.clustered(sample_clusters(sample, scores.weights))
    hidden, reasons = small_arm_variances(sample, scores.weights, widen=is_full)
    identity = np.eye(len(hidden))
    differences = identity[1:] - identity[0]
    means = by_row.condensed(arms.names, identity).with_variance(hidden)
    freedom = by_row.condensed(arms.names[1:], differences).freedom
    contrasts = replace(means.against(arms.names[0]), freedom=freedom)
    if not is_full:
        means, contrasts = (replace(one, freedom=by_row.freedom) for one in (means, contrasts))

    # A logistic model is no weighted mean of the outcomes, so the scores' weights stand for it.
    weights = scores.weights if sample.has_binary_outcome else estimate.weights
    balance = measure_balance(sample, weights)
    sizes = [effective_size(weights * arm) for arm in sample.arms]
    doubts += judge_weights(balance, dict(zip(arms.names, sizes, strict=True)), options.estimator)
    described = [
        {
            "naive": float(np.average(sample.outcome, weights=sample.sampling * arm)),
            "rows": int(arm.sum()),
            "effective_rows": size,
            "unsupported_share": share,
        }
        for arm, size, share in zip(sample.arms, sizes, unsupported.tolist(), strict=True)
    ]
    warnings = (*doubts, *notes, *reasons, *reading.notes)
    is_binary = sample.has_binary_outcome
    return Analysis(means, contrasts, is_binary, described, balance, added, warnings)


def _fit_scores(
    sample: ArmsSample, options: ArmsOptions, progress: Progress
) -> tuple[ArmsSample, Scores, tuple[str, ...], list[Note]]:
    """The default method adds the squares and products that confound. A named one keeps to the
    terms that it was given, and warns of those."""
    scores = fit_scores(sample, options.estimand, progress)
    if options.randomized:
        return sample, scores, (), []
    of_outcome = additive_residuals(sample, sample.members[1:].astype(float), sample.sampling)
    pairs = confounding_products(sample.design, scores.residuals, of_outcome)
    names = product_names(sample.design, pairs)
    if not pairs or options.method != "auto":
        return sample, scores, (), missing_terms_note(names)
    sample = replace(sample, design=with_products(sample.design, pairs))
    return sample, fit_scores(sample, options.estimand, progress), names, []


def _contrasts(contrasts: Estimates, risks: Estimates | None, level: float) -> tuple[Contrast, ...]:
    together = (one.tolist() for one in (*contrasts.band(level), contrasts.adjusted_p_values))
    rows = [
        Contrast(name, **own, band_low=low, band_high=high, adjusted_p_value=min(adjusted, 1))
        for name, own, low, high, adjusted in zip(
            contrasts.names, figures(contrasts, level), *together, strict=True
        )
    ]
    if risks is None or risks.values.min() < 1e-9:
        return tuple(rows)
    logs = risks.log().against(risks.names[0])
    ratios = np.exp(np.minimum([logs.values, *logs.interval(level)], 100)).T.tolist()
    return tuple(
        replace(row, risk_ratio=ratio, ratio_low=low, ratio_high=high)
        for row, (ratio, low, high) in zip(rows, ratios, strict=True)
    )


def _means(means: Estimates, first: Analysis, level: float) -> tuple[ArmMean, ...]:
    raw = np.array([means.values, *means.interval(level)])
    values, lows, highs = (np.clip(raw, 0, 1) if first.is_binary else raw).tolist()
    columns = means.names, values, means.std_errors.tolist(), lows, highs
    return tuple(ArmMean(*row, **arm) for *row, arm in zip(*columns, first.arms, strict=True))
