"""A map of one figure by place. It is written as SVG directly, so that each place has a tooltip."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.colors import to_hex

from causecast.reports.page import environment
from causecast.results.shapes import Geometry, rings

WIDTH, TALLEST, MARGIN = 576, 440, 24
NUMBERED, STEPS = 5, 5


def draw_map(
    places: Sequence[str], values: Sequence[float], found: Mapping[str, Geometry], form: str
) -> Markup:
    """The places come highest first, and the first few are numbered as the bars are."""
    outlines = {
        p: [np.array(ring) for ring in rings(found[p]) if ring] for p in places if p in found
    }
    outlines = {place: parts for place, parts in outlines.items() if parts}
    if not outlines:
        return Markup()
    points = np.concatenate([ring for parts in outlines.values() for ring in parts])
    spans_date_line = np.ptp(points[:, 0]) > 180 > np.ptp(points[:, 0] % 360)
    squeeze = max(math.cos(math.radians(points[:, 1].mean())), 0.15)

    def flat(ring: np.ndarray) -> np.ndarray:
        return np.asarray(
            np.c_[(ring[:, 0] % 360 if spans_date_line else ring[:, 0]) * squeeze, -ring[:, 1]]
        )

    corner, extent = flat(points).min(axis=0), np.ptp(flat(points), axis=0) + 1e-9
    scale = min((np.array([WIDTH, TALLEST]) - 2 * MARGIN) / extent)
    offset, top = np.array([(WIDTH - scale * extent[0]) / 2, MARGIN]), max(*values, 1e-9)
    marks = []
    for rank, (place, value) in enumerate(zip(places, values, strict=True), 1):
        parts = [(flat(ring) - corner) * scale + offset for ring in outlines.get(place, ())]
        if parts:
            largest = max(parts, key=lambda ring: np.ptp(ring, axis=0).prod())
            marks.append(
                {
                    "title": f"{rank}. {place}: {form.format(value)}",
                    "number": rank if rank <= NUMBERED else "",
                    "colour": _colour(value / top),
                    "centre": ((largest.min(axis=0) + largest.max(axis=0)) / 2).round(1).tolist(),
                    "path": "".join(_path(ring) for ring in parts if len(ring) > 1),
                }
            )
    shares = (np.arange(STEPS) / (STEPS - 1)) ** 2
    return Markup(
        environment()
        .get_template("map.svg")
        .render(
            marks=marks[::-1],
            key=[(_colour(share), form.format(share * top)) for share in shares],
            radius=round(float(np.clip(90 / math.sqrt(len(marks)), 2.5, 16)), 1),
            width=WIDTH,
            height=round(scale * extent[1]) + 2 * MARGIN,
        )
    )


def _colour(share: float) -> str:
    """By the square root, so that a few large counts do not leave all others pale."""
    return to_hex(colormaps["YlOrRd"](0.9 * math.sqrt(share)))


def _path(ring: np.ndarray) -> str:
    """Points that fall on the same half pixel are dropped, which keeps detailed borders small."""
    pixels = np.round(2 * ring) / 2
    kept = pixels[np.r_[True, np.diff(pixels, axis=0).any(axis=1)]]
    return "M" + " ".join(f"{x:g},{y:g}" for x, y in kept) + "Z"
