"""Rows that are copies of others, told apart from rows that are equal by chance."""

import numpy as np

from causecast_models.arrays import Ints
from causecast_models.tables.audit.view import View

# These are judgements. docs/benchmarks/effects.md has the error rates that they lead to.
OVER_CHANCE = 4
MIN_SHARE = 0.05
"""Of the distinct rows, the share that must have a copy."""
MIN_COPIED = 20
FINE_LEVELS = 20
MAX_OVER_MEDIAN = 10


def find_copies(view: View) -> Ints | None:
    """[row]: a code that copies share, if there are more than chance explains."""
    screen = view.screen
    if not all(column.has_repeats or column.has_gaps for column in screen.columns):
        return None
    if _are_beyond_chance(screen):
        _, codes, counts = np.unique(_hashes(view).sum(0), return_inverse=True, return_counts=True)
        copied = counts[counts > 1]
        if len(copied) >= max(MIN_SHARE * len(counts), MIN_COPIED):
            # A row that is far commoner than other copies, such as all zeros, is a usual value.
            usual = int(np.median(copied))
            return _in_sets(codes, np.where(counts > MAX_OVER_MEDIAN * usual, usual, counts))
    return _find_multiples(view)


def _are_beyond_chance(view: View) -> bool:
    """Chance makes near copies too. If two rows agree in a column with probability q, then for
    each pair that differs only there, q / (1 - q) pairs are equal throughout."""
    if max(len(column.distinct[1]) for column in view.columns) < FINE_LEVELS:
        return False  # A few strongly related categories make equal rows and few near ones.
    hashes = _hashes(view)
    total = hashes.sum(axis=0)
    if (equal := _pairs(total)) < MIN_COPIED:
        return False
    for own in hashes:
        agree = _pairs(own) / (len(own) * (len(own) - 1) / 2)
        near = _pairs(total - own) - equal
        if agree < 1 and equal < OVER_CHANCE * near * agree / (1 - agree):
            return False
    return len(hashes) > 2


def _find_multiples(view: View) -> Ints | None:
    """In a table of categories, copying shows only in that every count is a multiple."""
    factor = len(view)
    for column in view.columns:
        if (factor := np.gcd(factor, np.sum(column.values == column.values[0]))) == 1:
            return None
    _, codes, counts = np.unique(_hashes(view).sum(0), return_inverse=True, return_counts=True)
    factor = np.gcd.reduce(counts)
    # A balanced experiment has the same count everywhere, in most of the cells that there can be.
    cells = np.prod([float(len(column.distinct[1])) for column in view.columns])
    is_balanced = len(np.unique(counts)) == 1 and len(counts) >= cells / 4
    if factor == 1 or len(counts) < MIN_COPIED or is_balanced:
        return None
    return _in_sets(codes, np.full(len(counts), factor))


def _in_sets(codes: Ints, sizes: Ints) -> Ints:
    """Splits each code's rows into sets of its size."""
    order = np.argsort(codes, kind="stable")
    places = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    sets = np.empty_like(codes)
    sets[order] = np.cumsum(places % sizes[codes[order]] == 0) - 1
    return sets


def _hashes(view: View) -> Ints:
    """[column, row]: a random number for each value, so that a sum stands for a row."""
    random, columns = np.random.default_rng(0), (column.distinct for column in view.columns)
    return np.array([random.integers(2**62, size=len(sizes) + 1)[at] for at, sizes in columns])


def _pairs(keys: Ints) -> float:
    counts = np.unique(keys, return_counts=True)[1]
    return float(counts @ (counts - 1) / 2)
