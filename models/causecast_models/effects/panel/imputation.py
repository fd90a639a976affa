"""Imputation: fit effects of units and periods to the untreated cells alone, and compare the
treated cells with what those predict (Borusyak, Jaravel and Spiess 2024).

    E y_it = a_i + b_t          or, for counts,          E y_it = a_i b_t

The second is Poisson regression, whose trends are parallel on the log scale. It needs only the mean
to be right. Arrays are [period, unit].
"""

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.panel.fit import CountNoise, Fit, Placebos
from causecast_models.effects.panel.timing import Group, Timing
from causecast_models.errors import InvalidInput, Unanswerable
from causecast_models.progress import Progress

MAX_SWEEPS = 5_000
TOLERANCE = 1e-12


def impute(timing: Timing, progress: Progress, *, counts: bool) -> Fit:
    panel = timing.panel
    untreated = Timing.untreated_cells(panel, timing.options)
    if counts:
        means = variances = _poisson_means(panel.outcome, untreated)
    else:
        means, variances = fit_additive(panel.outcome, 1.0 * untreated), np.ones(untreated.shape)
    gaps = (panel.outcome - means) * panel.observed
    residuals, information = gaps * untreated, variances * untreated
    by_unit, by_period = information.sum(axis=0), information.sum(axis=1)

    # The derivatives of each sum of fitted values with respect to the two kinds of effect.
    unit_slopes = np.zeros((timing.count, len(panel.units)))
    period_slopes = np.zeros((timing.count, len(panel.times)))
    squares, totals = np.zeros((2, timing.count))
    for index, group in enumerate(timing.groups):
        progress("Imputing the untreated outcomes", index / len(timing.groups))
        rows, matrix, _ = timing.weights(group)
        unit_slopes[rows, group.units] = matrix @ variances[:, group.units]
        period_slopes[rows] += matrix * variances[:, group.units].sum(axis=1)
        squares[rows] += np.abs(matrix) @ np.sum(variances[:, group.units] ** 2, axis=1)
        totals[rows] += np.abs(matrix) @ variances[:, group.units].sum(axis=1)
    # A unit's residuals sum to zero, so it has an influence only through the periods' effects.
    directions, _ = _solve_two_way(information, period_slopes, unit_slopes)

    def placebos(group: Group, matrix: Floats) -> Placebos:
        shape = variances[:, group.units].sum(axis=1)
        own_level = _divide(matrix @ shape, shape @ group.untreated)
        contrast = matrix - np.outer(own_level, group.untreated)
        cells = information.copy()
        cells[:, group.units] = variances[:, group.units]
        pool = (sizes := np.abs(matrix) @ cells) > 0
        pool[:, group.units] = False
        leverages = _divide(sizes, np.sum(sizes * pool, axis=1, keepdims=True))
        return Placebos(contrast @ residuals, pool, contrast**2 @ cells, sizes, leverages)

    noise = None
    if counts:
        linear, quadratic = _variance_function(residuals[information > 0], means[information > 0])
        own_level = _divide(unit_slopes**2, by_unit).sum(axis=1)
        noise = CountNoise(means, own_level, linear, quadratic * _divide(squares, totals))
    return Fit(
        gaps[:, : timing.treated_units],
        -directions @ residuals,
        _divide(np.abs(period_slopes), by_period) @ information,
        placebos,
        noise,
    )


def fit_additive(outcome: Floats, weights: Floats) -> Floats:
    """Weighted least squares of a_i + b_t."""
    level = np.sum(weights * outcome) / weights.sum()
    weighted = weights * (outcome - level)
    periods, units = _solve_two_way(weights, weighted.sum(axis=1)[None], weighted.sum(axis=0)[None])
    return np.asarray(level + periods.T + units)


def fit_multiplicative(outcome: Floats, cells: Bools) -> tuple[Floats, bool]:
    """Poisson regression of a_i b_t on these cells, and whether it converged. Its likelihood
    equations say that fitted and observed totals agree, which proportional fitting solves."""
    mask = 1.0 * cells
    periods: Floats = np.ones(len(cells))
    unit_totals, period_totals = np.sum(outcome * mask, axis=0), np.sum(outcome * mask, axis=1)
    for _ in range(MAX_SWEEPS):
        units = _divide(unit_totals, periods @ mask)
        previous, periods = periods, _divide(period_totals, mask @ units)
        if converged := np.allclose(periods, previous, rtol=TOLERANCE, atol=0):
            break
    return np.outer(periods, units), bool(converged)


def _poisson_means(outcome: Floats, untreated: Bools) -> Floats:
    if outcome.min() < 0:
        message = "The outcome is negative in some rows, so it is no count. Use another method."
        raise InvalidInput("NOT_A_COUNT", message, field="method")
    means, converged = fit_multiplicative(outcome, untreated)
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
    from scipy.optimize import nnls

    size = means.mean()
    columns = np.column_stack([np.ones(len(means)), means / size])
    linear, quadratic = nnls(columns, residuals**2 / means / size)[0]
    return float(linear * size), float(quadratic)


def _solve_two_way(weights: Floats, by_row: Floats, by_column: Floats) -> tuple[Floats, Floats]:
    """Effects r and c whose weighted sum, w_ti (r_t + c_i), has these totals, [system, row] and
    [system, column]. The longer side is eliminated, which leaves a small dense system."""
    if len(weights) > weights.shape[1]:
        columns, rows = _solve_two_way(weights.T, by_column, by_row)
        return rows, columns
    totals, shares = weights.sum(axis=1), _divide(weights, weights.sum(axis=0))
    # The effects are fixed only up to a constant. A trace of ridge picks one, and cancels.
    system = np.diag(np.where(totals > 0, totals * (1 + TOLERANCE), 1)) - shares @ weights.T
    rows = np.linalg.solve(system, (by_row - by_column @ shares.T).T).T
    return rows, _divide(by_column - rows @ weights, weights.sum(axis=0))


def _divide(numerator: Floats, denominator: Floats) -> Floats:
    """0 where the denominator is: a unit or period with no events has no say."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf))
