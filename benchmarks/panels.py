"""The real event panels, and the day from which each is tested."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.sources import Sources
from causecast_models.tables import Table, read_table

DATA = Path(os.environ.get("CAUSECAST_DATA", Path(__file__).parents[2] / "shared" / "data"))

PANELS = {
    "iraq_airstrikes": ("ied", "2008-03-28"),
    "gdelt_nigeria": ("protest", "2019-11-01"),
    "gdelt_canada": ("protest", "2019-11-01"),
    "chicago_crime": ("assault", "2017-08-08"),
    "ucdp_syria": ("one_sided", "2019-03-15"),
    "arvig_germany": ("assault", "2017-02-01"),
}


def read_panel(name: str) -> tuple[EventLog, PlaceGraph]:
    events, edges = (
        Table(read_table((DATA / "events" / name / file).read_bytes()))
        for file in ("events.csv.gz", "edges.csv")
    )
    return Sources(events, edges).read()


def read_frames(
    events: pd.DataFrame, edges: pd.DataFrame | None, period: str = "", **sources: Any
) -> tuple[EventLog, PlaceGraph]:
    neighbours = None if edges is None else Table(pa.table(edges))
    return Sources(Table(pa.table(events)), neighbours, period=period, **sources).read()
