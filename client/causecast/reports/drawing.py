"""A graph drawn in layers, with causes above their effects."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np
from markupsafe import Markup

from causecast.reports.charts import INK
from causecast.reports.markup import draw
from causecast.wording import shortened

MAX_EDGES, MAX_LETTERS = 500, 20
LETTER_WIDTH, GAP, LAYER_HEIGHT, NODE_HEIGHT = 6.9, 6, 68, 26
"""In pixels, and set by eye."""
ROOM = {"broad": 680, "narrow": 320}
"""The graph is laid out once for a desktop or paper, and once for a phone."""
FILLED = 0.8
"""The share of a layer that nodes may take. The rest is for the edges that pass through it."""
SWEEPS = 12

Vertex = str | tuple[int, int]
"""A node's name, or a dummy node (edge, layer) where a long edge crosses a layer."""


@dataclass(frozen=True)
class Link:
    source: str
    target: str
    arrow: str = "->"
    weight: float = 0.5
    """From 0 to 1."""
    colour: str = INK
    dashed: bool = False


def draw_graph(nodes: Sequence[str], links: Sequence[Link], marked: Collection[str] = ()) -> Markup:
    layouts = {name: _layout(nodes, links, room) for name, room in ROOM.items()}
    return draw("graph.html", layouts=layouts, marked=marked, node_height=NODE_HEIGHT)


def _layout(nodes: Sequence[str], links: Sequence[Link], room: int) -> dict[str, Any]:
    layer = _layers(nodes, links, room)
    routes = [_route(number, link, layer) for number, link in enumerate(links)]
    places = _places(layer, routes, room)
    return {
        "width": round(max(x + _width(spot) / 2 for spot, (x, _) in places.items()) + 1),
        "height": round(max(y for _, y in places.values()) + NODE_HEIGHT),
        "nodes": [(n, shortened(n, MAX_LETTERS), *places[n], _width(n)) for n in nodes],
        "links": [(link, *_line(route, places)) for link, route in zip(links, routes, strict=True)],
    }


def _layers(nodes: Sequence[str], links: Sequence[Link], room: int) -> dict[Vertex, int]:
    """Longest-path layering, in which a node moves down until a layer has room for it. Undirected
    edges follow the topological order, and cycles are cut."""
    parents: dict[str, list[str]] = {node: [] for node in nodes}
    for link in links:
        if link.arrow in ("->", "o->"):
            parents[link.target].append(link.source)
    while True:
        try:
            order = list(TopologicalSorter(parents).static_order())
            break
        except CycleError as error:
            parents[error.args[1][1]].remove(error.args[1][0])
    rank, above, below = {n: i for i, n in enumerate(order)}, defaultdict(list), defaultdict(list)
    for link in links:
        first, second = sorted((link.source, link.target), key=rank.__getitem__)
        above[second].append(first)
        below[first].append(second)
    layer: dict[Vertex, int] = {}
    for node in order:
        layer[node] = 1 + max((layer[other] for other in above[node]), default=-1)
    for node in reversed(order):
        if len(below[node]) > len(above[node]):
            layer[node] = min(layer[other] for other in below[node]) - 1
    used: dict[int, float] = defaultdict(float)
    for node in sorted(order, key=layer.__getitem__):
        layer[node] = max([layer[node], *(layer[other] + 1 for other in above[node])])
        while used[layer[node]] + _width(node) > FILLED * room:
            layer[node] += 1
        used[layer[node]] += _width(node) + GAP
    return layer


def _route(number: int, link: Link, layer: dict[Vertex, int]) -> list[Vertex]:
    start, end = layer[link.source], layer[link.target]
    step = 1 if end > start else -1
    bends = {(number, level): level for level in range(start + step, end, step)}
    layer.update(bends.items())
    return [link.source, *bends, link.target]


def _places(
    layer: dict[Vertex, int], routes: Sequence[Sequence[Vertex]], room: int
) -> dict[Vertex, tuple[float, float]]:
    """Coordinates by the barycentre method, sweeping down and up the layers (Sugiyama 1981)."""
    rows = [
        [spot for spot in layer if layer[spot] == level] for level in range(max(layer.values()) + 1)
    ]
    near: dict[Vertex, list[Vertex]] = defaultdict(list)
    for a, b in (pair for route in routes for pair in pairwise(route)):
        near[a].append(b)
        near[b].append(a)
    x = dict.fromkeys(layer, room / 2)
    for sweep in range(SWEEPS):
        side = 1 if sweep % 2 else -1
        for row in filter(None, rows[::-side]):
            pulls = {s: [o for o in near[s] if layer[o] == layer[s] + side] for s in row}
            is_last = sweep >= SWEEPS - 4
            wanted = {
                s: fmean(x[o] for o in (near[s] if is_last else pulls[s]) or [s]) for s in row
            }
            row.sort(key=wanted.__getitem__)
            x |= _pack(row, wanted, room)
    left = min(x[spot] - _width(spot) / 2 for spot in x) - 1
    return {s: (round(x[s] - left), layer[s] * LAYER_HEIGHT + NODE_HEIGHT / 2 + 1) for s in x}


def _pack(row: Sequence[Vertex], wanted: dict[Vertex, float], room: int) -> dict[Vertex, float]:
    """The nearest positions to those wanted that do not overlap, by pooling adjacent violators."""
    spare = max(room - sum(map(_width, row)), 0)
    gap = min(spare / len(row), 5 * GAP)
    offsets = np.cumsum([0, *((_width(a) + _width(b)) / 2 + gap for a, b in pairwise(row))])
    pools: list[list[float]] = []
    for spot, offset in zip(row, offsets, strict=True):
        pools.append([wanted[spot] - offset])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    first = _width(row[0]) / 2
    last = max(room - offsets[-1] - _width(row[-1]) / 2, first)
    shifts = np.clip([fmean(pool) for pool in pools for _ in pool], first, last)
    return dict(zip(row, (offsets + shifts).tolist(), strict=True))


def _width(spot: Vertex) -> float:
    if not isinstance(spot, str):
        return 0
    letters = sum(
        1.3 if one.isupper() else 1 if one.isascii() else 1.8 for one in spot[:MAX_LETTERS]
    )
    return 16 + round(LETTER_WIDTH * letters)


def _line(
    route: Sequence[Vertex], places: dict[Vertex, tuple[float, float]]
) -> tuple[str, list[tuple[float, float, float]]]:
    """A path with rounded bends, and each end's x, y and direction in degrees."""
    points, ends = np.array([places[spot] for spot in route]), []
    for end, inner in ((0, 1), (-1, -2)):
        across, down = points[inner] - points[end]
        reach = _width(route[end]) / 2 - 5
        points[end] += np.clip(across / 4, -reach, reach), (NODE_HEIGHT / 2 + 1) * np.sign(down)
        angle = np.degrees(np.arctan2(*(points[end] - points[inner])[::-1]))
        ends.append(tuple(np.round([*points[end], angle], 1).tolist()))
    path = "M{:.0f},{:.0f}".format(*points[0])
    for before, bend, after in zip(points, points[1:], points[2:], strict=False):
        corners = (*(before + 2 * bend) / 3, *bend, *(2 * bend + after) / 3)
        path += "L{:.0f},{:.0f}Q{:.0f},{:.0f} {:.0f},{:.0f}".format(*corners)
    return path + "L{:.0f},{:.0f}".format(*points[-1]), ends
