"""How strongly each measured covariate confounds, as a yardstick for one that was not measured.

Without a covariate, the outcome's model and the balancing weights each become their own regression
on the other covariates (Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis 2022). Both regressions
are additive splines within each arm, so one Gram matrix gives every covariate's loss.
"""

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.binary.estimands import inverse_weights
from causecast_models.effects.binary.thinned import Thinned
from causecast_models.effects.encoding import Encoding
from causecast_models.sensitivity import Strength, Strengths
from causecast_models.stats.design import Design

KNOTS = (0.1, 0.35, 0.65, 0.9)
"""Quantiles, at which a numeric covariate's line may bend."""
ROWS_PER_TERM = 10
"""The usual rule of thumb. With fewer in an arm, the lines stay straight."""
MAX_TERMS = 600
RIDGE = 1e-3
"""Worth a thousandth of a row. It only lets a category keep a column for each level."""


def measure_strengths(thinned: Thinned, encoding: Encoding, estimand: str) -> Strengths:
    sample = thinned.sample
    # The score's weights, since a matching's also vary with the luck of who is nearest.
    weights = inverse_weights(sample, thinned.logits, estimand)[0] / sample.sampling
    for arm in sample.arms:
        weights[arm] /= np.average(weights * arm, weights=sample.sampling)
    matrix, origins = _splines(sample.design, min(int(arm.sum()) for arm in sample.arms))
    sources = [set(), *encoding.sources]
    members = [np.array([name in sources[one] for one in origins]) for name in encoding.columns]
    losses, short_squares, residual = np.zeros(len(members)), np.zeros(len(members)), 0.0
    for arm in sample.arms:
        shares, own = sample.sampling[arm] / len(arm), weights[arm]
        fit = _Additive(matrix[:, arm], sample.sampling[arm], members)
        parts, noise = fit.parts(sample.outcome[arm] - sample.outcome.mean())
        losses += parts**2 @ shares - fit.freedoms * noise / len(arm)
        residual += noise * shares.sum()
        short = np.broadcast_to(own, parts.shape)
        if np.ptp(own) > 1e-9:
            # Weights are products of the covariates' parts, so it is their logarithms that add up.
            # The fit is closest where they are large, as their mean square is decided there.
            fit = _Additive(matrix[:, arm], sample.sampling[arm] * own / own.mean(), members)
            short = own * np.exp(np.clip(-fit.parts(np.log(own + 1e-300))[0], -30, 30))
        short_squares += short**2 @ shares / (short @ shares) ** 2
    noise = max(thinned.residual_variance or residual, 1e-12 * sample.outcome.var())
    square = float(np.average(weights**2, weights=sample.sampling))
    gains = np.maximum([losses / noise, square / short_squares - 1], 0).round(12).tolist()
    return Strengths(float(np.sqrt(noise * square)), tuple(map(Strength, encoding.columns, *gains)))


def _splines(design: Design, rows: int) -> tuple[Floats, Ints]:
    """[term, row], and the row of the design's matrix that each term comes from."""
    numeric = 1 + np.flatnonzero(~design.is_binary)
    if len(design.matrix) + len(KNOTS) * len(numeric) > min(rows / ROWS_PER_TERM, MAX_TERMS):
        numeric = numeric[:0]
    values = design.matrix[numeric]
    bends = np.abs(values - np.quantile(values, KNOTS, axis=1, keepdims=True))
    origins = np.r_[np.arange(len(design.matrix)), np.tile(numeric, len(KNOTS))]
    return np.vstack([design.matrix, *bends]), origins


class _Additive:
    """Weighted least squares on [term, row]. `members` say which terms each covariate has."""

    def __init__(self, matrix: Floats, weights: Floats, members: list[Bools]) -> None:
        self._matrix, self._weights, self._members = matrix, weights, members
        rooted = matrix * np.sqrt(weights)
        gram = rooted @ rooted.T
        self._inverse = inverse = np.linalg.inv(gram + RIDGE * np.eye(len(gram)))
        self._precisions = [np.linalg.inv(inverse[np.ix_(own, own)]) for own in members]
        covariance, pairs = inverse @ gram @ inverse, zip(members, self._precisions, strict=True)
        self.freedoms = np.array([np.sum(one * covariance[np.ix_(own, own)]) for own, one in pairs])
        self._residual_freedom = max(len(weights) - np.sum(inverse * gram), 1)

    def parts(self, target: Floats) -> tuple[Floats, float]:
        """[covariate, row]: the fit less the fit without that covariate. Then the noise."""
        coefficients = self._inverse @ (self._matrix @ (self._weights * target))
        changes = [
            self._inverse[:, own] @ precision @ coefficients[own]
            for own, precision in zip(self._members, self._precisions, strict=True)
        ]
        errors = self._weights @ np.square(target - coefficients @ self._matrix)
        parts = np.reshape(changes, (-1, len(coefficients))) @ self._matrix
        return parts, float(errors / self._residual_freedom)
