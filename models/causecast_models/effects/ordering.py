"""An order of rows that the data decides, so that folds and tie-breaks ignore the file's."""

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.sample import Sample

SAME_SCORE = 1e-11
"""Identical rows' fitted scores differ by rounding error, which is far below this."""


def tie_groups(values: Floats) -> Ints:
    """Ranks that treat values within rounding error of each other as equal."""
    order = np.argsort(values)
    groups = np.empty(len(values), np.int64)
    groups[order] = np.cumsum(np.diff(values[order], prepend=values[order[0]]) > SAME_SCORE)
    return groups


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
