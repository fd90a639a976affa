"""The shared parts carry a design with three arms, written here in a few lines."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from causecast_models.effects.inference import sample_clusters, small_arm_variances
from causecast_models.effects.learning.folds import Folds
from causecast_models.effects.sample import CovariateOptions, Sample, select_rows
from causecast_models.stats.encoding import indicators
from causecast_models.stats.families import Multinomial
from causecast_models.stats.glm import fit_glm
from causecast_models.stats.influence import Estimates
from tests.harness import table


@dataclass(frozen=True)
class ThreeArms(Sample):
    @property
    def arms(self):
        return tuple(indicators(self.treatment, 3).T)


def read(seed, kind=ThreeArms):
    random = np.random.default_rng(seed)
    x, site = random.normal(size=600), np.arange(600) % 40
    arm = np.argmax(np.outer(x, [0, 0.5, -0.5]) + random.gumbel(size=(600, 3)), axis=1)
    y = x + arm * (1 + random.normal(size=40)[site]) + random.normal(size=600)
    options = CovariateOptions(covariates=("x",), cluster="site")
    frame = pd.DataFrame({"x": x, "y": y, "site": site})
    selection = select_rows(table(frame), options, {"outcome": "y"})
    return selection.read(kind, outcome="y", treatment=arm).sample


def weigh(sample):
    arms = np.array(sample.arms)
    fit = fit_glm(sample.design, arms, Multinomial())
    weights, means = 1 / np.sum(arms * fit.mean, axis=0), []
    for name, arm in zip("abc", arms, strict=True):
        mean = Estimates.mean(name, arm * weights * sample.outcome, arm * weights)
        own = mean.influence[0]
        through_score = fit.influence(sample.design, arms - fit.mean, own * (fit.mean - arms))
        means.append(Estimates.of({name: (mean.values[0], own + through_score)}))
    clustered = Estimates.join(means).clustered(sample_clusters(sample, weights))
    return clustered.with_variance(small_arm_variances(sample, weights)[0]).against("a")


def test_the_band_of_three_clustered_arms_covers_both_effects():
    bands = np.array([weigh(read(seed)).band(0.8) for seed in range(150)])
    covered = (bands[:, 0] < [1, 2]) & (bands[:, 1] > [1, 2])
    assert covered.all(axis=1).mean() == pytest.approx(0.82, abs=0.08)


@pytest.mark.parametrize("kind", [ThreeArms, Sample])
def test_folds_keep_clusters_whole_and_ignore_row_order(kind):
    sample, order = read(0, kind), np.random.default_rng(0).permutation(600)
    one, other = (Folds.of(s, s.design.matrix[1]) for s in (sample, sample.take(order)))
    folds = one.restore(one.fold)
    assert (folds[order] == other.restore(other.fold)).all()
    assert len(set(zip(folds, sample.clusters, strict=True))) == 40
