"""The result of matching, however it was done."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.binary.matching.runs import Runs

MAX_PAIRS = 5_000_000
"""A table of matches of 120 MB."""


class Pairs(NamedTuple):
    rows: Ints
    matches: Ints
    shares: Floats
    """Each row's shares sum to 1."""

    @classmethod
    def join(cls, parts: Iterable["Pairs"]) -> "Pairs":
        first, *others = parts
        return cls(*map(np.concatenate, zip(first, *others, strict=True))) if others else first


@dataclass(frozen=True)
class Matching:
    target: Floats
    """1 for a row of the estimand that found a match. Identical rows get their average."""
    weights: Floats
    """`target`, plus each row's shares as a match."""
    pairs: Callable[[], Pairs | None]
    """None if there are over `MAX_PAIRS`, as heavy ties make them."""
    runs: tuple[Runs, ...] = ()
    """For matching on the score with replacement."""


def expand(starts: Ints, sizes: Ints) -> Ints:
    """The ranges `start, ..., start + size - 1`, one after another."""
    return np.asarray(np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum()))
