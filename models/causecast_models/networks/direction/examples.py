"""NCINet's training examples, simulated from five families of mechanism. The six graphs are
x -> y, y -> x and no link, each with and without a hidden common cause."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.interpolate import BSpline

from causecast_models.arrays import Floats, Ints
from causecast_models.networks.direction.blocks import (
    ROWS,
    WIDTH,
    leading_components,
    random_view,
    standardise,
)

LABELS = ("x->y", "y->x", "none")
GROUP = 12
"""Examples that are drawn together, and so share a family and their widths."""


@dataclass(frozen=True)
class Conditions:
    widths: tuple[int, ...]
    noise: tuple[float, float]
    """The least and the greatest, as a share of the signal's standard deviation."""
    entangled: float
    """The share of roots whose columns are mixed, as those of real embeddings are."""


CLEAN = Conditions((WIDTH,), (0.01, 0.1), 0)
"""The paper's."""
VARIED = Conditions((1, 2, 3, 4, 6, 8, 8, 8, 12, 24), (0.02, 1), 0.4)


@dataclass(frozen=True)
class Examples:
    x: Floats
    """[example, row, column]"""
    y: Floats
    labels: Ints
    families: Ints


def _linear(x: Floats, width: int, random: Generator) -> Floats:
    return x @ random.standard_normal((len(x), x.shape[-1], width), np.float32)


def _quadratic(x: Floats, width: int, random: Generator) -> Floats:
    return _linear(x**2, width, random) + _linear(x, width, random)


def _bilinear(x: Floats, width: int, random: Generator) -> Floats:
    left, right = (standardise(_linear(x, 2 * width, random)) for _ in range(2))
    linear = standardise(_linear(x, width, random))
    return _linear(np.concatenate([left * right, linear], -1), width, random)


def _spline(x: Floats, width: int, random: Generator) -> Floats:
    """Each column through a cubic B-spline of its own, and then all mixed."""
    knots = int(random.integers(4, 12))
    place = (np.clip(x, -3, 2.999) + 3) / 6 * (knots - 1)
    heights = random.standard_normal((len(x), knots + 3, x.shape[-1]), np.float32)
    basis = BSpline.design_matrix(place.ravel(), np.arange(-3, knots + 4), 3).toarray()
    curves = np.einsum("erck,ekc->erc", basis.reshape(*x.shape, -1), heights)
    return _linear(standardise(curves.astype(np.float32)), width, random)


def _network(x: Floats, width: int, random: Generator) -> Floats:
    for _ in range(random.integers(1, 4)):
        x = standardise(_linear(x, int(random.integers(8, 21)), random))
        x = np.maximum(x + random.normal(0, 0.5, (len(x), 1, x.shape[-1])).astype(np.float32), 0)
    return _linear(x, width, random)


FAMILIES: dict[str, Callable[[Floats, int, Generator], Floats]] = {
    "linear": _linear,
    "quadratic": _quadratic,
    "bilinear": _bilinear,
    "spline": _spline,
    "network": _network,
}


def draw_examples(
    groups: int, families: Sequence[str], conditions: Sequence[Conditions], random: Generator
) -> Examples:
    parts = []
    for index in range(groups):
        family = families[index % len(families)]
        x, y, labels = _group(family, conditions[int(random.integers(len(conditions)))], random)
        parts.append((x, y, labels, np.full(GROUP, list(FAMILIES).index(family))))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _group(family: str, conditions: Conditions, random: Generator) -> tuple[Floats, Floats, Ints]:
    """Two examples of each graph. The same widths serve for causes and effects alike."""
    first, second, hidden = (int(width) for width in random.choice(conditions.widths, 3))
    least, most = np.log(conditions.noise)

    def root(width: int) -> Floats:
        """A mixture of three Gaussians."""
        means = random.normal(0, 1.5, (GROUP, 3, width))
        sds = random.uniform(0.3, 1.5, (GROUP, 3, width))
        shares = random.dirichlet([3, 3, 3], (GROUP, 1)).cumsum(axis=-1)
        component = (random.random((GROUP, ROWS, 1)) > shares[..., :2]).sum(-1)
        part = np.arange(GROUP)[:, None], component
        values = means[part] + sds[part] * random.standard_normal((GROUP, ROWS, width))
        values = values.astype(np.float32)
        is_mixed = random.random((GROUP, 1, 1)) < conditions.entangled
        return standardise(np.where(is_mixed, _linear(values, width, random), values))

    def effect(causes: Floats, width: int) -> Floats:
        signal = standardise(FAMILIES[family](causes, width, random))
        size = np.exp(random.uniform(least, most, (GROUP, 1, 1))).astype(np.float32)
        return standardise(signal + size * random.standard_normal(signal.shape, np.float32))

    labels = np.arange(GROUP) % 3
    is_linked, is_confounded = labels[:, None, None] < 2, np.arange(GROUP)[:, None, None] % 2 == 1
    common, own = root(hidden), root(first)
    x = np.where(is_confounded, standardise(effect(common, first) + own * is_linked), own)
    causes = np.concatenate([x * is_linked, common * is_confounded], axis=-1)
    y = np.where(is_linked | is_confounded, effect(causes, second), root(second))
    x, y = (random_view(leading_components(b), random, rotate=b.shape[-1] > WIDTH) for b in (x, y))
    is_swapped = labels[:, None, None] == 1
    return np.where(is_swapped, y, x), np.where(is_swapped, x, y), labels
