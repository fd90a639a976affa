"""Each arm's mean in a trial with strata, known chances or a ratio metric.

It is Lin's regression under the design's weights, on covariates and an outcome that are centred
within strata, and then post-stratified (Miratrix, Sekhon and Yu 2013; Liu and Yang 2020). A stratum
needs no column of its own, so there may be as many as there are pairs of rows. A cell is the rows
of one arm in one stratum, and a unit is a cluster or, if there are none, a row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.outcome_models import Estimate, LinearFit, Mean, augmented_mean
from causecast_models.effects.sample import Sample
from causecast_models.effects.trials.assignment import Assignment
from causecast_models.stats.design import Design
from causecast_models.stats.influence import Estimates


def trial_means(sample: Sample, names: Sequence[str], target: Floats, weights: Floats) -> Estimate:
    """`weights` are the inverse chances, which are scaled here so that each cell has its stratum's
    total of `target`. A ratio's influence is by the delta method (Deng, Knoblich and Lu 2018)."""
    trial = sample.trial
    assert trial
    strata, arms = trial.strata, sample.treatment.astype(np.int64)
    cells = strata * len(names) + arms
    weights = weights * np.bincount(strata, target)[strata] / np.bincount(cells, weights)[cells]
    in_cell, in_stratum = unit_shares(sample, weights, cells), unit_shares(sample, target, strata)
    # A cell's own mean hides some of its variance (HC2), and the spread of the strata's means
    # already shows some. The arm's own share is allowed for later.
    between = 1 - np.bincount(strata, target)[strata] / target.sum()
    gains = (1 - unit_shares(sample, weights, arms)) * (1 - between * in_stratum)
    is_thin = np.bincount(strata, in_cell > 1 - 1e-9)[strata] > 0
    gains = np.sqrt(np.where(is_thin, 0, gains) / np.maximum(1 - in_cell, 0.25))
    centred = replace(sample, design=centre_covariates(sample, target))
    fit = _Strata(centred, trial, target, weights, gains, is_thin)

    means = fit.means(sample.outcome)
    if trial.denominator is not None:
        means = [
            Mean(ratio := top / bottom, (of_top - ratio * of_bottom) / bottom)
            for (top, of_top), (bottom, of_bottom) in zip(
                means, fit.means(trial.denominator), strict=True
            )
        ]
    found = Estimates.of(dict(zip(names, means, strict=True)))
    influence = found.influence / (np.sqrt(trial.units) if sample.clusters is None else 1)
    # Satterthwaite's degrees of freedom. For pairs they are those of the paired t test.
    squares = np.bincount(cells, in_cell * weights) / np.bincount(cells, weights)
    variances = squares * np.bincount(cells, weights) ** 2
    freedoms = np.maximum(1 / squares - 1, 1 / len(names))
    freedom = max(variances.sum() ** 2 / np.sum(variances**2 / freedoms) - is_thin.any(), 1)
    return Estimate(replace(found, influence=influence, freedom=float(freedom)), weights)


@dataclass(frozen=True)
class _Strata:
    sample: Sample
    trial: Assignment
    target: Floats
    weights: Floats
    gains: Floats
    """The factors on the residuals that make the variance unbiased."""
    is_thin: Bools
    """The row's stratum has a cell of one unit, which shows no variance of its own."""

    def means(self, outcome: Floats) -> list[Mean]:
        trial, target, weights, means = self.trial, self.target, self.weights, []
        levels = trial.stratum_means(outcome, weights)
        sample = replace(self.sample, outcome=outcome - levels)
        for arm in sample.arms:
            own, fit = weights * arm, LinearFit.of(sample, arm, weights, target)
            predictions = levels + fit.predictions + trial.stratum_means(fit.residuals, own)
            value, influence = augmented_mean(target, predictions, np.zeros_like(target))
            leverages = replace(fit, residuals=np.ones_like(target)).enlarged_residuals(sample)
            implied = own + fit.implied_weights(sample, target - own)
            influence += implied * (outcome - predictions) * leverages * self.gains / target.sum()
            if self.is_thin.any():
                influence = self._by_stratum(influence * trial.stratum_means(leverages, own))
            means.append(Mean(value, influence))
        return means

    def _by_stratum(self, influence: Floats) -> Floats:
        """A thin stratum counts as one unit, as a matched pair does. Its total is spread over its
        rows so that the squares of its own units' totals add up to its square."""
        strata, sampling = self.trial.strata, self.sample.sampling
        shares = sampling / np.bincount(strata, sampling)[strata]
        squares = np.bincount(strata, shares * unit_shares(self.sample, sampling, strata))
        spread = shares * (np.bincount(strata, influence) / np.sqrt(squares))[strata]
        return np.where(self.is_thin, spread, influence)


def centre_covariates(sample: Sample, weights: Floats) -> Design:
    """Each less its mean in the row's stratum."""
    trial = sample.trial
    assert trial
    ones, *columns = sample.design.matrix
    centred = [one - trial.stratum_means(one, weights) for one in columns]
    return replace(sample.design, matrix=np.array([ones, *centred]))


def unit_shares(sample: Sample, weights: Floats, groups: Ints) -> Floats:
    """[row]: the share of its group's weight that its unit holds."""
    shares = np.asarray(weights / np.bincount(groups, weights)[groups])
    if (clusters := sample.clusters) is None:
        return shares
    parts = np.unique(groups * (clusters.max() + 1) + clusters, return_inverse=True)[1]
    return np.asarray(np.bincount(parts, shares)[parts])
