"""Writes the demo's simulated files into a folder, for a client that cannot import the models."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from causecast_models.simulation.city import FREE, TREATMENTS, City, Mechanism
from causecast_models.simulation.panels import shops
from causecast_models.simulation.people import job_training, loans

DAYS, PLANNED = 1_200, 8
AREAS = ("far north", "north", "centre", "south", "far south")


def main() -> None:
    folder = Path(sys.argv[1])
    city = City(Mechanism(periods=DAYS))
    days = np.arange(0, DAYS, 10)
    truth = {name: city.truth(name, days, draws=10).effect.mean() for name in TREATMENTS}
    forced = np.full((2, 14, len(city.places), len(TREATMENTS)), FREE)
    forced[:, :, :PLANNED, TREATMENTS.index("dialogue")] = [[[0]], [[1]]]
    without, with_plan = city.follow(DAYS, forced, leads=21)[1].sum(axis=(1, 2))
    plan = {"places": " ".join(city.places[:PLANNED]), "change": with_plan - without}
    tables = {
        "true_plan": pd.DataFrame([plan]),
        "events": city.events,
        "edges": city.edges,
        "true_effects": pd.DataFrame(truth.items(), columns=["treatment", "effect"]),
        "training": job_training(),
        "locations": city.locations.assign(area=np.repeat(AREAS, len(city.places) // len(AREAS))),
        "loans": loans(),
        "shops": shops(),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
