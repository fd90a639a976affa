"""Matching the names of columns, places and types as people vary them."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from causecast_models.arrays import Ints
from causecast_models.errors import unknown


def fold(label: str) -> str:
    """What two spellings of one label share: no case, stray spaces or closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def loosen(name: str) -> str:
    """What `Event Type` and `event_type` share."""
    return re.sub("[ _]", "", fold(name))


def find(name: str, among: Sequence[str], kind: str, *, field: str = "") -> int:
    """The position of `name`, spelled exactly or, failing that, loosely."""
    if name in among:
        return among.index(name)
    close = [index for index, other in enumerate(among) if loosen(other) == loosen(name)]
    if len(close) != 1:
        raise unknown(kind, name, among, field=field)
    return close[0]


def positions(labels: Sequence[str], among: Sequence[str]) -> Ints:
    """Where each label stands in `among`, or -1."""
    index = {fold(label): position for position, label in enumerate(among)}
    return np.array([index.get(fold(label), -1) for label in labels], np.int64)


def locate(labels: Sequence[str], among: Sequence[str], kind: str, *, field: str) -> Ints:
    """Where each label stands in `among`; all must be there."""
    found = positions(labels, among)
    if (found < 0).any():
        raise unknown(kind, labels[int(found.argmin())], among, field=field)
    return found


def absent(labels: Sequence[str], among: Sequence[str]) -> tuple[str, ...]:
    found = positions(labels, among)
    return tuple(label for label, at in zip(labels, found, strict=True) if at < 0)


def extend(known: Sequence[str], labels: Sequence[str]) -> tuple[str, ...]:
    return (*known, *absent(labels, known))
