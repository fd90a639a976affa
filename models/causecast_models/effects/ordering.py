"""An order of rows that the data decides, so that folds and tie-breaks ignore the file's."""

from collections.abc import Sequence

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.sample import Sample

SAME_SCORE = 1e-11
"""Identical rows' fitted scores differ by rounding error, which is far below this."""
MAX_WHOLE_ROWS = 10_000
"""Up to here, diagnostics on all the rows take under a tenth of a second."""
MAX_DIAGNOSTIC_ROWS = 2_000
"""Of each arm. A standardised difference then has a standard error of about 0.03."""


def tie_groups(values: Floats) -> Ints:
    """Ranks that treat values within rounding error of each other as equal."""
    order = np.argsort(values)
    groups = np.empty(len(values), np.int64)
    groups[order] = np.cumsum(np.diff(values[order], prepend=values[order[0]]) > SAME_SCORE)
    return groups


def thin(key: Floats, arms: Sequence[Bools], is_used: Bools) -> tuple[Ints, Floats]:
    """Few enough rows for a diagnostic, and how many rows each stands for.

    Each arm's used rows, and its others, are taken at even steps in `key`. So the choice ignores
    the table's order, if rows that tie in `key` are alike.
    """
    if len(key) <= MAX_WHOLE_ROWS:
        return np.arange(len(key)), np.ones(len(key))
    # Sorting whole numbers that end in the row's position is several times quicker than argsort.
    bits = len(key).bit_length()
    levels = (key - key.min()) * (2.0 ** (62 - bits) / (np.ptp(key) or 1))
    order = np.sort(levels.astype(np.int64) << bits | np.arange(len(key))) & (1 << bits) - 1
    groups = [order.compress((arm & one)[order]) for arm in arms for one in (is_used, ~is_used)]
    pairs = [(one[:: -(-len(one) // MAX_DIAGNOSTIC_ROWS)], len(one)) for one in groups if len(one)]
    counts = [np.full(len(rows), size / len(rows)) for rows, size in pairs]
    return np.concatenate([rows for rows, _ in pairs]), np.concatenate(counts)


def shuffled_order(sample: Sample, score: Floats) -> Ints:
    """A fixed random order, whatever the order, units and labels in the file.

    Rows are first sorted by their content, and any that still tie are interchangeable. `score`
    stands for the covariates, and must not depend on their units: a fitted logit will do.
    """
    keys = [sample.sampling, sample.outcome, sample.treatment, tie_groups(score)]
    groupings = [codes for codes in sample.groupings if codes.any()]
    if groupings:
        # Groups are sorted by a hash of their rows. Their codes only order identical groups.
        content = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1]
        hashes = np.random.default_rng(0).integers(2**24, size=len(content))[content]
        keys = [*groupings, *(np.bincount(codes, hashes)[codes] for codes in groupings), *keys]
    return np.random.default_rng(0).permutation(np.lexsort(keys))
