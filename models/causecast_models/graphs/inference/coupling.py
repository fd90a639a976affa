"""What a variable would have been under other parents, given what it was.

Probabilities alone do not say, so a monotone coupling is assumed: a value moves only in the
direction in which its distribution does. A number keeps its scaled residual, and a count or an
ordered category its quantile. Any other category keeps its state as often as the two distributions
allow, and changes only to a state that has become likelier. For two states these rules agree.
A file that states a table also gives its states an order. Labels in data have none.
"""

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.graphs.mechanisms.mechanism import Mechanism, Mixture

ASSUMPTION = (
    "This assumes a monotone coupling: a variable changes only in the direction in which its "
    "probabilities do."
)
_ALMOST_ONE = 1 - 1e-12


def joint(before: Floats, after: Floats, ordered: bool) -> Floats:
    """[..., state, state] from two distributions, [..., state]."""
    p, q = before[..., :, None], after[..., None, :]
    if ordered:
        upto_p, upto_q = p.cumsum(axis=-2), q.cumsum(axis=-1)
        overlap = np.minimum(upto_p, upto_q) - np.maximum(upto_p - p, upto_q - q)
        return np.where(overlap > 1e-15, overlap, 0)
    kept = np.minimum(before, after)
    lost, gained = (before - kept)[..., :, None], (after - kept)[..., None, :]
    moved = lost * gained / (gained.sum(axis=-1, keepdims=True) + 1e-300)
    return np.asarray(moved + kept[..., None] * np.eye(kept.shape[-1]))


def follow(
    mechanism: Mechanism, before: Floats, after: Floats, values: Floats | Ints, uniforms: Floats
) -> Floats | Ints:
    """Draw each row's new value. `before` and `after` come from `Mechanism.predict`."""
    if mechanism.mixture:
        return _follow_mixture(mechanism.mixture, before, after, values, uniforms)
    if not mechanism.states:
        return np.asarray(after[:, 0] + (values - before[:, 0]) * after[:, 1] / before[:, 1])
    if mechanism.is_stated:
        return _keep_quantile(before, after, values.astype(int), uniforms)[0]
    return _keep_state(before, after, values.astype(int), uniforms)


def _keep_quantile(p: Floats, q: Floats, states: Ints, uniforms: Floats) -> tuple[Ints, Floats]:
    """The new states, and where each quantile falls within its new state."""
    rows = np.arange(len(states))
    quantiles = p.cumsum(axis=1)[rows, states] - (1 - uniforms) * p[rows, states]
    new = np.sum(q.cumsum(axis=1)[:, :-1] <= quantiles[:, None], axis=1)
    within = 1 - (q.cumsum(axis=1)[rows, new] - quantiles) / (q[rows, new] + 1e-300)
    return new, within.clip(0, _ALMOST_ONE)


def _keep_state(p: Floats, q: Floats, states: Ints, uniforms: Floats) -> Ints:
    rows = np.arange(len(states))
    beyond = uniforms * p[rows, states] - q[rows, states]
    gained = np.maximum(q - p, 0).cumsum(axis=1)
    share = beyond / np.maximum(p[rows, states] - q[rows, states], 1e-300)
    moved = np.sum(gained[:, :-1] <= np.maximum(share, 0)[:, None] * gained[:, -1:], axis=1)
    return np.where(beyond > 0, moved, states)


def _follow_mixture(
    mixture: Mixture, before: Floats, after: Floats, values: Floats | Ints, uniforms: Floats
) -> Floats:
    """The components are put in order of size, and the value keeps its quantile among them."""
    masses, part = mixture.point_masses, mixture.continuous
    sizes = np.r_[masses, [np.mean(part.observed_range)] if part else []]
    order, gaps = np.argsort(sizes), abs(values[:, None] - masses)
    was = np.where((gaps.min(axis=1) > 0) & bool(part), len(masses), gaps.argmin(axis=1))
    weights = before[:, 3:][:, order], after[:, 3:][:, order]
    if part and part.regression:
        residuals = part.regression.residuals
        ranks = np.searchsorted(residuals, (values - before[:, 1]) / before[:, 2]) / len(residuals)
        uniforms = np.where(was == len(masses), ranks.clip(1e-6, 1 - 1e-6), uniforms)
    picks, within = _keep_quantile(*weights, np.argsort(order)[was], uniforms)
    now = order[picks]
    if not part:
        return np.asarray(sizes[now])
    kept = follow(part, before[:, 1:3], after[:, 1:3], values, uniforms)
    amounts = np.where(was == len(masses), kept, part.sample(after[:, 1:3], within))
    low, high = part.observed_range
    return np.where(now == len(masses), amounts.clip(low, high), sizes[now])
