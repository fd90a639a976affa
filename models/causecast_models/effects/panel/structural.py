"""A structural time series (Harvey 1989), fitted to some steps and predicting the others.

    y_t = x_t'b + level_t + cycle_t + e_t

The level's changes are autoregressive, as is the cycle, and e is a trace of white noise. The two
states have a banded precision matrix, so a fit takes time in step with the series' length, and
allows gaps (Chan and Jeliazkov 2009). All variances are relative to one, which is integrated out.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from causecast_models.arrays import Bools, Floats, Ints

SHARES = (1e-6, 1e-5, 1e-4, 1e-3, 0.004, 0.016, 0.06, 0.2, 0.5, 0.9)
"""The level's share in the variance of the errors' changes, from fixed to a random walk."""
DAMPINGS = (0.0, 0.7, 0.95)
"""The autocorrelation of the level's changes, from a random walk to a trend that bends slowly."""
PERSISTENCES = (0.0, 0.3, 0.55, 0.75, 0.9)
"""The cycle's autocorrelation. Every point of these three grids is as likely beforehand."""
WHITE = 0.01
NEGLIGIBLE = 7.0
"""A point whose log likelihood is so far below the best has under a thousandth of its weight."""
Point = tuple[int, int, int]
"""Positions in `SHARES`, `DAMPINGS` and `PERSISTENCES`."""
SEEDS: list[Point] = list(product((1, 5, 8), (0,), (0, 3)))


class Regression(NamedTuple):
    columns: Floats
    """[step, column], with the outcome last."""
    is_known: Bools
    """[step]"""
    variances: Floats
    """[column]: of the coefficients, beforehand."""


class Posterior:
    def __init__(self, data: Regression, point: Point) -> None:
        self.data, self.point, known = data, point, data.is_known
        share, damping, persistence = SHARES[point[0]], DAMPINGS[point[1]], PERSISTENCES[point[2]]
        steps, self.rows = len(known), int(known.sum())
        level_noise, cycle_noise = share * (1 - damping**2), (1 - share) * (1 + persistence) / 2
        # The states alternate, and row k holds the precision's kth diagonal below the main one.
        band, (main, off) = np.zeros((5, 2 * steps)), _precision(steps - 1, damping) / level_noise
        band[0, :-2:2] = main - 2 * np.r_[0, off[:-1]] + np.r_[0, main[:-1]]
        band[0, -2], band[4, :-2:2] = main[-1], -off
        band[2, :-2:2] = off + np.r_[0, off[:-1]] - main
        band[0, 1::2], band[2, 1::2] = _precision(steps, persistence) / cycle_noise
        band[0] += np.repeat(known / WHITE, 2)
        band[1, ::2] = known / WHITE
        self._factor = lapack.dpbtrf(band, lower=1)[0]

        seen = data.columns * known[:, None]
        self._shown = self._whiten(seen / WHITE)
        gram = seen.T @ seen / WHITE - self._shown.T @ self._shown
        self.information = np.diag(gram)[:-1]
        root = np.linalg.cholesky(gram + np.diag(np.r_[1 / data.variances, 1e-9]))
        self.inverse_root = lapack.dtrtri(root[:-1, :-1], lower=1)[0]
        self.coefficients = root[-1, :-1] @ self.inverse_root
        self.noise = root[-1, -1] ** 2 / (self.rows - 2)
        determinants = (
            2 * (np.log(self._factor[0]).sum() + np.log(np.diag(root)[:-1]).sum())
            + ((steps - 1) * np.log(level_noise) - np.log(1 - damping**2))
            + (steps * np.log(cycle_noise) - np.log(1 - persistence**2))
            + np.log(data.variances).sum()
        )
        self.likelihood = -(determinants + (self.rows - 2) * np.log(self.noise)) / 2

    def predict(self) -> tuple[Floats, Floats]:
        """[step]: the expected outcome without the cycle, and the expected cycle."""
        rest = self._shown @ np.r_[-self.coefficients, 1]
        states = lapack.dtbtrs(self._factor, rest, uplo="L", trans="T")[0].ravel()
        return self.data.columns[:, :-1] @ self.coefficients + states[::2], states[1::2]

    def variances(self, weights: Floats) -> Floats:
        """Of the errors in weighted sums of steps that are not known. `weights` is [step, sum]."""
        states = self._whiten(weights)
        slopes = self.data.columns[:, :-1].T @ weights - self._shown[:, :-1].T @ states
        parts = np.sqrt(WHITE) * weights, states, self.inverse_root @ slopes
        return np.asarray(self.noise * sum(np.einsum("ij,ij->j", one, one) for one in parts))

    def _whiten(self, values: Floats) -> Floats:
        return np.asarray(lapack.dtbtrs(self._factor, np.repeat(values, 2, axis=0), uplo="L")[0])


def learn_variances(data: Regression, groups: Ints) -> Posterior:
    """The best of the seeds, once each group of coefficients has a variance that suits the data
    (MacKay 1992). Group 0 keeps its own, and none is made surer than the data alone could be."""
    shapes, fit = data.variances, Posterior(data, SEEDS[3])
    for step in range(6):
        shown = 1 - np.sum(fit.inverse_root**2, axis=0) / data.variances
        sizes = np.bincount(groups, fit.coefficients**2 / shapes) / fit.noise
        best = np.full(len(sizes), 1e-6)
        np.maximum.at(best, groups, fit.information * shapes)
        factors = np.clip(sizes / np.maximum(np.bincount(groups, shown), 1e-9), 1 / best, 1e8)
        data = data._replace(variances=np.where(groups > 0, factors[groups] * shapes, shapes))
        fits = (Posterior(data, point) for point in (SEEDS if step in (1, 5) else [fit.point]))
        fit = max(fits, key=lambda one: one.likelihood)
    return fit


def likely_points(start: Posterior) -> dict[Point, float]:
    """The posterior chances of the grid's points, found by spreading out from the best."""
    # The series cannot tell the smallest shares from a fixed level, so they count as one point.
    fixed = max(int(np.searchsorted(SHARES, 3 / start.rows**2)) - 1, 0)
    grid = set(product(range(fixed, len(SHARES)), *map(range, map(len, (DAMPINGS, PERSISTENCES)))))
    first = (max(start.point[0], fixed), *start.point[1:])
    found, spent = {first: Posterior(start.data, first).likelihood}, set[Point]()
    while waiting := found.keys() - spent:
        spent.add(point := max(waiting, key=found.__getitem__))
        if found[point] < max(found.values()) - NEGLIGIBLE:
            break
        for a, b, c in point + np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)]):
            if (a, b, c) in grid and (a, b, c) not in found:
                found[a, b, c] = Posterior(start.data, (a, b, c)).likelihood
    best = max(found.values())
    weights = {
        one: np.exp(value - best) for one, value in found.items() if value > best - NEGLIGIBLE
    }
    return {one: weight / sum(weights.values()) for one, weight in weights.items()}


def _precision(steps: int, correlation: float) -> Floats:
    """The main and next diagonals for a stationary autoregression whose shocks have variance 1."""
    diagonals = np.repeat([[1 + correlation**2], [-correlation]], steps, axis=1)
    diagonals[0, [0, -1]], diagonals[1, -1] = 1, 0
    return diagonals
