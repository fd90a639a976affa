"""How alike the arms are, before and after adjustment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.effects.inference import effective_size
from causecast_models.errors import quote
from causecast_models.notes import Note
from causecast_models.stats.influence import critical_value

POOR_BALANCE = 0.1
"""The customary limit on a standardised mean difference (Austin 2009)."""
FALSE_ALARMS = 0.01
"""The share of sound studies that a test of balance may warn of. A judgement."""
FEW_EFFECTIVE_ROWS = 20
"""A judgement, not tuned."""


@dataclass(frozen=True)
class Balance:
    covariate: str
    treated_before: float
    control_before: float
    smd_before: float
    treated_after: float
    control_after: float
    smd_after: float
    variance_ratio: float | None
    """Treated over control, after adjustment. None for a binary column, whose mean fixes it."""
    ks_after: float | None = None
    """The largest gap between the arms' distribution functions. None for a binary column."""


def measure_balance(sample: BinarySample, weights: Floats, estimand: str) -> tuple[Balance, ...]:
    """Means, and their difference over the unadjusted spread: the target arm's for the ATT and
    the ATC, or else both arms' pooled. As in MatchIt, a binary column's is sqrt(p (1 - p))."""
    design = sample.design
    # [control before, treated before, control after, treated after] by column, in one pass.
    means, squares = np.zeros((2, 4, len(design.names)))
    totals = np.zeros((4, 1))
    for rows in design.blocks():
        treated, block = sample.treated[rows], design.matrix[1:, rows].T
        weightings = sample.sampling[rows], weights[rows]
        shares = np.array([one * arm for one in weightings for arm in (~treated, treated)])
        means += shares @ block
        squares += shares @ (block * block)
        totals += shares.sum(axis=1, keepdims=True)
    means /= totals
    variances = squares / totals - means**2

    sizes = np.array([[effective_size(sample.sampling * arm)] for arm in sample.arms])
    unbiased = variances[:2] * np.where(design.is_binary, 1, sizes / np.maximum(sizes - 1, 1))
    pooled = unbiased.mean(axis=0)
    own = {"atc": unbiased[0], "att": unbiased[1]}.get(estimand, pooled)
    spread = np.sqrt(np.where(own > 1e-9, own, np.where(pooled > 1e-9, pooled, 1)))
    differences, raw = (means[1::2] - means[::2]) / spread, design.centres + design.spreads * means
    has_ratio = ~design.is_binary & (variances[2:] > 1e-9).all(axis=0)
    figures = np.array([raw[1], raw[0], differences[0], raw[3], raw[2], differences[1]]).T
    return tuple(
        Balance(name, *row, float(variances[3, i] / variances[2, i]) if has_ratio[i] else None)  # type: ignore[call-arg]
        for i, (name, row) in enumerate(zip(design.names, figures.tolist(), strict=True))
    )


def advice(*, is_learned: bool) -> str:
    if is_learned:
        return (
            "An estimate leans on the outcome's model to bridge that. To lean less, leave out the "
            "rows with no close match, by trim or a caliper."
        )
    return "Leave out method: the default learns the score's shape, and corrects what is left."


def beyond_chance(effective_rows: Sequence[float], comparisons: int) -> float:
    """The standardised difference that the largest of so many seldom reaches in a randomised
    trial whose arms have these sizes (Bonferroni's bound)."""
    error = np.sqrt(sum(1 / one for one in effective_rows))
    return float(critical_value(1 - FALSE_ALARMS / max(comparisons, 1)) * error)


def judge_balance(
    balance: tuple[Balance, ...],
    effective_rows: float,
    *,
    is_learned: bool = False,
    is_matched: bool = False,
    clusters: int = 0,
) -> list[Note]:
    """`effective_rows` are the smaller arm's. A learned model corrects chance differences, and a
    matched estimate's interval counts them, so for those only larger ones are reported."""
    notes, limit = [], POOR_BALANCE
    if is_learned or is_matched:
        units = min(effective_rows, clusters / 2 or np.inf)
        limit = max(limit, beyond_chance([units] * 2, len(balance)))
    if poor := [row for row in balance if abs(row.smd_after) > limit]:
        worst = max(poor, key=lambda row: abs(row.smd_after))
        message = (
            f"After adjustment the arms still differ by over {limit:.2g} standard deviations in "
            f"{len(poor)} of {len(balance)} covariates, most in {quote(worst.covariate)} "
            f"({worst.smd_after:+.2f}). {advice(is_learned=is_learned)}"
        )
        notes.append(Note("POOR_BALANCE", message))
    if effective_rows < FEW_EFFECTIVE_ROWS:
        worth = f"One arm is worth only {effective_rows:.0f} rows"
        message = f"{worth}, so the interval is itself unsure."
        notes.append(Note("FEW_EFFECTIVE_ROWS", message))
    return notes
