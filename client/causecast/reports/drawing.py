"""A graph drawn in layers, with causes above their effects."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from causecast.reports.charts import BLUE, GREY, INK, canvas, chart, label

MAX_EDGES = 500
LETTER_WIDTH, GAP, LAYER_HEIGHT = 0.078, 0.16, 0.72
"""In inches, and set by eye."""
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


@chart
def draw_graph(nodes: Sequence[str], links: Sequence[Link], marked: Collection[str] = ()) -> Axes:
    layer = _layers(nodes, links)
    routes = [_route(number, link, layer) for number, link in enumerate(links)]
    places = _places(layer, routes)
    right = max(x + _width(spot) / 2 for spot, (x, _) in places.items()) + GAP
    depth = max(y for _, y in places.values()) + 0.25
    axes = canvas(depth + 0.25, right)
    axes.figure.set_layout_engine("none")  # type: ignore[union-attr]
    axes.set(position=(0, 0, 1, 1), xlim=(0, right), ylim=(depth, -0.25))
    axes.set_axis_off()
    for link, route in zip(links, routes, strict=True):
        _draw_link(axes, link, np.array([places[spot] for spot in route]), route)
    for node in nodes:
        face, ink = (BLUE, "white") if node in marked else ("#f1f6fb", INK)
        box = {"boxstyle": "round,pad=0.35", "facecolor": face, "edgecolor": GREY, "linewidth": 0.7}
        axes.text(
            *places[node], label(node, 20), ha="center", va="center", size=8.5, color=ink, bbox=box
        )
    return axes


def _layers(nodes: Sequence[str], links: Sequence[Link]) -> dict[Vertex, int]:
    """Longest-path layering. Undirected edges follow the topological order, and cycles are cut."""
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
    return layer


def _route(number: int, link: Link, layer: dict[Vertex, int]) -> list[Vertex]:
    start, end = layer[link.source], layer[link.target]
    step = 1 if end > start else -1
    bends = {(number, level): level for level in range(start + step, end, step)}
    layer.update(bends.items())
    return [link.source, *bends, link.target]


def _places(
    layer: dict[Vertex, int], routes: Sequence[Sequence[Vertex]]
) -> dict[Vertex, tuple[float, float]]:
    """Coordinates by the barycentre method, sweeping down and up the layers (Sugiyama 1981)."""
    rows = [
        [spot for spot in layer if layer[spot] == level] for level in range(max(layer.values()) + 1)
    ]
    near: dict[Vertex, list[Vertex]] = defaultdict(list)
    for a, b in (pair for route in routes for pair in pairwise(route)):
        near[a].append(b)
        near[b].append(a)
    x, gap = dict.fromkeys(layer, 0.0), max(GAP, min(3 / max(map(len, rows)) - 0.3, 0.6))
    for sweep in range(SWEEPS):
        side = 1 if sweep % 2 else -1
        for row in filter(None, rows[::-side]):
            pulls = {s: [o for o in near[s] if layer[o] == layer[s] + side] for s in row}
            is_last = sweep >= SWEEPS - 4
            wanted = {
                s: fmean(x[o] for o in (near[s] if is_last else pulls[s]) or [s]) for s in row
            }
            row.sort(key=wanted.__getitem__)
            x |= _pack(row, wanted, gap)
    left = min(x[spot] - _width(spot) / 2 for spot in x) - GAP
    return {spot: (x[spot] - left, layer[spot] * LAYER_HEIGHT) for spot in x}


def _pack(row: Sequence[Vertex], wanted: dict[Vertex, float], gap: float) -> dict[Vertex, float]:
    """The nearest positions to those wanted that do not overlap, by pooling adjacent violators."""
    offsets = np.cumsum([0, *((_width(a) + _width(b)) / 2 + gap for a, b in pairwise(row))])
    pools: list[list[float]] = []
    for spot, offset in zip(row, offsets, strict=True):
        pools.append([wanted[spot] - offset])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    shifts = [fmean(pool) for pool in pools for _ in pool]
    return dict(zip(row, (offsets + shifts).tolist(), strict=True))


def _width(spot: Vertex) -> float:
    return 0.1 + LETTER_WIDTH * len(label(spot, 20)) if isinstance(spot, str) else 0


def _draw_link(axes: Axes, link: Link, points: np.ndarray, route: Sequence[Vertex]) -> None:
    for end, inner in ((0, 1), (-1, -2)):
        across, down = points[inner] - points[end]
        reach = _width(route[end]) / 2 - 0.05
        points[end] += np.clip(across / 4, -reach, reach), 0.115 * np.sign(down)
    corners = [points[0]]
    for before, bend, after in zip(points, points[1:], points[2:], strict=False):
        corners += [(before + 2 * bend) / 3, bend, (2 * bend + after) / 3]
    codes = [Path.MOVETO, *[Path.LINETO, Path.CURVE3, Path.CURVE3] * (len(points) - 2), Path.LINETO]
    style = ("<|" if link.arrow == "<->" else "") + "-" + ("|>" if link.arrow.endswith(">") else "")
    axes.add_patch(
        FancyArrowPatch(
            path=Path([*corners, points[-1]], codes),
            arrowstyle=style,
            mutation_scale=9,
            color=link.colour,
            linewidth=0.5 + 1.5 * link.weight,
            alpha=0.35 + 0.6 * link.weight,
            linestyle=(0, (3, 2)) if link.dashed else "-",
        )
    )
    for mark, point in ((link.arrow[0], points[0]), (link.arrow[-1], points[-1])):
        if mark == "o":
            axes.plot(
                *point, "o", color=link.colour, markerfacecolor="white", markersize=5, zorder=4
            )
