"""Whether the arms hold comparable rows, and how alike they are after adjustment."""

from collections.abc import Iterator

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.arms.options import ArmsOptions
from causecast_models.effects.arms.sample import ArmsSample
from causecast_models.effects.arms.scores import Scores
from causecast_models.effects.binary.balance import FEW_EFFECTIVE_ROWS, POOR_BALANCE
from causecast_models.effects.binary.overlap import MAX_GAP, REFUSE_SHARE, WARN_SHARE
from causecast_models.effects.outcome_models import additive_residuals
from causecast_models.effects.results import Imbalance
from causecast_models.effects.shape import shape_notes
from causecast_models.effects.trials.balance import balance_p_value, judge_balance_test
from causecast_models.errors import Unanswerable, listing, quote
from causecast_models.notes import Note

RARE_SCORE = 0.1
"""A row violates positivity if its chance of an arm is below this share of the average chance.
Other rows may lie outside the arm's range just because the arm is small. A judgement, not tuned."""


def judge_overlap(
    sample: ArmsSample, names: tuple[str, ...], scores: Scores, options: ArmsOptions
) -> tuple[Floats, list[Note]]:
    """[arm]: the share of the population that is less likely to be in the arm than any of its own
    rows are. It is refused if too many of those hardly ever get the arm."""
    chances, target = scores.chances, scores.target / scores.target.sum()
    least = np.min(chances, axis=1, where=sample.members, initial=1, keepdims=True)
    # A learned score fits its own rows closely, so it is given the same reach as a binary study's.
    unsupported = chances < least * np.exp(-1e-9 if scores.fit else -MAX_GAP)
    shares, notes = unsupported @ target, []
    if options.randomized and not (notes := judge_balance_test(balance_p_value(sample))):
        return shares, []
    ruled_out = (unsupported & (chances < RARE_SCORE * chances.mean(axis=1)[:, None])) @ target
    if not scores.fit:
        # A learner can find a region that a small arm misses by chance. With none of the arm among
        # m rows, their chance is known only to be below 3 / m (the rule of three).
        ruled_out *= RARE_SCORE * ruled_out * sample.members.sum(axis=1) > 3
    is_refused = ruled_out.max() > REFUSE_SHARE
    worst = int(np.argmax(ruled_out if is_refused else shares))
    finding = f"{shares[worst]:.0%} of the rows have no comparable row in arm {quote(names[worst])}"
    if not is_refused:
        warning = Note("POOR_OVERLAP", f"{finding}; its estimate extrapolates to them.")
        return shares, notes + [warning] * bool(shares[worst] > WARN_SHARE)
    gaps = np.abs(_means(sample, sample.sampling)[worst])
    different = [sample.design.names[i] for i in np.argsort(-gaps)[:3] if gaps[i] > gaps.max() / 2]
    overlap = " ask for estimand 'ato' (overlap weights), or" * (options.estimand != "ato")
    raise Unanswerable(
        "NO_OVERLAP",
        f"No overlap: {finding}, which differs most in {listing(different)}. You can{overlap} "
        "leave out that arm or the rows that could not have been in it.",
        field="covariates",
    )


def judge_shape(sample: ArmsSample, weights: Floats) -> list[Note]:
    """For a named method, which puts these weights on the rows' outcomes."""
    shares = sample.members * weights / (sample.members @ weights)[:, None]
    residuals = additive_residuals(sample, sample.members[1:] * 1.0, sample.sampling)
    return shape_notes(sample, shares[1:] - shares[0], residuals)


def measure_balance(sample: ArmsSample, weights: Floats) -> tuple[Imbalance, ...]:
    """The largest difference between two arms' means, in standard deviations of all rows."""
    before, after = (np.ptp(_means(sample, one), axis=0) for one in (sample.sampling, weights))
    return tuple(map(Imbalance, sample.design.names, before.tolist(), after.tolist()))


def _means(sample: ArmsSample, weights: Floats) -> Floats:
    """[arm, column], standardised."""
    totals = (sample.members * weights) @ sample.design.matrix.T
    return np.asarray(totals[:, 1:] / totals[:, :1])


def judge_weights(
    balance: tuple[Imbalance, ...], effective_rows: dict[str, float], method: str
) -> Iterator[Note]:
    """The other methods' outcome models allow for what imbalance is left."""
    if method == "ipw" and (poor := [row for row in balance if row.after > POOR_BALANCE]):
        worst = max(poor, key=lambda row: row.after)
        yield Note(
            "POOR_BALANCE",
            f"After weighting, the arms still differ in {len(poor)} of {len(balance)} covariates, "
            f"most in {quote(worst.covariate)} ({worst.after:.2f} standard deviations). Leave out "
            "method: the default allows for that.",
        )
    if (rows := min(effective_rows.values())) < FEW_EFFECTIVE_ROWS:
        name = min(effective_rows, key=effective_rows.__getitem__)
        message = f"Arm {quote(name)} is worth only {rows:.0f} rows, so its interval is unsure."
        yield Note("FEW_EFFECTIVE_ROWS", message)
