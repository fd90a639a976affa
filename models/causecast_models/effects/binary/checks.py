"""Further analyses that a study runs on request."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr
from scipy.stats import rankdata

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.binary.analysis import Analysis, analyse
from causecast_models.effects.binary.balance import judge_balance, measure_balance
from causecast_models.effects.binary.estimators import ESTIMATORS
from causecast_models.effects.binary.matching.matcher import match
from causecast_models.effects.binary.options import MATCHING_DEFAULTS, StudyOptions
from causecast_models.effects.binary.results import Rosenbaum, RosenbaumBound, SideEstimate
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.effects.inference import effective_size
from causecast_models.effects.ordering import shuffled_order
from causecast_models.errors import InvalidInput, Unanswerable, invalid_option
from causecast_models.progress import Progress, portion
from causecast_models.tables import Labels

GAMMAS = (1, 1.1, 1.25, 1.5, 2, 3, 5)
MOST_SUBGROUPS = 50


def rosenbaum(analysis: Analysis, options: StudyOptions, progress: Progress) -> Rosenbaum:
    """Bounds on Wilcoxon's signed-rank test (Rosenbaum 2002), which needs pairs with no row in
    common. A study that has none gets its own: 1:1 on the logit, in a caliper of 0.2."""
    sample, matching = analysis.sample, analysis.estimate.matching
    if options.weights or options.cluster:
        raise invalid_option("checks", "cannot include 'rosenbaum' with weights or clusters")
    if matching is None or options.replace or options.k > 1:
        paired = replace(options, **MATCHING_DEFAULTS)
        paired = replace(paired, replace=False, distance="logit", caliper=0.2, estimand="att")
        matching = match(sample, analysis.propensity, paired, progress)
    pairs = matching.pairs()
    assert pairs is not None
    gaps = (sample.outcome[pairs.rows] - sample.outcome[pairs.matches]) * (
        2 * sample.treated[pairs.rows] - 1
    )
    return rosenbaum_bounds(gaps if analysis.effect > 0 else -gaps)


def rosenbaum_bounds(gaps: Floats) -> Rosenbaum:
    """One-sided, against gaps that tend to be positive."""
    scale = np.abs(gaps).max() or 1
    informative = gaps[gaps != 0]
    ranks = rankdata(np.abs(informative / scale).round(12))

    def p_value(gamma: float) -> float:
        chance = gamma / (1 + gamma)
        spread = np.sqrt(chance * (1 - chance) * (ranks @ ranks))
        return (
            float(ndtr((chance * ranks.sum() - ranks[informative > 0].sum()) / spread))
            if spread
            else 1
        )

    critical = 1.0
    if p_value(1) < 0.05:
        critical = float(brentq(lambda gamma: p_value(gamma) - 0.05, 1, 1e12))
    return Rosenbaum(len(gaps), critical, tuple(RosenbaumBound(g, p_value(g)) for g in GAMMAS))


def placebo(analysis: Analysis, options: StudyOptions, progress: Progress) -> SideEstimate:
    """A made-up treatment among the controls, given with the real one's propensity.

    It is confounded as the real one is and has no effect, so the method should find none.
    """
    order = shuffled_order(analysis.sample, analysis.propensity.logits)
    controls = order[~analysis.sample.treated[order]]
    fake = np.zeros_like(analysis.sample.treated)
    draws = np.random.default_rng(1).random(len(controls))
    fake[controls] = draws < analysis.propensity.scores[controls]
    return _attempt("placebo", analysis.sample, controls, options, progress, fake)[0]


def methods(
    sample: BinarySample, options: StudyOptions, progress: Progress
) -> tuple[SideEstimate, ...]:
    """Every method with its own defaults, on the same rows and for the same estimand."""
    found = []
    for index, name in enumerate(ESTIMATORS):
        plain = replace(options, **MATCHING_DEFAULTS, method=name, variance="full")
        share = portion(progress, index / len(ESTIMATORS), (index + 1) / len(ESTIMATORS))
        found.append(
            _attempt(name, replace(sample, strata=0 * sample.strata), None, plain, share)[0]
        )
    return tuple(found)


def subgroups(
    sample: BinarySample, groups: Labels, options: StudyOptions, progress: Progress
) -> tuple[tuple[SideEstimate, ...], float | None]:
    """A whole study within each group, and the p-value of Welch's test that their effects are
    equal. Clusters may span groups, so with them there is no test."""
    if len(groups.names) > MOST_SUBGROUPS:
        raise invalid_option(
            "by", f"has {len(groups.names):,} levels; the limit is {MOST_SUBGROUPS}"
        )
    found, known = [], []
    for code, name in enumerate(groups.names):
        share = portion(progress, code / len(groups.names), (code + 1) / len(groups.names))
        one, effective_rows = _attempt(
            name, sample, np.flatnonzero(groups.codes == code), options, share
        )
        found.append(one)
        if one.std_error:
            known.append((one.estimate, one.std_error, max(effective_rows, 2)))
    if len(known) < 2 or options.cluster:
        return tuple(found), None
    from statsmodels.stats.oneway import anova_generic

    effects, errors, sizes = np.array(known).T
    test = anova_generic(effects, sizes * errors**2, sizes, use_var="unequal")
    return tuple(found), float(test.pvalue)


def _attempt(
    label: str,
    sample: BinarySample,
    rows: Ints | None,
    options: StudyOptions,
    progress: Progress,
    treated: Bools | None = None,
) -> tuple[SideEstimate, float]:
    """With the smaller arm's effective rows. A refusal is part of the answer, and fails nothing."""
    count = len(sample.rows if rows is None else rows)
    try:
        sample = sample if treated is None else replace(sample, treatment=treated)
        analysis = analyse(sample if rows is None else sample.take(rows), options, progress)
    except (InvalidInput, Unanswerable) as refusal:
        return SideEstimate(label, count, note=str(refusal)), 0
    effect, half = analysis.effect, analysis.half_width
    balance = measure_balance(analysis.sample, analysis.estimate.weights, options.estimand)
    effective_rows = min(
        effective_size(analysis.estimate.weights * arm) for arm in analysis.sample.arms
    )
    notes = *judge_balance(balance, effective_rows), *analysis.notes
    return SideEstimate(
        label,
        count,
        effect,
        analysis.std_error,
        effect - half,
        effect + half,
        max(abs(row.smd_after) for row in balance),
        " ".join(note.reason for note in notes),
    ), effective_rows
