"""Each prediction's own interval, from three variances that add up.

- The noise, whose log is a sparse regression on the prediction and the inputs.
- The posterior variance of the last layer, by Laplace's approximation.
- Past an input's training range, a slope that may differ by as much as the input's usual one.

The held-out errors, over that standard deviation, then give the interval's two multiples.
"""

from dataclasses import dataclass

import numpy as np
import torch

from causecast_models.arrays import Floats, Ints
from causecast_models.networks.castle import Castle
from causecast_models.stats.selection import select_groups

# Judgements, checked by `benchmarks.network_prior`.
MAX_ROWS, STEPS = 10_000, 6
SLAB_SD, PRIOR_CHANCE = 0.7, 0.2
MAX_SQUARE = 12
"""Squared standardised errors are winsorised here, so that no row decides the noise's fit."""


@dataclass(frozen=True)
class ErrorModel:
    """In the target's standard deviations. Only the permitted inputs' columns are read."""

    columns: Ints
    limits: Floats
    """[2, column]: the least and the greatest in training, of the prediction and each input."""
    noise: Floats
    """The coefficients of `_noise_terms`."""
    covariance_root: Floats
    slopes: Floats

    def sd(self, castle: Castle, target: int, rows: Floats) -> Floats:
        values, features = _read(castle, target, rows, self.columns)
        inside = np.clip(values, *self.limits)
        unknown = np.sum((features @ self.covariance_root) ** 2, axis=1)
        beyond = np.square(values - inside)[:, 1:] @ self.slopes**2
        return np.asarray(np.sqrt(np.exp(_noise_terms(inside) @ self.noise) + unknown + beyond))


def fit_error_model(castle: Castle, target: int, fitted: Floats, held_out: Floats) -> ErrorModel:
    columns = np.flatnonzero(castle.mask[:, target, 0].numpy())
    rows, block = fitted[:MAX_ROWS], castle.layout.block(target)
    values, features = _read(castle, target, rows, columns)
    squares = (rows[:, block][:, 0] - values[:, 0]) ** 2 + 1e-12
    # Errors on the rows that were fitted are too small, by about one factor.
    predicted = castle.predict(torch.from_numpy(held_out), target).numpy()
    unseen = np.mean((held_out[:, block] - predicted) ** 2)
    noise = _fit_noise(terms := _noise_terms(values), squares * max(unseen / squares.mean(), 1))

    weighted = features * np.exp(-terms @ noise / 2)[:, None]
    precisions, axes = np.linalg.eigh(weighted.T @ weighted + np.eye(features.shape[1]))
    inputs = torch.from_numpy(rows).requires_grad_()
    (gradients,) = torch.autograd.grad(castle.predict(inputs, target).sum(), inputs)
    return ErrorModel(
        columns=columns,
        limits=np.stack([values.min(axis=0), values.max(axis=0)]),
        noise=noise,
        covariance_root=axes / np.sqrt(np.maximum(precisions, 1)),
        slopes=gradients[:, columns].square().mean(dim=0).sqrt().numpy().astype(np.float64),
    )


def _read(castle: Castle, target: int, rows: Floats, columns: Ints) -> tuple[Floats, Floats]:
    """The prediction beside the inputs; and the last layer's features beside them."""
    hidden = castle.features(x := torch.from_numpy(rows), target).numpy().astype(np.float64)
    values = np.c_[castle.predict(x, target).numpy(), rows[:, columns]].astype(np.float64)
    return values, np.c_[hidden, rows[:, columns], np.ones(len(rows))]


def _noise_terms(values: Floats) -> Floats:
    """Two terms for each value, which let the noise rise on either side, and a constant."""
    squashed = np.arcsinh(values)
    pairs = np.stack([squashed, np.abs(squashed)], -1).reshape(len(values), -1)
    return np.column_stack([pairs, np.ones(len(values))])


def _fit_noise(terms: Floats, squares: Floats) -> Floats:
    """A gamma regression with a log link, by Fisher scoring, with its dispersion from the rows."""
    centred, size = terms[:, :-1] - terms[:, :-1].mean(axis=0), terms.shape[1] - 1
    groups, slopes = list(np.arange(size).reshape(-1, 2)), np.zeros(size)
    information = centred.T @ centred
    for _ in range(STEPS):
        ratios = squares / np.exp(centred @ slopes)
        ratios = np.minimum(ratios / ratios.mean(), MAX_SQUARE)
        dispersion = max(ratios.var(), 2)  # That of normal errors.
        score = centred.T @ ratios + information @ slopes
        scaled = information / dispersion, score / dispersion
        _, found = select_groups(*scaled, groups, np.full(len(groups), PRIOR_CHANCE), SLAB_SD)
        slopes += (found - slopes) / max(np.abs(centred @ (found - slopes)).max() / 2, 1)
    return np.asarray(np.r_[slopes, np.log(np.mean(squares / np.exp(terms[:, :-1] @ slopes)))])
