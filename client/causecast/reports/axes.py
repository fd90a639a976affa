"""An axis: where a value falls along it, and its ticks."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from causecast.reports.markup import Form
from causecast.wording import shortened

MAX_TICKS = 8
MAX_LETTERS, NARROW_LETTERS = 16, 32
"""In one label, and in all of a narrow chart's."""
UNITS = ((1e12, "tn"), (1e9, "bn"), (1e6, "m"))
CALENDAR_STEPS = (
    ("h", (1, 3, 6, 12), "{0.day} {0:%b %H:%M}"),
    ("D", (1, 2, 7, 14), "{0.day} {0:%b}"),
    ("M", (1, 2, 3, 6), "{0:%b %Y}"),
    ("Y", (1, 2, 5, 10, 20, 50, 100, 1000), "{0:%Y}"),
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    positions: dict[Any, float]
    """Of values that are not numbers."""

    def marks(self) -> list[tuple[float, str, bool]]:
        """Each tick's position and label, and whether a narrow chart leaves it out. 0 stays."""
        is_crowded = sum(len(label) + 2 for _, label in self.ticks) > NARROW_LETTERS
        first = sum(value < 0 for value, _ in self.ticks)
        return [
            (self.at(value), label, is_crowded and (index - first) % 2 == 1)
            for index, (value, label) in enumerate(self.ticks)
        ]

    def at(self, value: Any) -> float:
        """From 0 to 100. A value beyond an end, such as an infinite limit, is drawn at that end."""
        share = (self.positions.get(value, value) - self.low) / (self.high - self.low)
        return round(100 * min(max(float(share), 0), 1), 2)


def is_known(value: Any) -> bool:
    return value is not None and value == value


def axis(values: Iterable[Any], form: Form | None = None, most: int = MAX_TICKS) -> Axis:
    """Of numbers, of ISO dates, or else of labels in the order given."""
    known = list(dict.fromkeys(filter(is_known, values)))
    if not any(isinstance(value, str) for value in known):
        return _numbers([value for value in known if math.isfinite(value)], form, most)
    if all(map(_DATE.fullmatch, known)) and len(known) > 1:
        return _dates(known)
    longest = min(max(map(len, known)), MAX_LETTERS)
    step = math.ceil(len(known) / min(most, 64 // (longest + 2)))
    ticks = [(at, shortened(label, MAX_LETTERS)) for at, label in enumerate(known)][::step]
    return Axis(-0.5, len(known) - 0.5, ticks, {label: at for at, label in enumerate(known)})


def _numbers(values: list[float], form: Form | None, most: int) -> Axis:
    """Ticks at 1, 2 or 5 times a power of ten, and only at whole numbers if the values are."""
    low, high = min(values, default=0), max(values, default=1)
    margin = 0.04 * (high - low or abs(high) or 25)
    low, high = low - margin * (low != 0), high + margin
    least = max((high - low) / most, all(isinstance(value, int) for value in values))
    power = math.floor(math.log10(least))
    step = next(one * 10.0**power for one in (1, 2, 5, 10) if one * 10.0**power >= least)
    ticks = [step * one for one in range(math.ceil(low / step), math.floor(high / step) + 1)]
    size, suffix = next((one for one in UNITS if max(-low, high) >= one[0]), (1, ""))
    form = form or (lambda tick: f"{tick / size:z,.10g}{suffix * bool(tick)}")
    return Axis(low, high, [(one, form(one)) for one in ticks], {})


def _dates(labels: list[str]) -> Axis:
    times = np.array(labels, "datetime64[s]")
    first, last = times.min(), times.max()
    has_hours = (times != times.astype("datetime64[D]")).any()
    for unit, steps, layout in CALENDAR_STEPS[not has_hours :]:
        kind = f"datetime64[{unit}]"
        start, end = (int(one.astype(kind).astype(int)) for one in (first - 1, last))
        if step := next((step for step in steps if end - start <= step * (MAX_TICKS - 1)), 0):
            # Days are counted from the first, so that a weekly log's ticks fall on its own dates.
            begin = start + 1 if unit == "D" else (start // step + 1) * step
            marks = np.arange(begin, end + 1, step).astype(kind).astype(times.dtype).astype(int)
            ticks = [(at, layout.format(datetime.fromtimestamp(at, UTC))) for at in marks.tolist()]
            break
    seconds = times.astype(int).tolist()
    margin = 0.02 * (max(seconds) - min(seconds) or 1)
    positions = dict(zip(labels, seconds, strict=True))
    return Axis(min(seconds) - margin, max(seconds) + margin, ticks, positions)
