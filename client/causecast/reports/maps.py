"""A map of one figure by place, whose places are named or, if that is too crowded, numbered."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from markupsafe import Markup

from causecast.reports.markup import Address, Form, draw
from causecast.results.shapes import Geometry, rings

SIDE, TALLEST, MARGIN = 500, 580, 52
COLOURS = ("#e4edfa", "#c6daf5", "#a0c1ed", "#74a3e2", "#2f6cc6", "#163f80")
LETTER, DIGIT, LINE = 5.2, 8, 13
"""Of labels, in pixels."""
PHONE, DESKTOP = 310, 430
"""The map's least width in pixels on each. A label that needs the wider is hidden on a phone."""
NEIGHBOURS, CORNERS = 10, 48
"""Of a tile: the points that may cut it, and the rays that trace it."""
SQUARENESS = 5
"""A tile is a ball in this p-norm, so that those of a grid all but fill it."""
MAX_LABELS = 150

Outlines = dict[str, list[np.ndarray]]


@dataclass
class Mark:
    place: str
    text: str
    colour: str
    centre: tuple[float, float]
    path: str
    rank: int
    room: str = ""
    """The screens on which its label fits: "all", "wide" or none."""


def draw_map(
    values: Mapping[str, float],
    found: Mapping[str, Geometry],
    quantity: str,
    form: Form,
    address: Address | None = None,
    chosen: Collection[str] = (),
) -> Markup:
    """The places come highest first. Those `chosen` are outlined."""
    outlines = {p: [np.array(r) for r in rings(found[p]) if r] for p in values if p in found}
    outlines = {place: parts for place, parts in outlines.items() if parts}
    if not outlines:
        return Markup()
    outlines, height = _projected(outlines)
    low, high = min(values.values()), max(values.values())
    # Steps of equal square root, so that a few large counts do not leave all others pale.
    edges = np.linspace(math.sqrt(low), math.sqrt(high), len(COLOURS) + 1) ** 2
    points = [ring[0] for parts in outlines.values() for ring in parts if len(ring) == 1]
    ranks = {place: rank for rank, place in enumerate(values, 1)}
    marks, tiles = [], _tiles(np.array(points))
    for place, parts in outlines.items():
        largest = max(parts, key=lambda ring: np.ptp(ring, axis=0).prod())
        x, y = ((largest.min(axis=0) + largest.max(axis=0)) / 2).round(1).tolist()
        colour = COLOURS[np.searchsorted(edges[1:-1], values[place])]
        path = "".join(_path(next(tiles) if len(ring) == 1 else ring) for ring in parts)
        marks.append(Mark(place, form(values[place]), colour, (x, y), path, ranks[place]))
    pairs = combinations(marks[:MAX_LABELS], 2)
    is_named = len(marks) <= MAX_LABELS and not any(_names_overlap(*pair) for pair in pairs)
    is_named = is_named and all(map(_name_fits, marks))
    _make_room(marks[:MAX_LABELS])
    return draw(
        "map.html",
        marks=sorted(marks, key=lambda mark: mark.place in chosen),
        key=(COLOURS, form(low), form(high)),
        quantity=quantity,
        is_named=is_named,
        has_points=bool(points),
        size=(SIDE, height),
        address=address,
        chosen=chosen,
    )


def _projected(outlines: Outlines) -> tuple[Outlines, int]:
    """Equirectangular, true to scale at the mean latitude. Also gives the drawing's height."""
    points = np.concatenate([ring for parts in outlines.values() for ring in parts])
    spans_date_line = np.ptp(points[:, 0]) > 180 > np.ptp(points[:, 0] % 360)
    squeeze = max(math.cos(math.radians(points[:, 1].mean())), 0.15)

    def flat(ring: np.ndarray) -> np.ndarray:
        longitudes = ring[:, 0] % 360 if spans_date_line else ring[:, 0]
        return np.column_stack([longitudes * squeeze, -ring[:, 1]])

    corner, extent = flat(points).min(axis=0), np.ptp(flat(points), axis=0)
    scale = min(np.array([SIDE - 2 * MARGIN, TALLEST - 2 * MARGIN]) / (extent + 1e-9))
    offset = np.array([(SIDE - scale * extent[0]) / 2, MARGIN])
    moved = {
        place: [(flat(ring) - corner) * scale + offset for ring in parts]
        for place, parts in outlines.items()
    }
    return moved, round(scale * extent[1]) + 2 * MARGIN


def _tiles(points: np.ndarray) -> Iterator[np.ndarray]:
    """Around each point, a rounded square cut down to its Voronoi cell, so that no two overlap."""
    nearest = [np.argsort(np.hypot(*(points - one).T))[1 : 1 + NEIGHBOURS] for one in points]
    gaps = [math.dist(points[n], points[near[0]]) for n, near in enumerate(nearest) if len(near)]
    radius = np.clip(np.median(gaps or [MARGIN]), 3, MARGIN)
    angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    rays /= np.linalg.norm(rays, SQUARENESS, axis=1, keepdims=True)
    for point, near in zip(points, nearest, strict=True):
        # A ray r meets the bisector with a neighbour at offset d after |d|^2 / (2 r.d).
        offsets = points[near] - point
        closing = 2 * rays @ offsets.T / np.maximum((offsets**2).sum(axis=1), 1e-9)
        yield point + rays / closing.max(axis=1, initial=1 / radius)[:, None]


def _name_fits(mark: Mark) -> bool:
    room = 2 * min(mark.centre[0], SIDE - mark.centre[0]) * PHONE / SIDE
    return LETTER * len(mark.place) <= room


def _names_overlap(one: Mark, other: Mark) -> bool:
    letters = sum(max(len(mark.place), len(mark.text)) for mark in (one, other)) / 2
    return _is_within(one, other, PHONE, LETTER * letters, 2 * LINE)


def _make_room(marks: list[Mark]) -> None:
    """For their numbers: greedily, from the highest place down, so that no two overlap."""
    for room, width in (("all", PHONE), ("wide", DESKTOP)):
        for mark in marks:
            size = DIGIT * len(str(mark.rank)), LINE
            if not any(other.room and _is_within(mark, other, width, *size) for other in marks):
                mark.room = room


def _is_within(one: Mark, other: Mark, width: int, across: float, down: float) -> bool:
    """Whether their centres are within so many pixels, on a map of this width."""
    x, y = (width / SIDE * abs(a - b) for a, b in zip(one.centre, other.centre, strict=True))
    return x < across and y < down


def _path(ring: np.ndarray) -> str:
    """Points that fall on the same half pixel are dropped, which keeps detailed borders small."""
    pixels = np.round(2 * ring) / 2
    kept = pixels[np.r_[True, np.diff(pixels, axis=0).any(axis=1)]]
    return "M" + " ".join(f"{x:g},{y:g}" for x, y in kept) + "Z"
