"""How much hidden bias a test on matched pairs withstands."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr
from scipy.stats import rankdata

from causecast_models.arrays import Floats
from causecast_models.effects.binary.analysis import BinaryAnalysis
from causecast_models.effects.binary.matching.matcher import match
from causecast_models.effects.binary.options import MATCHING_DEFAULTS, StudyOptions
from causecast_models.effects.binary.results import Rosenbaum, RosenbaumBound
from causecast_models.errors import invalid_option
from causecast_models.progress import Progress

GAMMAS = (1, 1.1, 1.25, 1.5, 2, 3, 5)


def rosenbaum(analysis: BinaryAnalysis, options: StudyOptions, progress: Progress) -> Rosenbaum:
    """Bounds on Wilcoxon's signed-rank test (Rosenbaum 2002), which needs pairs with no row in
    common. A study that has none gets its own: 1:1 on the logit, in a caliper of 0.2."""
    sample, matching = analysis.sample, analysis.estimate.matching
    if options.weights or sample.clusters is not None:
        raise invalid_option("checks", "cannot include 'rosenbaum' with weights or clusters")
    if matching is None or options.replace or (options.k or 1) > 1:
        paired = replace(options, **MATCHING_DEFAULTS)
        paired = replace(paired, replace=False, distance="logit", caliper=0.2, estimand="att")
        matching = match(sample, analysis.propensity, paired, progress)
    pairs = matching.pairs()
    assert pairs is not None
    signs = 2 * sample.treated[pairs.rows] - 1
    gaps = (sample.outcome[pairs.rows] - sample.outcome[pairs.matches]) * signs
    return rosenbaum_bounds(gaps if analysis.effect.value > 0 else -gaps)


def rosenbaum_bounds(gaps: Floats) -> Rosenbaum:
    """One-sided, against gaps that tend to be positive."""
    scale = np.abs(gaps).max() or 1
    informative = gaps[gaps != 0]
    ranks = rankdata(np.abs(informative / scale).round(12))

    def p_value(gamma: float) -> float:
        chance = gamma / (1 + gamma)
        spread = np.sqrt(chance * (1 - chance) * (ranks @ ranks))
        shortfall = chance * ranks.sum() - ranks[informative > 0].sum()
        return float(ndtr(shortfall / spread)) if spread else 1

    critical = 1.0
    if p_value(1) < 0.05:
        critical = float(brentq(lambda gamma: p_value(gamma) - 0.05, 1, 1e12))
    return Rosenbaum(len(gaps), critical, tuple(RosenbaumBound(g, p_value(g)) for g in GAMMAS))
