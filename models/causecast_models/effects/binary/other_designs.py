"""Recognising a table that lacks overlap because it is a cluster trial or a panel."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import permutations

import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.effects.sample import Reading
from causecast_models.errors import Unanswerable, quote

MAX_COLUMNS = 12
"""Bounds the search. A judgement."""


@contextmanager
def pointing_to_other_designs(reading: Reading[BinarySample]) -> Iterator[None]:
    try:
        yield
    except Unanswerable as error:
        is_separated = error.reason in ("NO_OVERLAP", "NO_CONVERGENCE", "TOO_FEW_ROWS")
        if is_separated and (advice := _advise(reading)):
            raise Unanswerable("NO_OVERLAP", advice, field="covariates") from None
        raise


def _advise(reading: Reading[BinarySample]) -> str:
    table, treated, levels = reading.table, reading.sample.treated, reading.encoding.levels
    codes = {}
    for name in reading.encoding.columns:
        values = table.labels(name).codes if table.is_categorical(name) else table.numbers(name)
        distinct, own = np.unique(values, return_inverse=True)
        if 1 < len(distinct) <= len(own) / 2:
            codes[name] = own
    names = sorted(codes, key=lambda name: (name not in levels, -codes[name].max()))[:MAX_COLUMNS]
    for name in names:
        if name in levels and len(levels[name]) > 2 and _decides(codes[name], treated):
            return (
                f"Every level of {quote(name)} is wholly treated or wholly not, so no row has a "
                "like one in the other arm. If the treatment was given to whole groups, leave it "
                f"out of the covariates and say cluster={quote(name)}."
            )
    panels = [
        (_switches(codes[unit], codes[time], treated), unit, time)
        for unit, time in permutations(names, 2)
        if unit in levels
        and (codes[unit].max() + 1) * (codes[time].max() + 1) <= 2 * len(treated)
        and not _decides(codes[time], treated)
        and _decides(codes[unit] * (codes[time].max() + 1) + codes[time], treated)
    ]
    if not panels:
        return ""
    _, unit, time = min(panels)
    return (
        f"{quote(unit)} and {quote(time)} together decide the treatment, so no row has a like one "
        "in the other arm. This is a panel, whose effect comes from changes over time: use "
        f"estimate_impact(table, unit={quote(unit)}, time={quote(time)}, ...), or the command "
        "`causecast impact`."
    )


def _decides(codes: Ints, treated: Bools) -> bool:
    return not np.any((np.bincount(codes, treated) > 0) & (np.bincount(codes, ~treated) > 0))


def _switches(units: Ints, times: Ints, treated: Bools) -> float:
    """How often a unit's treatment changes, which is seldom if `times` really are times."""
    order = np.lexsort((times, units))
    return float(np.sum(np.diff(treated[order]) & (np.diff(units[order]) == 0)) / (units.max() + 1))
