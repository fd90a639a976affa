"""Whether the two arms hold comparable rows at all."""

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.estimands import POPULATIONS
from causecast_models.effects.binary.propensity import Propensity
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.errors import Unanswerable, listing
from causecast_models.notes import Note
from causecast_models.stats.clusters import design_effect

# These are judgements, not tuned.
WARN_SHARE = 0.05
REFUSE_SHARE = 0.25
MAX_GAP = 0.5
"""In logits: a row this far from the other arm has no match, even inside that arm's range."""
MIN_EXPECTED = 12
"""A search can find a region that a rare arm misses by luck. With none of 12 expected rows in it,
the arm's chance there is under a quarter of its usual one (the rule of three)."""
SEPARATED_LOGIT = 12
"""A score within 6e-6 of 0 or 1 means that the covariates separate the arms."""
RANDOMISED_P_VALUE = 1e-4
"""Above this, the likelihood-ratio test cannot tell the arms from randomised ones."""


def judge_overlap(
    sample: BinarySample,
    propensity: Propensity,
    target: Floats,
    estimand: str,
    *,
    is_learned: bool = False,
) -> tuple[float, list[Note]]:
    """The share of the target with no comparable row in the other arm, or a refusal.

    A learned score fits its own rows closely, which pulls the arms' ranges apart. So it may reach
    `MAX_GAP` beyond the other arm's.
    """
    reach = MAX_GAP if is_learned else 1e-6
    unsupported = _without_match(propensity.logits, sample.treated, reach)
    share = float(target @ unsupported / target.sum()) if target.any() else 1.0
    if share <= WARN_SHARE:
        return share, []

    finding = f"{share:.0%} of the {POPULATIONS[estimand]} have no comparable row in the other arm"
    unmatched = unsupported & (target > 0)
    could_be_luck = is_learned and share < 1 and _expected_others(sample, unmatched) < MIN_EXPECTED
    if share <= REFUSE_SHARE or could_be_luck or _could_be_randomised(sample, propensity, target):
        return share, [Note("POOR_OVERLAP", f"{finding}; the estimate extrapolates to them.")]

    ways_out = [
        f"ask for estimand '{other}'"
        for other, arm in zip(("atc", "att"), sample.arms, strict=True)
        if other != estimand and unsupported[arm].mean() <= REFUSE_SHARE
    ]
    if unsupported.all():
        ways_out += ["leave out a covariate that is no confounder; otherwise no method can answer"]
    else:
        ways_out += ["use overlap weights (method 'ipw', estimand 'ato')"] * (estimand != "ato")
        ways_out.append("trim the rows that could have had only one treatment")
    raise Unanswerable(
        "NO_OVERLAP",
        f"No overlap for the {estimand.upper()}: {finding}. The arms differ most in "
        f"{listing(_most_different(sample))}. You can {', or '.join(ways_out)}.",
        field="covariates",
    )


def _expected_others(sample: BinarySample, rows: Bools) -> float:
    """How many of these rows the other arm would have, at its share of the whole table."""
    return float(np.abs(sample.treated[rows] - sample.treated.mean()).sum())


def _could_be_randomised(sample: BinarySample, propensity: Propensity, target: Floats) -> bool:
    """In a small or lopsided randomised sample, many rows lie outside the other arm's range."""
    from scipy.special import chdtrc

    is_separated = np.abs(propensity.logits) > SEPARATED_LOGIT
    if is_separated.all() or target @ is_separated > REFUSE_SHARE * target.sum():
        return False
    rank = sample.design.basis.shape[1] - 1
    statistic = max(propensity.likelihood_ratio, 0)
    if sample.clusters is not None:  # Rao and Scott's correction, by the treatment's design effect.
        statistic /= design_effect(sample.treated - sample.treated.mean(), sample.clusters)
    return bool(chdtrc(rank, statistic) >= RANDOMISED_P_VALUE)


def _without_match(logits: Floats, treated: Bools, reach: float) -> Bools:
    unsupported = np.zeros_like(treated)
    for arm in (treated, ~treated):
        others = np.sort(logits.compress(~arm))
        wide = np.flatnonzero(np.diff(others) > 2 * MAX_GAP)
        holes = np.c_[others[wide] + MAX_GAP, others[wide + 1] - MAX_GAP].ravel()
        # Between these edges, intervals with a match alternate with intervals without.
        edges = np.r_[others[0] - reach, holes, others[-1] + reach]
        # Nearly all rows lie in the middle interval, and need no search.
        middle = np.searchsorted(edges, others[len(others) // 2])
        low, high = edges[middle - 1 : middle + 1]
        rest = np.flatnonzero(arm & ((logits <= low) | (logits > high)))
        unsupported[rest] = np.searchsorted(edges, logits[rest]) % 2 == 0
    return unsupported


def _most_different(sample: BinarySample) -> list[str]:
    treated, design = sample.treated, sample.design
    gaps = np.abs(design.matrix[1:] @ (treated / treated.sum() - ~treated / (~treated).sum()))
    if gaps.max() < 0.5:
        squares = design.matrix[1:] ** 2
        gaps = np.maximum(gaps, np.abs(squares[:, treated].mean(1) - squares[:, ~treated].mean(1)))
    return [design.names[i] for i in np.argsort(-gaps)[:3] if gaps[i] >= 0.7 * gaps.max()]
