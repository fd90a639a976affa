"""Whether the two arms hold comparable rows at all."""

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.estimands import POPULATIONS
from causecast_models.effects.binary.propensity import Propensity
from causecast_models.effects.binary.sample import Sample
from causecast_models.errors import Unanswerable, listing
from causecast_models.notes import Note

WARN_SHARE = 0.05
REFUSE_SHARE = 0.25
WIDEST_GAP = 0.5
"""In logits: a row this far from the other arm has no match, even inside that arm's range."""
SEPARATED = 12
CHANCE = 1e-4


def judge_overlap(
    sample: Sample, propensity: Propensity, target: Floats, estimand: str
) -> tuple[float, list[Note]]:
    """The share of the target with no comparable row in the other arm, or a refusal."""
    alone = _without_match(propensity.logits, sample.treated)
    share = float(target @ alone / target.sum()) if target.any() else 1.0
    if share <= WARN_SHARE:
        return share, []

    finding = f"{share:.0%} of the {POPULATIONS[estimand]} have no comparable row in the other arm"
    if share <= REFUSE_SHARE or _could_be_luck(sample, propensity, target):
        return share, [Note("POOR_OVERLAP", f"{finding}; the estimate extrapolates to them.")]

    ways_out = [
        f"ask for estimand '{other}'"
        for other, arm in zip(("atc", "att"), sample.arms, strict=True)
        if other != estimand and alone[arm].mean() <= REFUSE_SHARE
    ]
    if alone.all():
        ways_out.append(
            "leave out a covariate that is no confounder; otherwise no method can answer"
        )
    else:
        ways_out += ["use overlap weights (method 'ipw', estimand 'ato')"] * (estimand != "ato")
        ways_out.append("trim the rows that could have had only one treatment")
    raise Unanswerable(
        "NO_OVERLAP",
        f"No overlap for the {estimand.upper()}: {finding}. The arms differ most in "
        f"{listing(_most_different(sample))}. You can {', or '.join(ways_out)}.",
        field="covariates",
    )


def _could_be_luck(sample: Sample, propensity: Propensity, target: Floats) -> bool:
    """In a small or lopsided randomised sample, many rows lie outside the other arm's range."""
    from scipy.special import chdtrc

    is_separated = np.abs(propensity.logits) > SEPARATED
    if is_separated.all() or target @ is_separated > REFUSE_SHARE * target.sum():
        return False
    rank = sample.design.basis.shape[1] - 1
    return bool(chdtrc(rank, max(propensity.likelihood_ratio, 0)) >= CHANCE)


def _without_match(logits: Floats, treated: Bools) -> Bools:
    alone = np.zeros_like(treated)
    for arm in (treated, ~treated):
        others = np.sort(logits.compress(~arm))
        wide = np.flatnonzero(np.diff(others) > 2 * WIDEST_GAP)
        holes = np.c_[others[wide] + WIDEST_GAP, others[wide + 1] - WIDEST_GAP].ravel()
        # Between these edges, stretches with a match and stretches without take turns.
        edges = np.r_[others[0] - 1e-6, holes, others[-1] + 1e-6]
        # Nearly all rows lie in the middle stretch, and need no search.
        middle = np.searchsorted(edges, others[len(others) // 2])
        low, high = edges[middle - 1 : middle + 1]
        rest = np.flatnonzero(arm & ((logits <= low) | (logits > high)))
        alone[rest] = np.searchsorted(edges, logits[rest]) % 2 == 0
    return alone


def _most_different(sample: Sample) -> list[str]:
    treated, design = sample.treated, sample.design
    gaps = np.abs(design.matrix[1:] @ (treated / treated.sum() - ~treated / (~treated).sum()))
    if gaps.max() < 0.5:
        squares = design.matrix[1:] ** 2
        gaps = np.maximum(gaps, np.abs(squares[:, treated].mean(1) - squares[:, ~treated].mean(1)))
    return [design.names[i] for i in np.argsort(-gaps)[:3] if gaps[i] >= 0.7 * gaps.max()]
