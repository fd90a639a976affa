"""Effects of units and periods, fitted to some of a panel's cells. Arrays are [period, unit]."""

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.panel.data import divide

MAX_SWEEPS = 2_000
TOLERANCE = 1e-12


def fit_additive(outcome: Floats, weights: Floats) -> Floats:
    """Weighted least squares of a_i + b_t."""
    level = np.sum(weights * outcome) / weights.sum()
    weighted = weights * (outcome - level)
    periods, units = solve_two_way(weights, weighted.sum(axis=1)[None], weighted.sum(axis=0)[None])
    return np.asarray(level + periods.T + units)


def fit_multiplicative(outcome: Floats, cells: Floats | Bools) -> tuple[Floats, bool]:
    """Weighted Poisson regression of a_i b_t, and whether it converged. Its likelihood equations
    say that fitted and observed totals agree, which iterative proportional fitting solves."""
    mask = 1.0 * cells
    periods: Floats = np.ones(len(cells))
    unit_totals, period_totals = np.sum(outcome * mask, axis=0), np.sum(outcome * mask, axis=1)
    for _ in range(MAX_SWEEPS):
        units = divide(unit_totals, periods @ mask)
        previous, periods = periods, divide(period_totals, mask @ units)
        if converged := np.all(np.abs(periods - previous) <= TOLERANCE * previous):
            break
    return np.outer(periods, units), bool(converged)


def solve_two_way(weights: Floats, by_row: Floats, by_column: Floats) -> tuple[Floats, Floats]:
    """Effects r and c whose weighted sum, w_ti (r_t + c_i), has these totals, [system, row] and
    [system, column]. The longer side is eliminated, which leaves a small dense system."""
    if len(weights) > weights.shape[1]:
        columns, rows = solve_two_way(weights.T, by_column, by_row)
        return rows, columns
    totals, shares = weights.sum(axis=1), divide(weights, weights.sum(axis=0))
    # The effects are fixed only up to a constant. A trace of ridge picks one, and cancels.
    system = np.diag(np.where(totals > 0, totals * (1 + TOLERANCE), 1)) - shares @ weights.T
    rows = np.linalg.solve(system, (by_row - by_column @ shares.T).T).T
    return rows, divide(by_column - rows @ weights, weights.sum(axis=0))
