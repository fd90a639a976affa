"""What the table of locations says about each place: its regions, and its population."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Floats
from causecast_models.errors import InvalidInput, listing, quote
from causecast_models.forecasting.data.grid import COORDINATES
from causecast_models.tables import Table
from causecast_models.tables.names import absent, find, fold, loosen, positions

ALL, NO_REGION = "all", "(none)"
CROSSING = " / "
RATE_PER = 100_000
MAX_COLUMNS = 20
MAX_NAME_LENGTH = 200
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
            is_used = name == key or loosen(name) in (*COORDINATES, "population")
            if is_used or pa.types.is_nested(kind := locations.data[name].type):
                continue
            if len(columns) < MAX_COLUMNS and not pa.types.is_binary(kind):
                labels = locations.labels(name, any_text=True, allow_missing=True)
                if labels.names and max(map(len, labels.names)) <= MAX_NAME_LENGTH:
                    regions = (*labels.names, NO_REGION)
                    columns[name] = tuple(regions[code] for code in labels.codes[rows])
        return cls(places.names, columns, np.where(population > 0, population, np.nan))

    def groups(
        self, by: str, places: Sequence[str], only: Sequence[str] = ()
    ) -> dict[str, list[str]]:
        """The `places` in each region of `by`, which `regions_of` reads. `only` names some of those
        regions or, failing that, the places to total."""
        regions = list(map(CROSSING.join, self.regions_of(by, places)))
        keys = places if absent(only, regions) else regions
        if unknown := absent(only, keys):
            advice = "Name only places, or only regions."
            message = f"There is no location {quote(unknown[0])}. {advice}"
            raise InvalidInput("UNKNOWN_LOCATION", message, field="locations")
        groups: dict[str, list[str]] = {}
        for place, region, at in zip(places, regions, positions(keys, only), strict=True):
            if at >= 0 or not only:
                groups.setdefault(region, []).append(place)
        return dict(sorted(groups.items(), key=lambda group: fold(group[0])))

    def regions_of(self, by: str, places: Sequence[str]) -> list[tuple[str, ...]]:
        """Each place's regions in `ALL`, one column, or several crossed, as in `state,industry`."""
        columns = [(*self.columns[name], NO_REGION) for name in self.columns_of(by)]
        rows = positions(places, self.places)
        return [tuple(column[at] for column in columns) or (ALL,) for at in rows]

    def columns_of(self, by: str) -> list[str]:
        if fold(by) == ALL:
            return []
        names = list(self.columns)
        known = set(map(loosen, names))
        wanted = [by] if loosen(by) in known else by.split(",")
        if unknown := [name for name in wanted if loosen(name) not in known]:
            others = f"or any of {listing(names)}" if names else "as no locations gave regions"
            message = f"by is {quote(unknown[0])}, which is no column of the locations. Use 'all',"
            raise InvalidInput("UNKNOWN_COLUMN", f"{message} {others}.", field="by")
        return list(dict.fromkeys(names[find(n, names, "column", field="by")] for n in wanted))

    def populations(self, places: Sequence[str]) -> Floats:
        return np.asarray(np.append(self.population, np.nan)[positions(places, self.places)])
