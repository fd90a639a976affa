"""Which places are neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, listing
from causecast_models.forecasting.data.grid import (
    COORDINATES,
    Grid,
    has_coordinates,
    read_coordinates,
)
from causecast_models.tables import Table
from causecast_models.tables.names import absent, extend, positions

NEAREST = 4  # As on a square grid.
TIE_TOLERANCE = 1e-3
"""On a grid, neighbours at the same distance differ by rounding and the Earth's curve."""


@dataclass(frozen=True)
class PlaceGraph:
    places: tuple[str, ...] = ()
    pairs: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    """[edge, 2]: each undirected edge once."""
    source: str = "learned"
    """`edges`, `coordinates`, `grid`, or `learned` when the user gave none of those."""
    coordinates: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Latitude and longitude, where they are known."""

    def over(self, places: Sequence[str]) -> "PlaceGraph":
        """The same edges among these places, which include the graph's own."""
        pairs = _canonical(positions(self.places, places)[self.pairs])
        return replace(self, places=tuple(places), pairs=pairs)

    @cached_property
    def links(self) -> tuple[Ints, Ints]:
        """Senders and receivers: each edge in both directions."""
        one, other = self.pairs.T
        return np.r_[one, other], np.r_[other, one]

    @cached_property
    def degrees(self) -> Ints:
        return np.bincount(self.pairs.ravel(), minlength=len(self.places))

    def average(self, values: Floats) -> Floats:
        """The mean over each place's neighbours, 0 with none. Places are on axis 1."""
        by_place = np.moveaxis(values, 1, 0)
        means = self._averaging @ by_place.reshape(len(self.places), -1)
        return np.asarray(np.moveaxis(means.reshape(by_place.shape), 0, 1))

    @cached_property
    def _averaging(self) -> csr_array:
        senders, receivers = self.links
        weights = (1 / self.degrees[receivers]).astype(np.float32)
        return csr_array((weights, (receivers, senders)), shape=(len(self.places),) * 2)


def read_graph(
    edges: Table | None, locations: Table | None, with_events: Sequence[str], key: str
) -> PlaceGraph:
    """From edges if there are any, or else from coordinates. `locations` may add quiet places."""
    listed: tuple[str, ...] = ()
    if locations is not None:
        key = key if locations.has(key) else "location"
        listed = locations.labels(key, any_text=True).names
        if unlisted := absent(with_events, listed):
            message = f"The events name {listing(unlisted)}, which the locations do not list."
            raise InvalidInput("UNKNOWN_LOCATION", message, field="locations")
    if edges is not None:
        graph = _from_edges(edges, listed or with_events)
        graph = graph.over(extend(graph.places, listed))
        if locations is not None and has_coordinates(locations):
            return replace(graph, coordinates=_located(locations, key))
        return graph
    if locations is None or not any(map(locations.has, COORDINATES)):
        return PlaceGraph(listed)
    return _from_coordinates(_located(locations, key))


def grid_graph(grid: Grid, places: Sequence[str]) -> PlaceGraph:
    centres = dict(zip(places, map(tuple, grid.centres(places).tolist()), strict=True))
    return PlaceGraph(tuple(places), _canonical(grid.neighbours(places)), "grid", centres)


def _from_edges(edges: Table, known: Sequence[str]) -> PlaceGraph:
    if not len(edges):
        raise InvalidInput("EMPTY_TABLE", "The edges have no rows. Leave them out.", field="edges")
    ends = [edges.labels(name, any_text=True) for name in ("source", "target")]
    named = extend(ends[0].names, ends[1].names)
    if unknown := absent(named, known):
        raise InvalidInput(
            "UNKNOWN_LOCATION",
            f"The edges name {listing(unknown)}, where no event ever happened. Correct the "
            "name or, if the place is real and quiet, pass locations that list every place.",
            field="edges",
        )
    places = tuple(known[position] for position in positions(named, known))
    pairs = np.column_stack([positions(end.names, places)[end.codes] for end in ends])
    return PlaceGraph(places, _canonical(pairs), "edges")


def _located(locations: Table, key: str) -> dict[str, tuple[float, ...]]:
    labels = locations.labels(key, any_text=True)
    repeated = np.bincount(labels.codes)[labels.codes] > 1
    locations.refuse_rows(key, repeated, "DUPLICATE_LOCATION", "is listed more than once.")
    points = read_coordinates(locations)[np.argsort(labels.codes)]
    return dict(zip(labels.names, map(tuple, points.tolist()), strict=True))


def _from_coordinates(coordinates: dict[str, tuple[float, ...]]) -> PlaceGraph:
    """Join each place to its four nearest on the sphere, and to any tied with the fourth."""
    from scipy.spatial import KDTree

    lat, lon = np.radians(list(coordinates.values())).T
    points = np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]

    ranks = np.arange(1, min(3 * NEAREST + 1, len(points)) + 1)
    distances, nearest = map(np.asarray, KDTree(points).query(points, ranks))
    reach = distances[:, min(NEAREST, len(points) - 1), None] * (1 + TIE_TOLERANCE)
    place, rank = np.nonzero(distances <= reach)
    pairs = _canonical(np.c_[place, nearest[place, rank]])
    return PlaceGraph(tuple(coordinates), pairs, "coordinates", coordinates)


def _canonical(pairs: Ints) -> Ints:
    """No loops, no repeats, and one order whatever the file's."""
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
