"""Tables that stay whole on any screen. Where its columns do not fit, each row becomes a card."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from markupsafe import Markup

from causecast.exports import Rows
from causecast.reports.markup import Address, Form, draw
from causecast.wording import cell, day

MAX_ROWS, MAX_NOTEBOOK_ROWS = 300, 20
WIDTHS = (19, 22, 26, 34, 43, 56)
"""In rem: the widths below which the style sheet can turn a table into cards."""
LETTER, PADDING = 0.46, 0.6
"""In rem, at the tables' size of text."""
MAX_WORD = 14
"""A longer word may be broken."""

Columns = Mapping[Any, str | tuple[str, Form]]
"""Each field with its heading, or with its heading and form. A pair of fields is a range, and three
are a figure and its range. With no form, numbers get about three digits."""


def dates(period: str, heading: str = "Date") -> tuple[str, Form]:
    """The heading and form of a column of a log's periods."""
    return heading, partial(day, period=period)


class Column(NamedTuple):
    heading: str
    cells: list[str]
    is_text: bool

    @property
    def is_long(self) -> bool:
        """In a card it takes the room of two."""
        return max(map(len, [self.heading, *self.cells])) > MAX_WORD + 2


@dataclass(frozen=True)
class Table:
    rows: Rows
    columns: Columns
    folded: str = ""
    """If set, the table opens from a line with these words. On paper it is always open."""
    address: Address | None = None
    """Makes links of the first column's names."""

    def __html__(self) -> Markup:
        return self.drawn(MAX_ROWS)

    def drawn(self, most: int = MAX_NOTEBOOK_ROWS) -> Markup:
        rows, columns, places = self.rows[:most], [], 0
        for key, title in self.columns.items():
            heading, form = (title, None) if isinstance(title, str) else title
            fields = [key] if isinstance(key, str) else key
            values = [[row[field] for field in fields] for row in rows]
            if len(fields) != 2:  # A range keeps the decimals of the figure before it.
                places = _decimals([one[0] for one in values])
            cells = [_written(one, form, places) for one in values]
            is_text = any(isinstance(one[0], str) for one in values)
            columns.append(Column(heading, cells, is_text))
        needed = sum(map(_least_width, columns))
        width = next((width for width in WIDTHS if width >= needed), "any")
        names = [row[next(iter(self.columns))] for row in rows] if self.address else []
        links = list(map(self.address, names)) if self.address else []
        return draw("table.html", table=self, columns=columns, width=width, links=links, most=most)


def _decimals(values: list[Any]) -> int:
    """For three digits of the largest figure, and one more if the usual one would have too few."""
    sizes = [abs(one) for one in values if isinstance(one, float) and 0 < abs(one) < math.inf]
    sizes = sizes or [1]
    most, usual = (math.floor(math.log10(1.0001 * size)) for size in (max(sizes), median(sizes)))
    return min(max(2 - most + (most - usual > 1), 0), 8)


def _written(values: list[Any], form: Form | None, places: int) -> str:
    def text(value: Any) -> str:
        if form is None and isinstance(value, float):
            return f"{value:z,.{places}f}"
        return cell(value) if form is None else form(value)

    *figure, low, high = values if len(values) > 1 else (*values, None, None)
    parts = [text(one) for one in figure if one is not None]
    if low is not None and high is not None:
        limits = f"{text(low)} to {text(high)}"
        parts.append(f"({limits})" if parts else limits)
    return " ".join(parts) if parts else "–"


def _least_width(column: Column) -> float:
    """Text wraps between words, and a figure only before or within a long range."""
    words = column.heading.split()
    if column.is_text:
        words += [word[:MAX_WORD] for one in column.cells for word in (*one.split(), one)]
    else:
        parts = [part for one in column.cells for part in one.split(" (")]
        words += [p if len(p) <= MAX_WORD + 2 else p.rpartition(" to")[2] for p in parts]
    return PADDING + LETTER * max(map(len, words), default=0)
