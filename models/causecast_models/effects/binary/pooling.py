"""One set of diagnostics from those of several imputations."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.effects.binary.matching.sets import MOST_PAIRS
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


def usual_notes(notes: Sequence[Iterable[Note]]) -> list[Note]:
    """The first of each reason that at least half of the imputations give."""
    by_reason: dict[str, list[Note]] = {}
    for own in notes:
        for note in dict.fromkeys(own):
            by_reason.setdefault(note.reason, []).append(note)
    if len(notes) == 1:
        return [note for same in by_reason.values() for note in same]
    return [same[0] for same in by_reason.values() if 2 * len(same) >= len(notes)]


class RowPool:
    """Each row's mean score and weight, and each pair's mean share, over the imputations."""

    def __init__(self, rows: int) -> None:
        self._totals = np.zeros((4, rows))
        self._matches: list[pa.Table] = []
        self._count = self._pairs = 0

    def add(self, rows: pa.Table, matches: pa.Table | None) -> None:
        """Rows are named by their positions in the user's table."""
        self._count += 1
        self._totals[:, rows["row"].to_numpy()] += [
            np.ones(len(rows)),
            *(rows[name].to_numpy() for name in ("treated", "propensity", "weight")),
        ]
        self._pairs += 0 if matches is None else len(matches)
        if matches is not None and self._pairs <= MOST_PAIRS:
            self._matches.append(matches)

    def result(self) -> tuple[pa.Table, pa.Table | None]:
        kept = np.flatnonzero(self._totals[0])
        times, treated, scores, weights = self._totals[:, kept]
        means = {"propensity": scores / times, "weight": weights / self._count}
        rows = pa.table({"row": kept, "treated": treated > 0, **means})
        if len(self._matches) < self._count:
            return rows, None
        keys = ["row", "match_row"]
        pairs = pa.concat_tables(self._matches).group_by(keys, use_threads=False)
        totals = pairs.aggregate([("share", "sum")]).sort_by([(key, "ascending") for key in keys])
        return rows, totals.select(keys).append_column(
            "share", pc.divide(totals["share_sum"], self._count)
        )
