"""What the table of locations says about each place: its regions, and its population."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Floats
from causecast_models.errors import InvalidInput, listing, quote
from causecast_models.forecasting.data.grid import LATITUDES, LONGITUDES
from causecast_models.tables import Table
from causecast_models.tables.names import absent, find, fold, loosen, positions

ALL, NO_REGION = "all", "(none)"
RATE_PER = 100_000
MAX_COLUMNS = 20
LONGEST_NAME = 200
"""Longer text, such as a shape's outline, names no region."""


@dataclass(frozen=True)
class Regions:
    places: tuple[str, ...] = ()
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each place's region, for each way of grouping them."""
    population: Floats = field(default_factory=lambda: np.zeros(0))
    """[place], NaN where it is unknown."""

    @classmethod
    def read(cls, locations: Table, key: str) -> "Regions":
        key = locations.resolve(key if locations.has(key) else "location")
        places = locations.labels(key, any_text=True)
        rows = np.unique(places.codes, return_index=True)[1]
        population = np.full(len(rows), np.nan)
        if locations.has("population") and not locations.missing("population").all():
            population = locations.numbers("population", allow_missing=True)[rows]
        columns: dict[str, tuple[str, ...]] = {}
        for name in locations.names:
            is_plain = not pa.types.is_nested(kind := locations.data[name].type)
            is_used = name == key or loosen(name) in (*LATITUDES, *LONGITUDES, "population")
            if (
                is_plain
                and not (is_used or pa.types.is_binary(kind))
                and len(columns) < MAX_COLUMNS
            ):
                labels = locations.labels(name, any_text=True, allow_missing=True)
                if labels.names and max(map(len, labels.names)) <= LONGEST_NAME:
                    columns[name] = tuple(
                        np.array([*labels.names, NO_REGION])[labels.codes[rows]].tolist()
                    )
        return cls(places.names, columns, np.where(population > 0, population, np.nan))

    def groups(
        self, by: str, places: Sequence[str], only: Sequence[str] = ()
    ) -> dict[str, list[str]]:
        """The `places` in each region of the column `by`, or in `ALL`. `only` names some of those
        regions or, failing that, the places to total."""
        if fold(by) == ALL:
            regions = [ALL] * len(places)
        elif loosen(by) in map(loosen, names := list(self.columns)):
            column = (*self.columns[names[find(by, names, "column", field="by")]], NO_REGION)
            regions = [column[at] for at in positions(places, self.places)]
        else:
            others = f"or one of {listing(names)}" if names else "as no locations gave regions"
            message = (
                f"by is {quote(by)}, which is no column of the locations. Use 'all', {others}."
            )
            raise InvalidInput("UNKNOWN_COLUMN", message, field="by")
        keys = places if absent(only, regions) else regions
        if unknown := absent(only, keys):
            message = (
                f"There is no location {quote(unknown[0])}. Name only places, or only regions."
            )
            raise InvalidInput("UNKNOWN_LOCATION", message, field="locations")
        groups: dict[str, list[str]] = {}
        for place, region, at in zip(places, regions, positions(keys, only), strict=True):
            if at >= 0 or not only:
                groups.setdefault(region, []).append(place)
        return dict(sorted(groups.items(), key=lambda group: fold(group[0])))

    def populations(self, places: Sequence[str]) -> Floats:
        return np.asarray(np.append(self.population, np.nan)[positions(places, self.places)])
