"""How alike the arms are, before and after adjustment."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.effects.inference import effective_size
from causecast_models.errors import quote
from causecast_models.notes import Note

POOR_BALANCE = 0.1
"""The customary limit on a standardised mean difference (Austin 2009)."""
POOR_VARIANCE_RATIO = 2
"""From Rubin (2001)."""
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


def measure_balance(sample: BinarySample, weights: Floats, estimand: str) -> tuple[Balance, ...]:
    """Means, and their difference over the unadjusted spread: the target arm's for the ATT and
    the ATC, or else both arms' pooled. As in MatchIt, a binary column's is sqrt(p (1 - p))."""
    design = sample.design
    # [control before, treated before, control after, treated after] by column, in one pass.
    means, squares = np.zeros((2, 4, len(design.names)))
    totals = np.zeros((4, 1))
    for rows in design.blocks():
        treated, block = sample.treated[rows], design.matrix[1:, rows].T
        shares = np.array(
            [w[rows] * arm for w in (sample.sampling, weights) for arm in (~treated, treated)]
        )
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


def judge_balance(
    balance: tuple[Balance, ...], effective_rows: float, *, has_methods: bool = True
) -> list[Note]:
    """`has_methods` says whether the design has the binary study's other methods to advise."""
    notes = []
    if poor := [row for row in balance if abs(row.smd_after) > POOR_BALANCE]:
        worst = max(poor, key=lambda row: abs(row.smd_after))
        message = (
            f"After adjustment the arms still differ by over {POOR_BALANCE} standard deviations in "
            f"{len(poor)} of {len(balance)} covariates, most in {quote(worst.covariate)} "
            f"({worst.smd_after:+.2f}). Try adding terms"
        ) + (", or method 'entropy'." if has_methods else ".")
        notes.append(Note("POOR_BALANCE", message))
    ratios = {row.covariate: max(r, 1 / r) for row in balance if (r := row.variance_ratio)}
    if ratios and ratios[name := max(ratios, key=ratios.__getitem__)] > POOR_VARIANCE_RATIO:
        message = (
            f"After adjustment {quote(name)} varies {ratios[name]:.1f} times as much in one arm as "
            "in the other. Try adding its square"
        ) + (", or method 'dml'." if has_methods else ".")
        notes.append(Note("UNEQUAL_SPREAD", message))
    if effective_rows < FEW_EFFECTIVE_ROWS:
        message = (
            f"One arm is worth only {effective_rows:.0f} rows, so the interval is itself unsure."
        )
        notes.append(Note("FEW_EFFECTIVE_ROWS", message))
    return notes
