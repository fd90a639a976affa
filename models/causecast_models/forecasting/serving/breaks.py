"""Following a place whose level has jumped, as when it closes or a campaign begins.

The networks have seldom seen that, and would take months to believe it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, expit, softmax, xlogy

from causecast_models.arrays import Bools, Floats

# Judgements, not tuned.
PRIOR_LOG_ODDS = -10
SHORTEST_RUN = 3
TAIL = 4
"""Above this, a period's deviance counts only logarithmically, so one burst is not a break."""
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
    half_life: int


def follow_breaks(
    logits: Floats, log_means: Floats, dispersions: Floats, past: Past, threshold: int
) -> tuple[Floats, Floats]:
    """Average each [origin, place] forecast with four candidates, as the past counts favour them.

    A candidate is the level since a rise or a fall, flat or varying in step with the forecasts.
    """

    def deviance(means: Floats) -> Floats:
        y, r = past.counts, 1 / dispersions[..., None]
        half_deviance = xlogy(y, y / means) - (y + r) * np.log((y + r) / (means + r))
        return np.asarray(past.counted * TAIL * np.log1p(half_deviance / TAIL))

    expected = np.exp(log_means)[..., None] * past.relative_means
    errors = past.counted * (np.log1p(past.counts) - np.log1p(expected))
    since = past.counted & np.repeat([_run_above(errors), _run_above(-errors)], 2, axis=0)
    profiles = np.stack([np.ones_like(expected), past.relative_means] * 2)
    lengths = since.sum(axis=-1)
    is_long = lengths >= SHORTEST_RUN
    discount = 0.5 ** (np.arange(since.shape[-1]) / np.array([np.inf, past.half_life] * 2)[:, None])
    shares = since * discount[:, None, None]
    events = np.sum(shares * past.counts, axis=-1) + PRIOR_EVENTS
    levels = events / np.where(is_long, np.sum(shares * profiles, axis=-1), 1)
    evidence = np.sum(
        since * (deviance(expected) - deviance(levels[..., None] * profiles)), axis=-1
    )
    odds = np.where(is_long, PRIOR_LOG_ODDS + evidence, -np.inf)
    # A spell of unknown length that has run n periods outlasts h more with chance n / (n + h).
    lasting = softmax([np.zeros_like(logits), *odds], axis=0)[1:] * lengths / (lengths + past.lead)
    weights = np.stack([1 - lasting.sum(axis=0), *lasting])

    shapes = 1 / (dispersions + 1 / events)
    chances = betainc(threshold, shapes, levels / (levels + shapes))

    def average(own: Floats, candidates: Floats) -> Floats:
        return np.asarray(np.log(np.sum(weights * np.stack([own, *candidates]), axis=0) + TINY))

    return (
        average(expit(logits), chances) - average(expit(-logits), 1 - chances),
        average(np.exp(log_means), levels),
    )


def _run_above(errors: Floats) -> Bools:
    """Mark the latest periods over which the errors are most clearly positive."""
    lengths = np.arange(1, errors.shape[-1] + 1)
    cusum = np.cumsum(errors, axis=-1) / np.sqrt(lengths)
    longer = cusum[..., SHORTEST_RUN - 1 :].argmax(axis=-1, keepdims=True)
    return np.asarray(lengths <= SHORTEST_RUN + longer)
