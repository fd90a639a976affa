"""Coordinates, and the grid that turns them into places."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import invalid_option
from causecast_models.tables import Labels, Table

LATITUDES, LONGITUDES = ("lat", "latitude"), ("lon", "longitude", "lng", "long")
COORDINATES = (*LATITUDES, *LONGITUDES)
DEGREES = {"": 1, "deg": 1, "km": 1 / 111.195, "m": 1 / 111_195}


def has_coordinates(table: Table) -> bool:
    return any(map(table.has, LATITUDES)) and any(map(table.has, LONGITUDES))


def read_coordinates(table: Table, lat: str = "", lon: str = "") -> Floats:
    """[row, 2] in degrees, with longitudes from -180 to below 180."""
    angles = []
    for given, spellings, limit in ((lat, LATITUDES, 90), (lon, LONGITUDES, 360)):
        name = given or next(filter(table.has, spellings), spellings[0])
        angles.append(degrees := table.numbers(name))
        complaint = f"is beyond {limit} degrees."
        table.refuse_rows(name, np.abs(degrees) > limit, "INVALID_COORDINATE", complaint)
    north, east = angles
    is_wrapped = (east >= 180) | (east < -180)
    return np.column_stack([north, np.where(is_wrapped, (east + 180) % 360 - 180, east)])


@dataclass(frozen=True)
class Grid:
    """Cells counted from the equator and Greenwich, each named by its centre: `33.25N_44.25E`."""

    lat_step: float
    lon_step: float
    lat_column: str = ""
    lon_column: str = ""

    @classmethod
    def of(cls, size: str, events: Table, lat: str = "", lon: str = "") -> "Grid":
        """Cells in metres are square at the events' median latitude. Near longitude 180 their
        width is rounded, so that the cells from the east and from the west meet there."""
        match = re.fullmatch(r"(\d{1,6}\.?\d*|\.\d+) ?(deg|km|m|)", size.strip().lower())
        step = float(match[1]) * DEGREES[match[2]] if match else 0
        if not match or not 1e-4 <= step <= 30:
            complaint = "is a size such as '10km', '500m' or '0.5deg', from 12m to 30deg"
            raise invalid_option("grid", complaint)
        latitudes, longitudes = read_coordinates(events, lat, lon).T
        middle = min(abs(round(float(np.median(latitudes)))), 80)
        width = step / math.cos(math.radians(middle)) if "m" in match[2] else step
        if np.abs(longitudes).max() > 180 - max(10, width):
            width = 180 / round(180 / width)
        return cls(step, width, lat, lon)

    def places(self, events: Table) -> Labels:
        points = read_coordinates(events, self.lat_column, self.lon_column)
        name = self.lat_column or next(filter(events.has, LATITUDES))
        complaint = "with a longitude of 0 usually stands for an unknown place. Drop such rows."
        events.refuse_rows(name, (points == 0).all(axis=1), "INVALID_COORDINATE", complaint)
        in_steps = (points / self._steps).round(9)  # 0.3 / 0.1 falls just short of 3.
        cells, codes = np.unique(np.floor(in_steps), axis=0, return_inverse=True)
        digits = max(0, 2 - math.floor(math.log10(self.lat_step)))

        def spell(angle: float, sides: str) -> str:
            return np.format_float_positional(abs(angle), digits, trim="-") + sides[int(angle < 0)]

        names = (f"{spell(y, 'NS')}_{spell(x, 'EW')}" for y, x in (cells + 0.5) * self._steps)
        return Labels(codes.ravel(), tuple(names))

    def centres(self, places: Sequence[str]) -> Floats:
        signs = {"N": 1, "E": 1, "S": -1, "W": -1}
        angles = (name.split("_") for name in places)
        return np.array([[float(one[:-1]) * signs[one[-1]] for one in pair] for pair in angles])

    def neighbours(self, places: Sequence[str]) -> Ints:
        """[pair, 2]: cells that share a side or a corner."""
        from scipy.spatial import KDTree

        cells = np.floor(self.centres(places) / self._steps)
        around = round(360 / self.lon_step)
        tree = KDTree(np.c_[cells[:, 0], cells[:, 1] % around], boxsize=np.array([0.0, around]))
        return np.asarray(tree.query_pairs(1.5, output_type="ndarray"))

    @property
    def _steps(self) -> Floats:
        return np.array([self.lat_step, self.lon_step])
