"""Imputation: fit effects of units and periods to the untreated cells alone, and compare the
treated cells with what those predict (Borusyak, Jaravel and Spiess 2024).

    E y_it = a_i + b_t          or, on the proportional scale,          E y_it = a_i b_t

The second is Poisson regression, whose trends are parallel on the log scale. It needs only the mean
to be right, so it serves amounts as well as counts. Arrays are [period, unit].
"""

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.panel.data import divide
from causecast_models.effects.panel.fit import CountNoise, Fit
from causecast_models.effects.panel.scale import Scale
from causecast_models.effects.panel.timing import Timing
from causecast_models.effects.panel.two_way import fit_additive, fit_multiplicative, solve_two_way
from causecast_models.errors import Unanswerable
from causecast_models.progress import Progress

BLOCK = 2_000_000
"""The most figures, of summaries by periods, that are held at once."""


def impute(timing: Timing, scale: Scale, progress: Progress) -> Fit:
    panel = timing.panel
    cells = Timing.untreated_cells(panel, timing.options) * panel.weights
    if scale.is_proportional:
        means = _poisson_means(panel.outcome, cells)
    else:
        means = fit_additive(panel.outcome, cells)
    sizes = means if scale.is_proportional else np.ones(cells.shape)
    exposures, information, noise = sizes * panel.weights, sizes * cells, scale.noise(timing)
    gaps = (panel.outcome - means) * panel.observed
    residuals, own = gaps * cells, timing.own(exposures)

    # The derivatives of each sum of fitted values with respect to the two kinds of effect. A unit's
    # residuals sum to zero, so it has an influence only through the periods' effects.
    influence = np.zeros((timing.count, len(panel.units)))
    timing.own(influence)[:] = timing.by_unit(own)
    own_level = divide(timing.own(influence) ** 2, timing.own(information).sum(axis=0)).sum(axis=1)
    by_period, step = timing.by_period(own), BLOCK // len(panel.times)
    for first in range(0, timing.rows["cumulative"][0], step):
        progress("Imputing the untreated outcomes", first / timing.count)
        rows = slice(first, first + step)
        directions, _ = solve_two_way(information, by_period[rows].toarray(), influence[rows])
        influence[rows] = -directions @ residuals
    loads = abs(by_period) @ divide(information, information.sum(axis=1, keepdims=True))

    def placebos(members: Ints, others: Ints) -> tuple[Floats, Floats]:
        """Each one's level is fitted again, to the periods in which the members are untreated."""
        window, theirs = timing.untreated[:, members].mean(axis=1), information[:, others]
        shifts = divide(window @ residuals[:, others], window @ theirs)
        return residuals[:, others] - shifts * theirs, theirs * (window @ theirs > 0)

    counts = None
    if scale.is_proportional:
        linear, quadratic = _variance_function(residuals, information)
        swings = quadratic * divide(timing.total(own**2, power=2), timing.total(own, power=2))
        counts = CountNoise(own_level, linear, swings)
    influence, loads = timing.accumulate(influence), timing.accumulate(loads)
    return Fit(timing.own(gaps), exposures, noise, influence, loads, placebos, counts=counts)


def _poisson_means(outcome: Floats, cells: Floats) -> Floats:
    means, converged = fit_multiplicative(outcome, cells)
    if not converged or not means.any():
        raise Unanswerable(
            "TOO_RARE",
            "The untreated periods have too few events to tell the units' levels from the "
            "periods'. Use longer periods or larger units, or method 'imputation'.",
            field="outcome",
        )
    return means


def _variance_function(residuals: Floats, means: Floats) -> tuple[float, float]:
    """d and k, neither negative, in var y = d m + k m^2: least squares of e^2 / m on m."""
    ratios, means = residuals[means > 0] ** 2 / means[means > 0], means[means > 0]
    slope = max(float(divide(np.mean(ratios * (means - means.mean())), means.var())), 0)
    if (intercept := ratios.mean() - slope * means.mean()) < 0:
        return 0.0, float(ratios @ means / (means @ means))
    return float(intercept), slope
