"""One set of diagnostics and warnings from those of several imputations."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np

from causecast_models.notes import Note

Value = TypeVar("Value")


def average(values: Sequence[Value]) -> Value:
    """Numbers by their mean, through dataclasses and tuples. Anything else is the first's."""
    first: Any = values[0]
    if len(values) == 1 or any(one is None for one in values):
        return values[0]
    if is_dataclass(first):
        means = {f.name: average([getattr(one, f.name) for one in values]) for f in fields(first)}
        first = replace(first, **means)  # type: ignore[type-var]
    elif isinstance(first, tuple):
        first = tuple(map(average, zip(*values, strict=False)))
    elif isinstance(first, int | float) and len(set(values)) > 1:
        mean = float(np.mean(np.array(values)))
        first = round(mean) if isinstance(first, int) else mean
    return first  # type: ignore[no-any-return]


def usual_notes(notes: Sequence[Sequence[Note]]) -> list[Note]:
    """Each reason that at least half of the imputations give, in the words of the first."""
    by_reason: dict[str, list[list[Note]]] = {}
    for own in notes:
        for reason in dict.fromkeys(note.reason for note in own):
            same = [note for note in dict.fromkeys(own) if note.reason == reason]
            by_reason.setdefault(reason, []).append(same)
    return [note for one in by_reason.values() if 2 * len(one) >= len(notes) for note in one[0]]
