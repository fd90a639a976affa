"""The propensity score: an unpenalised logistic regression of treatment on the covariates."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.sample import Sample
from causecast_models.errors import Unanswerable
from causecast_models.progress import Progress
from causecast_models.stats.design import ROWS_PER_BLOCK, invert

MAX_STEPS = 200
HEAD_START_STRIDE = 16
TOLERANCE = 1e-11
"""On the gain in log-likelihood that a Newton step promises, for each row."""


@dataclass(frozen=True)
class Propensity:
    logits: Floats
    scores: Floats
    information: Floats
    """X' diag(e (1 - e)) X, on the design's basis."""
    likelihood_ratio: float
    """Twice the gain in log-likelihood over a constant score."""

    def influence(self, sample: Sample, slopes: Floats) -> Floats:
        """What each row adds, through the fitted score, to a sum of terms that have these
        slopes in their own rows' logits."""
        direction = invert(self.information) @ sample.design.project(slopes)
        return sample.design.combine(direction) * sample.sampling * (sample.treated - self.scores)


def fit_propensity(sample: Sample, progress: Progress) -> Propensity:
    """Newton's method, halving any step that loses likelihood: with rare treatment, whole ones
    diverge. Where covariates separate the arms, scores run toward 0 or 1 and are left there."""
    design, treated, sampling = sample.design, sample.treated, sample.sampling
    share, signs = np.average(treated, weights=sampling), 1.0 - 2 * treated
    null_loss = -len(treated) * (share * np.log(share) + (1 - share) * np.log1p(-share))
    logits = _head_start(sample, progress)
    if logits is None or (start := _evaluate(logits, signs, sampling))[1] > null_loss:
        logits = np.full(len(treated), np.log(share / (1 - share)))
        start = np.full(len(treated), share), null_loss
    scores, loss = start
    for step in range(MAX_STEPS):
        progress("Fitting the propensity score", 1 - 0.7**step)
        information = design.gram(sampling * scores * (1 - scores))
        gradient = design.project(sampling * (treated - scores))
        direction = np.linalg.lstsq(information, gradient, rcond=1e-15)[0]
        change = design.combine(direction)
        while (trial := _evaluate(logits + change, signs, sampling))[1] > loss * (1 + 1e-12):
            change /= 2
        logits += change
        scores, loss = trial
        if gradient @ direction < TOLERANCE * len(treated):
            return Propensity(logits, scores, information, 2 * (null_loss - loss))
    raise Unanswerable(
        "NO_CONVERGENCE",
        "The propensity score does not settle. Drop high powers, or take logarithms of covariates "
        "with extreme values.",
        field="covariates",
    )


def _head_start(sample: Sample, progress: Progress) -> Floats | None:
    """On a large table, the logits from a fit to a few of its rows, and then one step on all rows
    with the curvature of those few. That saves the costliest passes."""
    matrix, rows = sample.design.matrix, np.arange(0, len(sample.rows), HEAD_START_STRIDE)
    if min(np.sum(arm[rows]) for arm in sample.arms) < 100 * len(matrix):
        return None
    try:
        few = fit_propensity(sample.take(rows), progress)
    except Unanswerable:
        return None
    columns = matrix.take(rows, axis=1)
    pull = columns * (HEAD_START_STRIDE * sample.sampling[rows] * few.scores * (1 - few.scores))
    inverse = invert(pull @ columns.T)
    logits = inverse @ (pull @ few.logits) @ matrix
    surprise = sample.sampling * (sample.treated - 0.5 - np.tanh(logits / 2) / 2)
    change = inverse @ (matrix @ surprise) @ matrix
    # The few rows misjudge the curvature for a rare level, and a long step would strand its rows.
    return np.asarray(logits + change if np.abs(change).max() < 1 else logits)


def _evaluate(logits: Floats, signs: Floats, sampling: Floats) -> tuple[Floats, float]:
    """The scores and the negative log-likelihood, from one exponential that cannot overflow."""
    scores, loss = np.empty_like(logits), 0.0
    for start in range(0, len(logits), 8 * ROWS_PER_BLOCK):
        rows = slice(start, start + 8 * ROWS_PER_BLOCK)
        odds = np.exp(-np.abs(logits[rows]))
        loss += sampling[rows] @ (np.log1p(odds) + np.maximum(signs[rows] * logits[rows], 0))
        scores[rows] = np.maximum(odds, logits[rows] > 0) / (1 + odds)
    return scores, float(loss)
