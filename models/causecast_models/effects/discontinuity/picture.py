"""What a discontinuity's picture needs: means in bins, and the fitted polynomials."""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.discontinuity.jumps import Jumps
from causecast_models.effects.discontinuity.local import Side
from causecast_models.effects.discontinuity.results import FittedPoint, RunningBin

SIDES = {"below": -1, "above": 1}
BINS, REACH = 24, 3
"""On each side, at most this many bins span this many bandwidths."""


def binned(sides: list[Side], cutoff: float, bandwidth: float, leading: int) -> list[RunningBin]:
    """No bin straddles the cutoff. If the values are on a grid, each bin has as many of them."""
    reach = min(REACH * bandwidth, max(side.distances[-1] for side in sides))
    rows = min(side.window(reach) for side in sides)
    step = max(min(np.diff(side.distinct[:1_000]).min() for side in sides), 1e-6 * reach)
    width = step * np.ceil(reach / np.clip(np.sqrt(rows), BINS / 3, BINS) / step)
    bins = []
    for sign, side in zip(SIDES.values(), sides, strict=True):
        # On a grid, a bin's middle is that of its values.
        start = side.distances[0] - step / 2 if side.distances[0] < 1.01 * step else 0
        count = max(int((min(reach, side.distances[-1]) + step / 2 - start) / width + 1e-6), 1)
        ends = side.distances.searchsorted(start + width * np.arange(count + 1))
        for index in range(count)[::sign]:
            own = slice(*ends[index : index + 2])
            weights, middle = side.weights[own], cutoff + sign * (start + width * (index + 0.5))
            means = side.values[:leading, own] @ weights / weights.sum() if len(weights) else [None]
            bins.append(RunningBin(float(middle), len(weights), *np.array(means).tolist()))
    return bins


def fitted(jumps: Jumps, cutoff: float, bandwidths: Floats, leading: int) -> list[FittedPoint]:
    """From the cutoff outward, with no adjustment for covariates."""
    points = []
    for (name, sign), (fit, _), width in zip(SIDES.items(), jumps.fits, bandwidths, strict=True):
        steps = np.linspace(0, min(fit.side.distances[-1] / width, 1), 11)
        heights = np.vander(steps, len(fit.inverse), True) @ fit.coefficients[:, :leading]
        rows = np.c_[cutoff + sign * width * steps, heights].tolist()
        points += [FittedPoint(name, *row) for row in rows]
    return points
