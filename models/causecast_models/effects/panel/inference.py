"""Standard errors that hold with few treated units, for every summary of every method.

A summary's error has two parts: the treated units' own noise, and that of their comparison. With
three treated clusters or more, the first shows in how those differ from one another. With fewer,
it is taken from placebos among the controls. docs/methods/impact.md has the equations.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.panel.fit import CountNoise, Fit
from causecast_models.effects.panel.placebos import placebo_sums
from causecast_models.effects.panel.timing import OVERALL, Timing
from causecast_models.stats.clusters import LEAST_RESIDUAL_SHARE
from causecast_models.stats.influence import Estimates

MIN_TREATED = 3
NEGLIGIBLE_LEVERAGE = 0.0501
"""Where no cluster is more than a twentieth of its side, the correction is under 3% of the error.
It is then left out, so that the error is the usual large-sample one."""


@dataclass(frozen=True)
class Summaries:
    """Every array is [summary], in the order of `Timing`."""

    values: Floats
    std_errors: Floats
    freedom: Floats
    cells: Floats
    """The denominator: treated unit-periods, for an effect. 0 if the summary does not apply."""
    units: Ints
    uses_placebos: bool
    """For the overall effect."""
    correlation: Floats
    """[summary, summary], among those of the event study."""
    placebos: Floats | None
    """[cluster]: the overall effects of the stand-ins for a lone treated cluster."""

    def estimates(self, rows: Ints | list[int], correlation: Floats | None = None) -> Estimates:
        root = np.eye(len(rows))
        if correlation is not None:
            variances, axes = np.linalg.eigh(correlation)
            root = axes * np.sqrt(np.maximum(variances, 0))
        errors = self.std_errors[rows, None] * root
        return Estimates(tuple(map(str, rows)), self.values[rows], errors, self.freedom[rows])


class _Totals(NamedTuple):
    sums: Floats
    """[summary, treated unit]: weighted sums of gaps."""
    exposures: Floats
    """[summary, treated unit]: cells or, for counts, expected events."""
    cells: Floats
    units: Ints


class _Error(NamedTuple):
    """Of one summary's sum of gaps."""

    influence: Floats
    """[cluster]"""
    variance: float
    freedom: float
    few_shares: Floats | None = None
    """[cluster]: the treated clusters' shares, if they are too few to show their own noise."""


def summarise(timing: Timing, fit: Fit) -> Summaries:
    totals = _totals(timing, fit)
    sums, exposures = totals.sums.sum(axis=1), totals.exposures.sum(axis=1)
    variances, freedom = np.zeros((2, timing.count))
    event_study, few = [], {}
    for row in range(timing.count):
        influence, variances[row], freedom[row], shares = _error(timing, fit, totals, row)
        if row in timing.rows["lags"]:
            event_study.append(influence)
        if shares is not None:
            few[row] = shares

    placebos = None
    if few:
        rows, shares = np.array(list(few)), np.array(list(few.values()))
        for cluster in np.flatnonzero(shares.any(axis=0)).tolist():
            its = rows[shares[:, cluster] > 0]
            stand_ins = np.ma.masked_invalid(placebo_sums(timing, fit, cluster, its))
            variances[its] += stand_ins.var(axis=1).filled(0)
            freedom[its] = np.minimum(freedom[its], np.maximum(stand_ins.count(axis=1) - 1, 1))
            if its[0] == OVERALL and np.count_nonzero(few[OVERALL]) == 1:
                placebos = stand_ins[0].filled(np.nan) / totals.cells[OVERALL]
        if fit.counts:  # More events than expected are also noisier than the controls' were.
            variances[rows] *= np.maximum(1 + sums[rows] / exposures[rows], 1)

    divisor = np.where(totals.cells > 0, totals.cells, np.inf)
    return Summaries(
        values=sums / divisor,
        std_errors=np.sqrt(variances + fit.biases**2) / divisor,
        freedom=freedom,
        cells=totals.cells,
        units=totals.units,
        uses_placebos=OVERALL in few,
        correlation=_correlation(np.array(event_study)),
        placebos=placebos,
    )


