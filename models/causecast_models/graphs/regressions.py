"""The two regressions behind a mechanism. Each gives its log likelihood, less a charge for size."""

import math

import numpy as np
from scipy.special import log_softmax

from causecast_models.arrays import Floats, Ints
from causecast_models.graphs.mechanisms import WIDEST, Basis, Regression

NOISE_POINTS = 1_000
CHARGE = 1.5
"""For a coefficient. It is light, near Akaike's: a shape that is too stiff gives confident wrong
answers, and one that is too loose only wider intervals."""


def fit_numbers(basis: Basis, columns: Floats, values: Floats) -> tuple[float, Regression]:
    """The noise has one size, unless the data clearly shows that it varies with the parents."""
    rows, width = columns.shape
    even = _fit_given_scale(basis, columns, values, np.zeros(width), varies=False)
    if width == 1 or rows < 10 * width:
        return even
    logs, varied = np.zeros(width), even
    for _ in range(4):
        sizes = np.abs(values - columns @ varied[1].coefficients[:, 0])
        sizes = sizes / (sizes.mean() + 1e-300)
        for _ in range(4):
            # Scoring for a gamma regression with a log link.
            ratios = sizes / np.exp((columns @ logs).clip(-WIDEST, WIDEST))
            step = np.linalg.solve(
                columns.T @ columns + 1e-6 * np.eye(width), columns.T @ (ratios - 1)
            )
            logs += step / max(np.abs(columns @ step).max() / 2, 1)
        varied = _fit_given_scale(basis, columns, values, logs.copy(), varies=True)
    # Heavy tails alone would look like uneven noise to the normal likelihood.
    sizes = np.abs(values - columns @ even[1].coefficients[:, 0])
    explained = columns @ np.linalg.lstsq(columns, sizes - sizes.mean(), rcond=None)[0]
    is_clear = (
        rows * explained.var()
        > (width - 1) * math.log(rows) * (sizes.var() + 1e-300) + 1e-9 * values.var()
    )
    return varied if is_clear and varied[0] > even[0] else even


def _fit_given_scale(
    basis: Basis, columns: Floats, values: Floats, logs: Floats, *, varies: bool
) -> tuple[float, Regression]:
    rows, width = columns.shape
    scales = np.exp((columns @ logs).clip(-WIDEST, WIDEST))
    weighted = columns / scales[:, None]
    inverse = np.linalg.inv(weighted.T @ weighted + 1e-8 * np.eye(width))
    slopes = inverse @ weighted.T @ ((values - values.mean()) / scales)
    slopes[0] += values.mean()
    residuals = (values - columns @ slopes) / scales
    leverage = np.minimum(np.sum(weighted @ inverse * weighted, axis=1), 0.99)
    influence = np.zeros((rows, width, 2))
    influence[:, :, 0] = weighted @ inverse * (residuals / (1 - leverage))[:, None]
    moving = columns[:, : width if varies else 1]
    surprise = np.abs(residuals) / (np.abs(residuals).mean() + 1e-300) - 1
    influence[:, : moving.shape[1], 1] = np.linalg.pinv(moving).T * surprise[:, None]
    covariance = influence.reshape(rows, -1).T @ influence.reshape(rows, -1)
    # A combination that no row shows must come out as unknown, not as zero.
    covariance[::2, ::2] += 1e-16 * inverse @ inverse * values.var()
    # The mean is in the user's units and the log scale in none, so each is first made near 1.
    units = np.sqrt(np.diag(covariance)) + 1e-150
    spread = units[:, None] * _root(covariance / np.outer(units, units))
    shares = np.array_split(np.sort(residuals), min(rows, NOISE_POINTS))
    noise = np.array([share.mean() for share in shares])
    variance = residuals.var() + 1e-12 * values.var() + 1e-300
    fit = -rows / 2 * math.log(variance) - np.log(scales).sum() - CHARGE * (width + moving.shape[1])
    return float(fit), Regression(
        basis, np.column_stack([slopes, logs]), spread, noise - noise.mean()
    )


def fit_states(basis: Basis, columns: Floats, codes: Ints, states: int) -> tuple[float, Regression]:
    """Multinomial logistic regression by Newton's method, under a loose normal prior."""
    ridge, truth = 0.01, codes[:, None] == np.arange(states)
    coefficients = np.zeros((columns.shape[1], states))

    def likelihood(values: Floats) -> float:
        return float(
            log_softmax(columns @ values, axis=1)[truth].sum() - ridge / 2 * np.sum(values**2)
        )

    for _ in range(50):
        chances = np.exp(log_softmax(columns @ coefficients, axis=1))
        joint = (columns[:, :, None] * chances[:, None, :]).reshape(len(columns), -1)
        information = ridge * np.eye(coefficients.size) - joint.T @ joint
        for state in range(states):
            information[state::states, state::states] += columns.T @ joint[:, state::states]
        gradient = columns.T @ (truth - chances) - ridge * coefficients
        step = np.linalg.solve(information, gradient.ravel()).reshape(coefficients.shape)
        before = likelihood(coefficients)
        while (after := likelihood(coefficients + step)) < before - 1e-7:
            step /= 2
        coefficients += step
        if after - before < 1e-6:
            break
    return after - CHARGE * coefficients[:, 1:].size, Regression(
        basis, coefficients, _root(np.linalg.inv(information)), np.zeros(0)
    )


def _root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))
