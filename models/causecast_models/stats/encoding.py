"""Categories as codes from 0: their indicator columns, their numbering, and sums within them."""

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints


def indicators(codes: Ints | Floats, levels: int, *, drop_first: bool = False) -> Bools:
    """[..., level]: one-hot columns. A code outside range(levels), such as -1, has none set."""
    return np.moveaxis(np.equal.outer(np.arange(int(drop_first), levels), codes), 0, -1)


def by_appearance(values: Ints | Floats) -> Ints:
    """Codes in the order in which the values first appear, so that their labels do not matter."""
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]


def sum_by(codes: Ints, values: Floats) -> Floats:
    """[variable, row] -> [variable, code]"""
    return np.array([np.bincount(codes, one) for one in values])