def _error(timing: Timing, fit: Fit, totals: _Totals, row: int) -> _Error:
    by_cluster = timing.panel.sum_by_cluster
    total, exposure = totals.sums[row].sum(), totals.exposures[row].sum()
    shares = by_cluster(totals.exposures[row]) / (exposure or 1)
    own, influence = by_cluster(totals.sums[row]) - shares * total, by_cluster(fit.influence[row])
    freedom, unseen = math.inf, 0.0
    if timing.options.variance == "corrected" and totals.cells[row]:
        if 0 < np.count_nonzero(shares) < MIN_TREATED:
            # Each placebo will bring its own comparison's noise. Only what two share is needed.
            shared = influence @ influence * (1 - shares @ shares)
            return _Error(influence, float(shared), freedom, shares)
        loads = by_cluster(fit.loads[row]) / (exposure or 1)
        leverages = loads / (loads.sum() or 1)
        if max(shares.max(), leverages.max()) > NEGLIGIBLE_LEVERAGE:
            own, influence = _unshrink(own, shares), _unshrink(influence, leverages)
        freedom = _freedom((shares, shares), (loads, leverages))
        if fit.counts:
            factor, unseen = _count_scale(fit.counts, row, total, exposure)
            own *= factor
    influence = influence.copy()
    influence[: len(own)] += own
    return _Error(influence, float(influence @ influence) + unseen, freedom)


def _totals(timing: Timing, fit: Fit) -> _Totals:
    sums, exposures = np.zeros((2, timing.count, timing.treated_units))
    cells, units = np.zeros(timing.count), np.zeros(timing.count, int)
    for group in timing.groups:
        rows, matrix, own_cells = timing.weights(group)
        sizes = fit.counts.means[:, group.units] if fit.counts else np.ones((matrix.shape[1], 1))
        sums[rows, group.units] = matrix @ fit.gaps[:, group.units]
        exposures[rows, group.units] = np.abs(matrix) @ sizes
        cells[rows] += group.size * own_cells
        units[rows] += group.size
    return _Totals(sums, exposures, cells, units)


def _unshrink(residuals: Floats, leverages: Floats) -> Floats:
    """A cluster pulls the mean toward itself, which hides that share of its variance."""
    return np.asarray(residuals / np.sqrt(np.maximum(1 - leverages, LEAST_RESIDUAL_SHARE)))


def _freedom(*sides: tuple[Floats, Floats]) -> float:
    """Bell and McCaffrey's (2002) degrees of freedom for each side, from its weights and
    leverages, joined by Satterthwaite's rule. Equal weights on n clusters give n - 1."""
    variance = spread = 0.0
    for weights, leverages in sides:
        pulls = leverages**2 / np.maximum(1 - leverages, LEAST_RESIDUAL_SHARE)
        variance += (part := float(weights @ weights))
        spread += part**2 * min(float(leverages @ leverages + pulls.sum() ** 2 - pulls @ pulls), 1)
    return variance**2 / spread if spread else math.inf


def _count_scale(noise: CountNoise, row: int, total: float, exposure: float) -> tuple[float, float]:
    """A factor for the treated units' residuals, and a variance to add.

    At a rate ratio r, a residual y - r m holds r times the error in a unit's estimated level m,
    and the effect y - m holds all of it. So too for swings in the rate beyond Poisson noise, which
    a treatment that lowers the rate damps. With no events, or none expected, the residuals show
    nothing, and the model's own variance stands in, with that of one more event.
    """
    events, dispersion = total + exposure, noise.dispersion + noise.swings[row]
    level, swings = dispersion * noise.own_level[row], noise.swings[row] * exposure
    if exposure == 0 or events <= 1e-9 * exposure or dispersion == 0:
        return 1.0, level + swings + dispersion * max(events, 1)
    ratio, chance = events / exposure, noise.dispersion * events
    needed = chance + level + max(ratio, 1) ** 2 * swings
    return math.sqrt(needed / (chance + ratio**2 * (level + swings))), 0.0


def _correlation(errors: Floats) -> Floats:
    covariance = errors @ errors.T
    scales = np.sqrt(np.diag(covariance))
    correlation = covariance / np.maximum(np.outer(scales, scales), 1e-300)
    np.fill_diagonal(correlation, 1)
    return np.asarray(correlation)
