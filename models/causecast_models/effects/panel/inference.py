"""Standard errors that hold with few treated units, for the methods that compare units.

A summary's error has two parts: the treated units' own noise, and that of their comparison. With
three treated clusters or more, the first shows in how those differ from one another. With fewer,
it is taken from placebos among the controls. docs/methods/impact.md has the equations.
"""

import math

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.panel.data import divide
from causecast_models.effects.panel.fit import CountNoise, Fit, Summaries, largest_first
from causecast_models.effects.panel.placebos import placebo_sums
from causecast_models.effects.panel.scale import Scale
from causecast_models.effects.panel.timing import OVERALL, Timing
from causecast_models.stats.clusters import MIN_RESIDUAL_SHARE

MIN_TREATED = 2.5
"""Effective clusters, 1 / sum(shares^2), so that three need to be of much the same size."""
MAX_FEW = 10
"""More treated clusters than this show their own noise, however unequal they are."""
NEGLIGIBLE_LEVERAGE = 0.0501
"""Where no cluster is more than a twentieth of its side, the correction is under 3% of the error.
It is then left out, so that the error is the usual large-sample one."""


def summarise(timing: Timing, scale: Scale, fit: Fit) -> Summaries:
    panel, cells, by_cluster = timing.panel, timing.cells(), timing.panel.sum_by_cluster
    own_sums = timing.by_unit(fit.gaps * timing.own(panel.weights))
    exposures = timing.by_unit(timing.own(fit.exposures), signed=False)
    sums, totals = own_sums.sum(axis=1), exposures.sum(axis=1)
    expected = exposures
    if panel.amounts is not None:  # A larger amount is expected to do more, so that is no noise.
        amounts = np.where(timing.affected, np.abs(timing.own(panel.amounts)), 1)
        expected = timing.by_unit(timing.own(fit.exposures) * amounts, signed=False)
    variances, freedom = np.zeros(timing.count), np.full(timing.count, math.inf)
    is_few = np.zeros((timing.count, len(by_cluster(exposures[0]))), bool)
    event_study = []
    for row in range(timing.count):
        shares = by_cluster(expected[row]) / (expected[row].sum() or 1)
        own = by_cluster(own_sums[row]) - shares * sums[row]
        influence, kept = by_cluster(fit.influence[row]).copy(), 1.0
        is_corrected = timing.options.variance == "corrected" and cells[row]
        if is_corrected and shares @ shares > 1 / MIN_TREATED and np.sum(shares > 0) <= MAX_FEW:
            # Each placebo will bring its own comparison's noise. Only what they share is needed.
            is_few[row], own, kept = shares > 0, 0 * own, max(1 - float(shares @ shares), 0)
        elif is_corrected:
            loads = by_cluster(fit.loads[row]) / (totals[row] or 1)
            leverages = loads / (loads.sum() or 1)
            if max(shares.max(), leverages.max()) > NEGLIGIBLE_LEVERAGE:
                own, influence = unshrink(own, shares), unshrink(influence, leverages)
            freedom[row] = degrees_of_freedom((shares, shares), (loads, leverages))
            if fit.counts:
                factor, variances[row] = _count_scale(fit.counts, row, sums[row], totals[row])
                own *= factor
        influence[: len(own)] += own
        variances[row] += kept * (influence @ influence)
        if row in timing.rows["lags"]:
            event_study.append(influence)

    placebos = None
    for rows, values in placebo_sums(timing, fit, exposures, is_few):
        stand_ins = np.ma.masked_invalid(values)
        variances[rows] += stand_ins.var(axis=1).filled(0)
        freedom[rows] = np.minimum(freedom[rows], np.maximum(stand_ins.count(axis=1) - 1, 1))
        if rows[0] == OVERALL and is_few[OVERALL].sum() == 1:
            placebos = values[0] / cells[OVERALL]
    if fit.counts:  # More events than expected are also noisier than the controls' were.
        variances *= np.maximum(1 + divide(sums, totals) * is_few.any(axis=1), 1)
    errors = np.array(event_study)
    return Summaries(
        timing,
        scale,
        fit.gaps,
        cells,
        sums,
        variances + fit.biases**2,
        freedom,
        covariance=errors @ errors.T,
        inference="placebo" if is_few[OVERALL].any() else timing.options.variance,
        placebos=largest_first(panel.cluster_names or panel.units, placebos, least=-1),
        unit_weights=largest_first(panel.units, fit.unit_weights),
        time_weights=largest_first(panel.times, fit.time_weights),
        notes=fit.notes,
    )


def unshrink(residuals: Floats, leverages: Floats) -> Floats:
    """A cluster pulls the mean toward itself, which hides that share of its variance."""
    return np.asarray(residuals / np.sqrt(np.maximum(1 - leverages, MIN_RESIDUAL_SHARE)))


def degrees_of_freedom(*sides: tuple[Floats, Floats]) -> float:
    """Bell and McCaffrey's (2002) degrees of freedom for each side, from its weights and
    leverages, joined by Satterthwaite's rule. Equal weights on n clusters give n - 1."""
    variance = spread = 0.0
    for weights, leverages in sides:
        pulls = leverages**2 / np.maximum(1 - leverages, MIN_RESIDUAL_SHARE)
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
