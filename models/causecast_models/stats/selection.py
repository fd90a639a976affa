"""Which groups of columns belong in a regression: a spike-and-slab prior, fitted by mean-field
variational Bayes (Carbonetto and Stephens 2012)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from causecast_models.arrays import Floats, Ints

SWEEPS = 30


def select_groups(
    information: Floats, score: Floats, groups: Sequence[Ints], priors: Floats, slab_sd: float
) -> tuple[Floats, Floats]:
    """Each group's posterior chance of inclusion, and each coefficient's posterior mean.

    The log likelihood is score . b - b' information b / 2. A group's coefficients are all 0 or,
    with its prior chance, independent normals with the slab's standard deviation.
    """
    precisions = [information[np.ix_(at, at)] + np.eye(len(at)) / slab_sd**2 for at in groups]
    covariances = [np.linalg.inv(one) for one in precisions]
    occam = [np.linalg.slogdet(one * slab_sd**2)[1] / 2 for one in precisions]
    means, chances = np.zeros(len(score)), np.zeros(len(groups))
    alone = [score[at] @ one @ score[at] / 2 for at, one in zip(groups, covariances, strict=True)]
    # Of two groups that say the same, the first to be updated takes the credit.
    order = np.argsort(-(logit(priors) + alone - np.array(occam)), kind="stable")
    for group in np.tile(order, SWEEPS):
        at = groups[group]
        means[at] = 0
        left = score[at] - information[at] @ means
        mean = covariances[group] @ left
        chances[group] = expit(logit(priors[group]) + left @ mean / 2 - occam[group])
        means[at] = chances[group] * mean
    return chances, means
