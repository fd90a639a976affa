"""The bandwidths that minimise the estimate's mean squared error, by three plug-in steps.

A polynomial of degree p estimates the derivative v with a variance V / h^(2v + 1) and a bias B h^(p
+ 1 - v), so the best bandwidth is (V / B^2)^(1 / (2p + 3)), up to factors that are put into V and
B. B needs the next derivative, which is estimated at a bandwidth chosen in the same way. That
estimate's variance is added to B^2, so that a B near zero cannot throw the bandwidth wide (Imbens
and Kalyanaraman 2012; Calonico, Cattaneo and Titiunik 2014).
"""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.discontinuity.local import SAME_DISTANCE, Side, covariate_adjustment

RULES_OF_THUMB = {"triangular": 2.576, "uniform": 1.843, "epanechnikov": 2.34}
"""Silverman's (1986) constants for each kernel, which give the pilot bandwidth."""
MASS_SHARE, MASS_VALUES = 0.2, 10
"""Where this share of a side's rows repeat a value, pilot bandwidths take in this many values.
These are rdrobust's conventions, as is counting distinct values for rows in the rule of thumb."""


def choose_bandwidths(sides: list[Side], leading: int) -> tuple[Floats, Floats]:
    """[side]: for the estimate, and for its bias. The first `leading` columns are not
    covariates."""
    options, degree = sides[0].options, sides[0].options.degree
    running = np.r_[-sides[0].distances[::-1], sides[1].distances]
    # The quartiles are averaged where they fall between two rows, as Stata's are.
    size = len(running)
    low, high = ((running[(n * size - 1) // 4] + running[n * size // 4]) / 2 for n in (1, 3))
    spread = min(running.std(ddof=1), (high - low) / 1.349 or np.inf)
    reach, floor = np.array([side.distances[-1] for side in sides]), np.zeros(2)
    if options.mass_points == "adjust":
        size = sum(len(side.distinct) for side in sides)
        if any(len(side.distinct) <= (1 - MASS_SHARE) * len(side.distances) for side in sides):
            floor = np.array([side.distinct[:MASS_VALUES][-1] for side in sides])
    pilot = min(RULES_OF_THUMB[options.kernel] * spread * size**-0.2, reach.max())
    pilot = max(pilot, floor.max() * (1 + SAME_DISTANCE))
    # If nobody on one side departs from the cutoff's rule, only the outcome has a bias to weigh.
    is_ratio = leading == 2 and all(np.ptp(side.values[1]) for side in sides)

    def bounded(wanted: Floats, degree: int) -> Floats:
        if options.bandwidth_rule == "msetwo":
            return widened(sides, np.minimum(wanted, reach), degree)
        return np.full(2, widened(sides, np.full(2, min(wanted.max(), reach.max())), degree).max())

    chosen = [reach * (1 + SAME_DISTANCE)]
    for order, derivative in ((degree + 2, degree + 2), (degree + 1, degree + 1), (degree, 0)):
        parts = [
            _error_terms(side, order, derivative, (pilot, wide), leading, is_ratio=is_ratio)
            for side, wide in zip(sides, chosen[-1], strict=True)
        ]
        variance, bias, doubt = np.array(parts).T
        if options.bandwidth_rule != "msetwo":
            # Below the cutoff, distance runs against the column, which turns the sign of an odd
            # derivative. In a ratio of two derivatives that cancels.
            below = 1 if is_ratio else (-1) ** derivative
            variance, bias, doubt = variance.sum(), bias[1] - below * bias[0], doubt.sum()
        best = (variance / (bias**2 + doubt + 1e-300)) ** (1 / (2 * order + 3))
        best = np.maximum(best, floor * (1 + SAME_DISTANCE) * (len(chosen) == 1))
        chosen.append(bounded(best, order))
    if options.bandwidth_rule == "cerrd":  # Calonico, Cattaneo and Farrell (2020).
        counts = [len(s.distances if s.clusters is None else np.unique(s.clusters)) for s in sides]
        shrinkage = sum(counts) ** (-degree / (3 + degree) / (3 + 2 * degree))
        chosen[-1] = bounded(chosen[-1] * shrinkage, degree)
    return chosen[-1], chosen[-2]


def widened(sides: list[Side], bandwidths: Floats, degree: int) -> Floats:
    return np.array([s.widened(one, degree) for s, one in zip(sides, bandwidths, strict=True)])


def _error_terms(
    side: Side,
    degree: int,
    derivative: int,
    bandwidths: tuple[float, float],
    leading: int,
    *,
    is_ratio: bool,
) -> tuple[float, float, float]:
    """V, B and three times B's variance. `bandwidths` are those at which to estimate V and B."""
    pilot, wide = side.widened(bandwidths[0], degree), bandwidths[1]
    near, far = side.fit(degree, pilot), side.fit(degree + 1, wide)
    adjustment = covariate_adjustment([near], leading)
    mixture = adjustment[0]
    if is_ratio:  # The delta method, for the outcome's derivative over the treatment's.
        top, bottom = adjustment @ near.coefficients[derivative]
        if abs(bottom) > SAME_DISTANCE * side.values[1].std():
            mixture = (adjustment[0] - top / bottom * adjustment[1]) * pilot**derivative / bottom
    variance = near.variance(near.levers(derivative), mixture)
    factor = np.sqrt(2 * (degree + 1 - derivative)) * near.bias_factors[derivative]
    factor /= wide ** (degree + 1)
    # The first step's B is from the whole side, and is taken as it is.
    doubt = far.variance(far.levers(-1), mixture) if degree <= side.options.degree + 1 else 0.0
    bias = factor * (far.coefficients[-1] @ mixture)
    return (2 * derivative + 1) * pilot * variance, bias, 3 * factor**2 * doubt
