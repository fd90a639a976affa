"""Charts as SVG and HTML. Their marks stretch to fit the page, and their text keeps its size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple

from markupsafe import Markup

from causecast.exports import Rows
from causecast.reports.axes import Axis, axis, is_known
from causecast.reports.markup import Address, Form, draw
from causecast.wording import count, rounded

BLUE, ORANGE, GREY, INK = "#1f5fbf", "#c9600a", "#7a8696", "#182230"
TICK_SPACING = 28
"""The least distance in pixels between the labels of a y axis."""
MAX_DOTS = 40
"""More `marks` than this are drawn as a line in a band."""


@dataclass(frozen=True)
class Series:
    """The fields `x` and `y` of some rows. An x is a number, an ISO date or a label. A y of None
    leaves a gap."""

    name: str
    rows: Rows
    x: str
    y: str
    limits: tuple[str, str] | None = None
    """The fields of a band around a line, or of a whisker on each mark."""
    colour: str = BLUE
    style: Literal["line", "dashed", "marks", "dots", "area"] = "line"
    """`dots` is a scatter of any size. An `area` is a histogram, with x at its bins' middles."""
    band: str = ""
    """What the legend calls the limits."""


class Strip(NamedTuple):
    """A row of `strips`: a line from `low` to `high`, a dot at `value` and a ring at `other`."""

    name: object
    value: float
    low: float | None
    high: float | None
    other: float | None = None
    text: str = ""


def plot(
    series: Sequence[Series],
    x_title: str,
    y_title: str,
    *,
    x_form: Form | None = None,
    y_form: Form | None = None,
    zero: bool = False,
    rules: Mapping[str, Any] | None = None,
    height: int = 230,
) -> Markup:
    """With `zero`, the y axis reaches and marks 0. `rules` are named upright lines at an x."""
    rules = rules or {}
    xs = [row[one.x] for one in series for row in one.rows]
    ys = [row[y] for one in series for y in (one.y, *(one.limits or ())) for row in one.rows]
    x = axis([*xs, *rules.values()], x_form)
    y = axis([*ys, *[0] * zero], y_form, max(height // TICK_SPACING, 3))
    return draw(
        "plot.html",
        series=[(one, _shapes(one, x, y)) for one in series],
        x=x,
        y=y,
        x_title=x_title,
        y_title=y_title,
        zero=zero,
        rules=rules,
        height=height,
        gutter=max((len(label) for _, label in y.ticks), default=0),
    )


def _shapes(series: Series, x: Axis, y: Axis) -> dict[str, Any]:
    """Paths on a square of side 100, and the centres of any dots."""

    def runs(*fields: str) -> list[list[tuple[float, ...]]]:
        """The points (x, *fields) of each stretch without a gap."""
        stretches = groupby(series.rows, lambda row: all(is_known(row[name]) for name in fields))
        return [
            [(x.at(row[series.x]), *(100 - y.at(row[name]) for name in fields)) for row in rows]
            for is_whole, rows in stretches
            if is_whole
        ]

    lines, bands = runs(series.y), runs(*series.limits) if series.limits else []
    points = [point for line in lines for point in line]
    if series.style == "area":
        half = (points[-1][0] - points[0][0]) / max(2 * len(points) - 2, 1)
        steps = [(at + side, top) for at, top in points for side in (-half, half)]
        floor = 100 - y.at(0)
        return {"area": _path([[(steps[0][0], floor), *steps, (steps[-1][0], floor)]])}
    if series.style == "dots" or (series.style == "marks" and len(points) <= MAX_DOTS):
        whiskers = [[(at, low), (at, high)] for band in bands for at, low, high in band]
        return {"dots": points, "whiskers": _path(whiskers)}
    outlines = [[p[:2] for p in band] + [p[::2] for p in band[::-1]] for band in bands]
    alone = [line[0] for line in lines if len(line) == 1]
    lone_bands = [outline for outline in outlines if len(outline) == 2]
    return {
        "line": _path(lines),
        "band": _path(outlines),
        "dots": alone,
        "whiskers": _path(lone_bands),
    }


def _path(lines: Sequence[Sequence[Sequence[float]]]) -> str:
    return "".join("M" + " ".join(f"{x:.4g},{y:.4g}" for x, y in line) for line in lines)


def bars(
    names: Sequence[str],
    values: Sequence[float],
    quantity: str,
    form: Form = count,
    address: Address | None = None,
    *,
    ranked: bool = False,
) -> Markup:
    """Unless their signs differ, the bars all run from the left."""
    is_signed = min([0, *values]) < 0 < max([0, *values])
    ends = [value if is_signed else abs(value) for value in values]
    scale = Axis(min([0, *ends]), max([0, *ends]) or 1, (), {})
    rows = [
        (name, form(value), scale.at(min(end, 0)), scale.at(max(end, 0)), end < 0)
        for name, value, end in zip(names, values, ends, strict=True)
    ]
    look = {"address": address, "ranked": ranked, "is_signed": is_signed}
    return draw("bars.html", rows=rows, quantity=quantity, **look)


def intervals(
    rows: Sequence[Sequence[Any]],
    quantity: str,
    beside: tuple[str, Sequence[float | None]] | None = None,
    interval: str = "95% interval",
) -> Markup:
    """Each row is a name, an estimate and its limits. `beside` adds a labelled second series."""
    other_name, others = beside or ("", [None] * len(rows))
    lines = []
    for (name, value, low, high), other in zip(rows, others, strict=True):
        text = count(value)
        if is_known(low) and is_known(high) and high - low < float("inf"):
            text = "{} ({} to {})".format(
                *(rounded(v, (high - low) / 4) for v in (value, low, high))
            )
        lines.append(Strip(name, value, low, high, other, text))
    return strips(lines, quantity, f"Estimate, with its {interval}", other_name)


def strips(
    rows: Sequence[Strip],
    quantity: str,
    dot: str,
    ring: str,
    shaded: tuple[float, float] | None = None,
) -> Markup:
    """Rows on one axis that includes 0. `dot` and `ring` name the two marks in the legend."""
    scale = axis([0.0, *(shaded or ()), *(value for row in rows for value in row[1:5])], most=6)
    values = {"quantity": quantity, "dot": dot, "ring": ring, "shaded": shaded}
    return draw("strips.html", rows=rows, x=scale, is_known=is_known, **values)
