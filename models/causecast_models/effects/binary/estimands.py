"""Whose average effect is wanted."""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.sample import BinarySample

POPULATIONS = {
    "att": "treated rows",
    "atc": "control rows",
    "ate": "rows",
    "ato": "rows, weighted by overlap,",
}


def target_weights(sample: BinarySample, scores: Floats, estimand: str) -> Floats:
    """How much each row counts in the estimand's population."""
    if estimand == "ato":
        return sample.sampling * scores * (1 - scores)
    if estimand == "ate":
        return sample.sampling
    return np.where(sample.treated == (estimand == "att"), sample.sampling, 0)


def inverse_weights(sample: BinarySample, logits: Floats, estimand: str) -> tuple[Floats, Floats]:
    """The weights that turn each arm into that population, and the slopes of their logarithms in
    the logit. They are written in odds, which keep their precision where scores round to 1."""
    signs = np.where(sample.treated, -1.0, 1.0)
    odds = np.exp(np.minimum(signs * logits, 700))
    other = odds / (1 + odds)
    if estimand == "ate":
        return sample.sampling * (1 + odds), signs * other
    if estimand == "ato":
        return sample.sampling * other, signs * (1 - other)
    is_target = sample.treated == (estimand == "att")
    return sample.sampling * np.where(is_target, 1, odds), signs * ~is_target
