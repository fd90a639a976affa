"""The outcome's residuals from a model that is linear in the covariates and in the treatment."""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.sample import Sample
from causecast_models.stats.design import invert


def additive_residuals(sample: Sample, treatment: Floats, weights: Floats) -> Floats:
    """By weighted least squares. `treatment` is [column, row], such as indicators or a spline."""
    design, outcome = sample.design, sample.outcome - sample.outcome.mean()
    gram = np.zeros((len(design.matrix) + len(treatment) + 1,) * 2)
    for rows in design.blocks():
        block = np.vstack([design.matrix[:, rows], treatment[:, rows], outcome[rows]])
        block *= np.sqrt(weights[rows])
        gram += block @ block.T
    own, added = np.split(invert(gram[:-1, :-1]) @ gram[:-1, -1], [len(design.matrix)])
    return np.asarray(outcome - own @ design.matrix - added @ treatment)
