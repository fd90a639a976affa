"""Matching the names of columns, places and types as people vary them."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from causecast_models.arrays import Ints
from causecast_models.errors import unknown

_TRUTHS = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}


def fold(label: str) -> str:
    """A key for comparing labels, which ignores case, extra spaces and a closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def loosen(name: str) -> str:
    """A key for comparing column names, equal for `Event Type` and `event_type`."""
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
    exact = dict(zip(among, range(len(among)), strict=True))
    if all(label in exact for label in labels):
        return np.array([exact[label] for label in labels], np.int64)
    index = {fold(label): position for position, label in enumerate(among)}
    return np.array([index.get(fold(label), -1) for label in labels], np.int64)


def match_levels(labels: Sequence[str], levels: Sequence[str]) -> Ints:
    """Each label's position in `levels`, or -1: matched exactly, else folded, else by value."""
    found = [-1] * len(labels)
    for key in (meaning, fold, str):
        index = {key(level): position for position, level in enumerate(levels)}
        found = [index.get(key(label), at) for label, at in zip(labels, found, strict=True)]
    return np.array(found, np.int64)


def meaning(label: str) -> float | str:
    """A label's numeric value if it has one: 1 for `1,00`, `yes` and `TRUE` alike."""
    has_decimal_comma = label.count(",") == 1 and label[-4:-3] != ","
    try:
        return float(label.replace(",", ".") if has_decimal_comma else label)
    except ValueError:
        return _TRUTHS.get(fold(label), label)


def number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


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
    return (*known, *absent(labels, known)) if labels else tuple(known)
