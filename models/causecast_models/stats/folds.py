"""Assigning rows to folds, for cross-fitting and validation."""

import numpy as np

from causecast_models.arrays import Bools, Ints


def make_folds(
    rows: int,
    folds: int,
    *,
    strata: Ints | Bools | None = None,
    groups: Ints | None = None,
    seed: int | None = None,
) -> Ints:
    """[row]: each row's fold, dealt in turn like cards, so that folds differ by one unit at most.

    Each stratum is dealt in one run, which spreads it over all folds. A group (a cluster, or a
    block of time) is dealt whole, in the stratum of its first row. Units are dealt in the order
    of their first rows, or shuffled if there is a `seed`. Groups' labels change nothing.
    """
    firsts = units = np.arange(rows)
    if groups is not None:
        _, firsts, units = np.unique(groups, return_index=True, return_inverse=True)
    turns = firsts if seed is None else np.random.default_rng(seed).permutation(rows)[firsts]
    order = np.lexsort((turns,) if strata is None else (turns, strata[firsts]))
    return np.asarray((np.argsort(order) % folds)[units])


def block_length(periods: int, *, fewest: int, longest: int) -> int:
    """How many consecutive periods to keep together: up to `longest`, if that leaves `fewest`
    blocks. `period // length` then serves as a fold's group or as a cluster."""
    return int(np.clip(periods // fewest, 1, longest))
