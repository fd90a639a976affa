"""What a treatment's effect is adjusted for, and the projection that takes it out.

Both the treatment and the outcome are regressed on the same controls, so an error in either
regression biases the effect only through its product with the other's (Robinson 1988). Stage 1's
outputs are among the controls, and bring in the shapes that a line would miss.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve
from scipy.special import expit

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.effects.signals import Signals, counted_types, with_neighbours
from causecast_models.forecasting.nn.nuisances import Expected

# Judgements, not tuned.
MAX_HARMONICS, PERIODS_PER_HARMONIC = 12, 12
ROWS_PER_COLUMN = 10
"""With fewer rows than this for each control, the ridge penalty grows."""
MAX_MULTIPLIED, ROUNDS, SHAPES_PER_ROUND, MIN_Z = 8, 3, 6, 3.3
FOLDS, RIDGES = 8, np.array([1e-3, 0.03, 0.3, 3, 100])
"""For cross-validation. A ridge is a share of each column's sum of squares."""
SWEEPS = 4
"""Of alternating projections, which remove places' and periods' means together."""


def history_columns(
    history: Signals, periods: Ints, expected: Expected, seasons: tuple[int, ...]
) -> Floats:
    """[column, period, place], of what is known before each period. The lags come first, as
    [lag, signal] here, then next door, and then over all places."""
    lags = history.lags(periods, np.zeros_like(history.counts[:, 0]))
    everywhere = np.broadcast_to(lags[:, 0].mean(axis=-1, keepdims=True), lags[:, 0].shape)
    shape, (risk, log_mean) = (
        lags.shape[-2:],
        np.moveaxis(expected.outcomes[:, :, :2], (3, 2), (0, 1)),
    )
    chances = expit(np.moveaxis(expected.propensity, -1, 0))
    learned = with_neighbours(history.task.graph, np.r_[expit(risk), log_mean, chances])
    most = min(MAX_HARMONICS, history.task.train_periods // PERIODS_PER_HARMONIC)
    parts = (
        *(lags[:, 0], lags[:, 1], everywhere),
        history.context(periods, periods),
        harmonics(periods, seasons, most)[..., None] + np.zeros(shape[1]),
        learned,
    )
    return np.concatenate([one.reshape(-1, *shape) for one in parts], dtype=np.float32)


def same_period_columns(history: Signals, periods: Ints, treatment: int) -> Floats:
    """What else a treatment may have answered in its own period, here and next door. One that is
    set before the period can answer only the others that are."""
    task = history.task
    own, names = task.treatments[treatment], np.array(task.treatment_names)
    hidden = [own.event_type, *task.mediators_of(own.event_type)]
    is_before = np.array([one.first_lead <= own.first_lead for one in task.treatments])
    parts = [history.doses[is_before & ~np.isin(names, hidden)][:, periods]]
    if own.first_lead:
        counted = np.array(task.types)[counted_types(task)]
        parts.append(np.log1p(history.counts[~np.isin(counted, hidden)][:, periods]))
        covariates = np.moveaxis(history.covariates[periods], -1, 0)
        parts.append(covariates[~np.isin(task.covariates, hidden)])
    both = with_neighbours(task.graph, np.concatenate(parts, dtype=np.float32))
    return both.reshape(2 * both.shape[1], *both.shape[2:])


def harmonics(periods: Ints, seasons: tuple[int, ...], most: int) -> Floats:
    """[term, period]: sines and cosines of each season."""
    turns = [n / length for length in seasons for n in range(1, min(length // 2, most) + 1)]
    angles = 2 * np.pi * np.outer(turns, periods)
    return np.concatenate([np.sin(angles), np.cos(angles)])


def shape_columns(projection: "Projection", inputs: Floats, targets: Floats) -> Floats:
    """Steps in the inputs, and products of them, that explain what the projection leaves of any
    target. Choosing for the doses as well as the outcome is double selection (Belloni, Chernozhukov
    and Hansen 2014). All are [..., period, place]."""
    weights = projection.weights.ravel()
    left = projection.residuals(targets).reshape(len(targets), -1)
    centred = projection.centred(inputs)
    squashed = np.tanh(centred / (2 * centred.std(axis=(1, 2), keepdims=True) + 1e-9))
    first, second = np.triu_indices(min(len(inputs), MAX_MULTIPLIED))
    products, kept = squashed[first] * squashed[second], inputs[:0]
    inputs = np.r_[inputs, centred]
    orders, basis = np.argsort(inputs.reshape(len(inputs), -1)), left[:0]
    for _ in range(ROUNDS):
        steps = [
            one > one.flat[_best_split(left * weights, by)]
            for one, by in zip(inputs, orders, strict=True)
        ]
        tried, products = np.r_[steps, products], products[:0]
        new = projection.residuals(tried).reshape(len(tried), -1)
        new -= new @ (basis * weights).T @ basis
        for _ in range(SHAPES_PER_ROUND):
            z = abs(new @ (left * weights).T) / np.sqrt(new**2 @ ((left * weights) ** 2).T + 1e-6)
            if z.max() < MIN_Z:
                break
            best = int(z.max(axis=1).argmax())
            unit = new[best] / np.sqrt(new[best] ** 2 @ weights)
            new, left = (one - np.outer(one @ (unit * weights), unit) for one in (new, left))
            kept, basis = np.r_[kept, tried[[best]]], np.r_[basis, [unit]]
    return kept


def _best_split(scores: Floats, order: Ints) -> int:
    """The row at which the sums of [target, row], in this order, stray furthest from 0."""
    sums = np.cumsum(scores[:, order], axis=1) / np.linalg.norm(scores, axis=1, keepdims=True).clip(
        1e-20
    )
    shares = np.linspace(0.01, 0.99, len(order))
    return int(order[np.argmax(np.sum(sums**2, axis=0) / (shares * (1 - shares)))])


class Projection:
    """Weighted ridge regression on [column, period, place], with a mean for each place and, if
    `by_period`, for each period. Targets are [target, period, place]."""

    def __init__(self, columns: Floats, weights: Floats, *, by_period: bool = False) -> None:
        self.weights, self.by_period = weights.astype(np.float32), by_period
        self.place_means = self._means(columns, -2)
        self.columns = self.centred(columns).reshape(len(columns), -1)
        self.gram = self._grams.sum(axis=0, dtype=np.float64)
        rows, diagonal = np.count_nonzero(weights), np.diag(self.gram)
        ridge = max((len(columns) / rows * ROWS_PER_COLUMN) ** 2 / 100, 1e-4)
        # A column that the means absorb is left with rounding errors, which must not be fitted.
        self.gram += np.diag(ridge * diagonal + 1e-7 * weights.sum())

    def centred(self, values: Floats) -> Floats:
        values = values - self._means(values, -2)
        for _ in range(SWEEPS * self.by_period):
            values -= self._means(values, -1)
            values -= self._means(values, -2)
        return values

    def coefficients(
        self, targets: Floats, kept: Ints | slice = slice(None), precisions: Floats | float = 0
    ) -> Floats:
        """[target, column], of the `kept` columns, which may have normal priors."""
        weighted = (self.centred(targets.astype(np.float32)) * self.weights).reshape(
            len(targets), -1
        )
        right = (self.columns @ weighted.T)[kept]
        return np.asarray(
            solve(
                self.gram[kept][:, kept] + np.eye(len(right)) * precisions, right, assume_a="sym"
            ).T,
            np.float32,
        )

    def residuals(self, targets: Floats, kept: Ints | slice = slice(None)) -> Floats:
        fitted = self.coefficients(targets, kept) @ self.columns[kept]
        return np.asarray(self.centred(targets.astype(np.float32)) - fitted.reshape(targets.shape))

    def held_out(self, targets: Floats, ridges: int = len(RIDGES)) -> Floats:
        """The fit to each run of periods from the others, trying so many of the ridges. Places move
        together, so leaving out one row would hide little."""
        left = self.centred(targets.astype(np.float32)).reshape(len(targets), -1)
        for run, slopes in zip(self._runs, self._cross_validated(targets, ridges), strict=True):
            left[:, run] -= slopes @ self.columns[:, run]
        shares = self.by_period * self.weights / (self.weights.sum(axis=1, keepdims=True) + 1e-20)
        return np.asarray(targets - left.reshape(targets.shape) / np.maximum(1 - shares, 0.1))

    def regression(self, targets: Floats) -> "Regression":
        """To forecast by: the mean of the cross-validated fits."""
        coefficients = self._cross_validated(targets, len(RIDGES)).mean(axis=0)
        explained = np.tensordot(coefficients, self.place_means, 1)
        return Regression(coefficients, self._means(targets, -2) - explained)

    def _cross_validated(self, targets: Floats, ridges: int) -> Floats:
        """[run, target, column]: fits without each run, at each target's best ridge."""
        weighted = self.centred(targets.astype(np.float32)) * self.weights
        weighted = weighted.reshape(len(targets), -1)
        rights = np.array([self.columns[:, run] @ weighted[:, run].T for run in self._runs])
        others = rights.sum(axis=0) - rights
        fits = np.array(
            [
                [cho_solve(*both, check_finite=False) for both in zip(row, others, strict=True)]
                for row in self._factors[:ridges]
            ]
        )
        best = np.sum(fits * (self._grams @ fits - 2 * rights), axis=(1, 2)).argmin(axis=0)
        return fits[best, :, :, np.arange(len(best))].swapaxes(0, 1).astype(np.float32)

    @cached_property
    def _runs(self) -> list[slice]:
        """Of the flattened rows."""
        periods, places = self.weights.shape
        ends = np.linspace(0, periods, FOLDS + 1).astype(int) * places
        return list(map(slice, ends[:-1], ends[1:]))

    @cached_property
    def _grams(self) -> Floats:
        """[run, column, column]"""
        rooted = (self.columns[:, run] * np.sqrt(self.weights.ravel()[run]) for run in self._runs)
        return np.array([rows @ rows.T for rows in rooted])

    @cached_property
    def _factors(self) -> list[list[tuple[Floats, bool]]]:
        """For each ridge, Cholesky's factor of the Gram matrix without each run."""
        without, penalty = self.gram - self._grams, np.diag(np.diag(self.gram))
        return [
            [cho_factor((one + ridge * penalty).astype(np.float32)) for one in without]
            for ridge in RIDGES
        ]

    def _means(self, values: Floats, axis: int) -> Floats:
        totals = np.einsum(f"ktp,tp->k{'pt'[axis + 2]}", values, self.weights)
        return np.expand_dims(totals / (self.weights.sum(axis=axis) + 1e-20), axis)


@dataclass(frozen=True)
class Regression:
    coefficients: Floats
    """[target, column]"""
    intercepts: Floats
    """[target, 1, place]"""

    def predict(self, columns: Floats) -> Floats:
        return np.asarray(np.tensordot(self.coefficients, columns, 1) + self.intercepts)
