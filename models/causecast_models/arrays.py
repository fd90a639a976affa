"""Array types shared by the models."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Times = NDArray[np.datetime64]
Weights = dict[str, Floats]

DEFAULT_LEVEL = 0.95
Z_95 = 1.959963984540054
"""Half the width of a 95% interval, in standard errors."""
