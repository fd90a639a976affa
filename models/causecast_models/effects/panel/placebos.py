"""How far a treated cluster's gap would stray by chance, judged from the controls put in its place
(Conley and Taber 2011)."""

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.panel.fit import Fit, Placebos
from causecast_models.effects.panel.timing import Timing

RELATIVE_NOISE = np.array([0, 0.03, 0.1, 0.3, 1, 3, 10, 100])
"""The values tried for the ratio of noise that grows with size to noise that averages out, in a
control of middling size. The grid is a judgement, not tuned."""


def placebo_sums(timing: Timing, fit: Fit, cluster: int, rows: Ints) -> Floats:
    """[row, cluster]: the sum of gaps that each control would add in this treated cluster's place,
    at its scale. NaN marks those that cannot stand in."""
    panel = timing.panel
    is_member = (
        np.arange(len(panel.units)) if panel.clusters is None else panel.clusters
    ) == cluster
    parts = []
    for group in timing.groups:
        members = np.zeros_like(is_member)
        members[group.units] = is_member[group.units]
        if not members.any():
            continue
        weights = timing.weights(group)
        if (shared := np.isin(rows, weights.rows)).any():
            placebos = fit.placebos(group, weights.matrix[np.isin(weights.rows, rows)])
            scaled = _rescale(timing, placebos, members, cluster)
            parts.append(np.full((len(rows), scaled.shape[1]), np.nan))
            parts[-1][shared] = scaled
    return np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts, axis=0))


def _rescale(timing: Timing, placebos: Placebos, members: Bools, cluster: int) -> Floats:
    """Controls differ from the treated in size, so each placebo's variance is modelled as
    s^2 (v + r m^2), after Ferman and Pinto (2019). The ratio r is averaged by its likelihood."""
    sums, *measures = np.broadcast_arrays(placebos.sums, *placebos[2:])
    sums, variances, sizes, leverages = (
        timing.panel.sum_by_cluster(values * placebos.pool) for values in (sums, *measures)
    )
    own_variance, own_size, own_leverage = (values @ members for values in measures)
    pool = (variances > 0) & (leverages < 1 - 1e-9)
    pool[:, cluster] = False
    count = np.maximum(pool.sum(axis=1), 1)

    # A control's residual is shrunk by its own part in the comparison.
    rest = np.where(pool, 1 - leverages, 1)
    sums, variances = pool * sums / rest, np.where(pool, variances / rest, 1)
    squares = np.where(pool, sizes**2, 1)
    typical = np.exp(np.log(variances / squares).sum(axis=1) / count)
    ratios = np.multiply.outer(RELATIVE_NOISE, typical)
    models = np.where(pool, variances + ratios[..., None] * squares, 1)
    scales = np.maximum(np.sum(sums**2 / models, axis=-1) / count, 1e-300)
    likelihoods = -(count * np.log(scales) + np.log(models).sum(axis=-1)) / 2
    posterior = np.exp(likelihoods - likelihoods.max(axis=0))
    own = own_variance * (1 + own_leverage) + ratios * own_size**2
    factors = np.einsum("rk,rkc->kc", own * posterior / posterior.sum(axis=0), 1 / models)
    return np.where(pool, sums * np.sqrt(factors), np.nan)
