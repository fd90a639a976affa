"""An order of rows that the data decides, so that folds and tie-breaks ignore the file's."""

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.binary.sample import Sample

SAME_SCORE = 1e-11


def tie_groups(values: Floats) -> Ints:
    """Ranks that treat values within rounding error of each other as equal."""
    order = np.argsort(values)
    groups = np.empty(len(values), np.int64)
    groups[order] = np.cumsum(np.diff(values[order], prepend=values[order[0]]) > SAME_SCORE)
    return groups


def shuffled_order(sample: Sample, logits: Floats) -> Ints:
    """A fixed random order. Rows are first sorted by content that units and labels leave alone,
    and any that still tie are interchangeable."""
    keys = [sample.sampling, sample.outcome, sample.treated, tie_groups(logits)]
    groupings = [
        codes for codes in (sample.strata, sample.clusters) if codes is not None and codes.any()
    ]
    if groupings:
        # A group is known by its rows. Its code decides only between groups that are alike.
        content = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1]
        tokens = np.random.default_rng(0).integers(2**24, size=len(content))[content]
        keys = [*groupings, *(np.bincount(codes, tokens)[codes] for codes in groupings), *keys]
    return np.random.default_rng(0).permutation(np.lexsort(keys))
