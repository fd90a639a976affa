import numpy as np
import pandas as pd
import pytest

from causecast_models import archive
from causecast_models.forecasting.data.batches import Batch
from causecast_models.forecasting.data.grid import Grid
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.sources import Sources
from tests.harness import refused, table

POINTS = [(0.3, 10.0), (0.39, 10.09), (0.4, 10.1), (-0.05, 370 - 20.05), (0.6, 10.0)]


def raw(points=POINTS, date="2024-01-01"):
    return table(pd.DataFrame(points, columns=["Latitude", "Longitude"]).assign(date=date))


def test_points_fall_in_named_cells_and_touching_cells_are_neighbours():
    log, graph = Sources(raw(), grid="0.1deg", outcome="event").read()
    assert dict(zip(log.places, log.counts[0, :, 0], strict=True)) == {
        "0.05S_10.05W": 1,
        "0.35N_10.05E": 2,
        "0.45N_10.15E": 1,
        "0.65N_10.05E": 1,
    }
    assert np.array(graph.places)[graph.pairs].tolist() == [["0.35N_10.05E", "0.45N_10.15E"]]
    assert graph.coordinates["0.05S_10.05W"] == (-0.05, -10.05)

    stored = archive.load(EventLog, archive.dump(log))
    later = Batch(raw([(0.31, 10.01)], "2024-01-02")).apply(stored, log.places)[0]
    assert (later.places, later.counts[1, 1, 0]) == (log.places, 1)


def test_cells_in_kilometres_are_square_where_the_events_are():
    grid = Sources(raw([(60.0, 10.0)]), grid="10 km", outcome="event").read()[0].columns.grid
    assert (grid.lat_step * 111.2, grid.lon_step * 111.2 / 2) == pytest.approx((10, 10), rel=1e-3)


@pytest.mark.parametrize(
    ("points", "options", "reason", "word"),
    [
        (POINTS, {"outcome": "event"}, "UNKNOWN_COLUMN", "grid"),
        (POINTS, {"grid": "3 miles"}, "INVALID_OPTION", "10km"),
        ([(1, 1), (0, 0)], {"grid": "1", "outcome": "event"}, "INVALID_COORDINATE", "row 2"),
        ([(120, 30)], {"grid": "1", "outcome": "event"}, "INVALID_COORDINATE", "90"),
    ],
)
def test_what_cannot_be_binned_is_named(points, options, reason, word):
    with refused(reason, word):
        Sources(raw(points), **options).read()


def test_cells_meet_at_longitude_180_and_are_neighbours_across_it():
    points = {"lat": -17.0, "lon": [179.9, 179.999, -179.999, -179.9]}
    grid = Grid.of("10km", table(points))
    places = grid.places(table(points))
    longitudes = grid.centres(places.names)[places.codes, 1] % 360
    assert np.diff(longitudes) == pytest.approx(grid.lon_step, rel=0.01)
    assert len(grid.neighbours(places.names)) == 3
