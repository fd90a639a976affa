"""Following a place whose level has jumped, as when it closes or a campaign begins.

The networks have seldom seen that, and would take months to believe it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, expit, softmax, xlogy

from causecast_models.arrays import Bools, Floats

PRIOR_LOG_ODDS = -10
SHORTEST_RUN = 3
TAIL = 4
"""Past this, a period's cost in log likelihood grows only as its log, so a burst is no break."""
HALF_LIFE = 4
"""A rival with the forecasts' rhythm forgets fast, as they creep toward the new level too."""
PRIOR_EVENTS = 0.5
TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Past:
    """[origin, place, age]: the periods whose outcomes each origin knows, the latest first."""

    counts: Floats
    counted: Bools
    relative_means: Floats
    """The networks' forecasts for them, as multiples of the origin's own."""
    lead: int


def follow_breaks(
    logits: Floats, log_means: Floats, dispersions: Floats, past: Past, threshold: int
) -> tuple[Floats, Floats]:
    """Average each [origin, place] forecast with four rivals, as the past counts favour them.

    A rival is the level since a rise or a fall, either flat or with the forecasts' rhythm.
    """

    def surprise(means: Floats) -> Floats:
        y, r = past.counts, 1 / dispersions[..., None]
        half_deviance = xlogy(y, y / means) - (y + r) * np.log((y + r) / (means + r))
        return np.asarray(past.counted * TAIL * np.log1p(half_deviance / TAIL))

    foreseen = np.exp(log_means)[..., None] * past.relative_means
    errors = past.counted * (np.log1p(past.counts) - np.log1p(foreseen))
    since = past.counted & np.repeat([_run_above(errors), _run_above(-errors)], 2, axis=0)
    rhythms = np.stack([np.ones_like(foreseen), past.relative_means] * 2)
    lengths = since.sum(axis=-1)
    is_long = lengths >= SHORTEST_RUN
    fading = 0.5 ** (np.arange(since.shape[-1]) / np.array([np.inf, HALF_LIFE] * 2)[:, None])
    shares = since * fading[:, None, None]
    events = np.sum(shares * past.counts, axis=-1) + PRIOR_EVENTS
    levels = events / np.where(is_long, np.sum(shares * rhythms, axis=-1), 1)
    evidence = np.sum(since * (surprise(foreseen) - surprise(levels[..., None] * rhythms)), axis=-1)
    odds = np.where(is_long, PRIOR_LOG_ODDS + evidence, -np.inf)
    # A spell of unknown length that has run n periods outlasts h more with chance n / (n + h).
    lasting = softmax([np.zeros_like(logits), *odds], axis=0)[1:] * lengths / (lengths + past.lead)
    weights = np.stack([1 - lasting.sum(axis=0), *lasting])

    shapes = 1 / (dispersions + 1 / events)
    chances = betainc(threshold, shapes, levels / (levels + shapes))

    def average(own: Floats, rivals: Floats) -> Floats:
        return np.asarray(np.log(np.sum(weights * np.stack([own, *rivals]), axis=0) + TINY))

    return (
        average(expit(logits), chances) - average(expit(-logits), 1 - chances),
        average(np.exp(log_means), levels),
    )


def _run_above(errors: Floats) -> Bools:
    """Mark the latest periods over which the errors are most clearly positive."""
    lengths = np.arange(1, errors.shape[-1] + 1)
    lean = np.cumsum(errors, axis=-1) / np.sqrt(lengths)
    longer = lean[..., SHORTEST_RUN - 1 :].argmax(axis=-1, keepdims=True)
    return np.asarray(lengths <= SHORTEST_RUN + longer)
