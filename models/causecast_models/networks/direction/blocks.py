"""Blocks of any width as the eight standardised columns that NCINet reads."""

import numpy as np

from causecast_models.arrays import Floats

WIDTH, ROWS = 8, 100
"""The size of one example in NCINet's paper."""


def standardise(values: Floats) -> Floats:
    """Along the rows of [..., row, column]. A constant column becomes zeros."""
    centred = values - values.mean(axis=-2, keepdims=True)
    return np.asarray(centred / (centred.std(axis=-2, keepdims=True) + 1e-9))


def leading_components(values: Floats) -> Floats:
    """A wider block's first eight principal components, each signed to have positive skew."""
    values = standardise(values)
    if values.shape[-1] <= WIDTH:
        return values
    vectors = np.linalg.eigh(values.swapaxes(-1, -2) @ values)[1][..., : -WIDTH - 1 : -1]
    components = values @ vectors
    return np.asarray(components * np.where((components**3).sum(axis=-2, keepdims=True) < 0, -1, 1))


def random_view(components: Floats, random: np.random.Generator, *, rotate: bool) -> Floats:
    """The columns in a random order and with random signs, padded with zeros.

    Principal components are rotated, because NCINet takes uncorrelated columns for a cause.
    """
    width = components.shape[-1]
    mixing = np.eye(width)[random.permutation(width)] * random.choice([-1, 1], width)
    if rotate:
        mixing = np.linalg.qr(random.standard_normal((width, width)))[0]
    padded = np.zeros((*components.shape[:-1], WIDTH), np.float32)
    padded[..., :width] = standardise(components @ mixing)
    return padded
