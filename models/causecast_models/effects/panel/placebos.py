"""How far a treated cluster's gap would stray by chance, judged from the controls put in its place
(Conley and Taber 2011)."""

from collections.abc import Iterator

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.panel.data import divide
from causecast_models.effects.panel.fit import Fit
from causecast_models.effects.panel.timing import Timing

RELATIVE_NOISE = np.array([0, 0.03, 0.1, 0.3, 1, 3, 10, 100])
"""The values tried for the ratio of noise that grows with size to noise that averages out, in a
control of middling size. The grid is a judgement, not tuned."""
MAX_WORK = 30_000_000
"""Treated clusters times cells. Past it, only some of the controls stand in."""
MIN_STAND_INS = 30


def placebo_sums(
    timing: Timing, fit: Fit, exposures: Floats, is_needed: Bools
) -> Iterator[tuple[Ints, Floats]]:
    """For each treated cluster, the summaries in which it `is_needed`, [summary, cluster], and the
    sums of gaps that others would add in its place, at its scale. Those are [row, cluster], with
    NaN for the clusters that cannot stand in."""
    panel, codes = timing.panel, timing.panel.cluster_codes
    members = np.flatnonzero(is_needed.sum(axis=0)[timing.own(codes)])
    if not members.size:
        return
    parts = set(zip(codes[members].tolist(), panel.starts[members].tolist(), strict=True))
    clusters = np.unique(codes)
    stride = min(-(-len(parts) * panel.outcome.size // MAX_WORK), len(clusters) // MIN_STAND_INS)
    others = np.flatnonzero(np.isin(codes, clusters[:: -max(stride, 1)]))
    for cluster in dict.fromkeys(codes[members].tolist()):
        rows, own = np.flatnonzero(is_needed[:, cluster]), members[codes[members] == cluster]
        stand_ins = others[codes[others] != cluster]
        found, positions = np.unique(codes[stand_ins], return_inverse=True)
        scaled = []
        for start in np.unique(panel.starts[own]):
            units = own[panel.starts[own] == start]
            gaps, theirs = fit.placebos(units, stand_ins)
            matrix = timing.by_period(np.full(len(units), 1 / len(units)), units)
            sums, sizes = timing.accumulate(matrix @ gaps), timing.accumulate(abs(matrix) @ theirs)
            ours, sizes = exposures[np.ix_(rows, units)], sizes[rows]
            share = divide(1 - fit.is_refitted, max(stride, 1) * sizes.sum(axis=1, keepdims=True))
            measures = np.zeros((len(found), len(rows), 4))
            terms = [sums[rows], *_measures(sizes, fit.noise[stand_ins], share)]
            np.add.at(measures, positions, np.transpose(terms))
            own_measures = np.sum(_measures(ours, fit.noise[units], share), axis=-1)
            scaled.append(_rescale(measures.T, own_measures))
        result = np.full((len(rows), clusters[-1] + 1), np.nan)
        result[:, found] = np.where(np.isnan(scaled).all(axis=0), np.nan, np.nansum(scaled, axis=0))
        yield rows, result


def _measures(exposures: Floats, noise: Floats, share: Floats) -> list[Floats]:
    """In proportion to a sum's variance if its cells were independent, and to its standard
    deviation if they moved as one. Last is how much of the comparison it is, or would be."""
    return [exposures * noise**2, exposures * noise, exposures * share]


def _rescale(measures: Floats, own_measures: Floats) -> Floats:
    """Controls differ from the treated in size, so each placebo's variance is modelled as
    s^2 (v + r m^2), after Ferman and Pinto (2019). The ratio r is averaged by its likelihood."""
    sums, variances, sizes, leverages = measures
    own_variance, own_size, own_leverage = own_measures
    pool = (variances > 0) & (leverages < 1 - 1e-9)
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
