"""Categories as columns."""

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints


def indicators(codes: Ints | Floats, levels: int, *, drop_first: bool = False) -> Bools:
    """[..., level]: one-hot columns. A code outside range(levels), such as -1, has none set."""
    return np.moveaxis(np.equal.outer(np.arange(int(drop_first), levels), codes), 0, -1)
