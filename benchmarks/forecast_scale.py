"""Training's CPU time and peak memory on 1,000 periods of 10 types, as the places grow."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pyarrow as pa

from causecast_models.forecasting.data.sources import Sources
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import train_forecaster
from causecast_models.simulation.city import START, TYPES, City, Mechanism
from causecast_models.tables import Table
from causecast_models.training import release_memory

PERIODS = 1_000


def sources(places: int) -> Sources:
    city = City(Mechanism(rows=places // 25, columns=25, periods=PERIODS))
    others = np.random.default_rng(0).poisson(0.5, (PERIODS, places, 4))
    counts = np.concatenate([city.counts, others], axis=-1)
    day, place, kind = np.nonzero(counts)
    events = {
        "date": START + day,
        "location": pa.DictionaryArray.from_arrays(place, city.places),
        "event_type": pa.DictionaryArray.from_arrays(kind, [*TYPES, *"abcd"]),
        "count": counts[day, place, kind],
    }
    return Sources(Table(pa.table(events)), Table(pa.table(city.edges)))


def measure(places: int) -> str:
    given = sources(places)
    release_memory()  # The simulator's.
    started = time.process_time()
    log, graph = given.read()
    del given
    model = train_forecaster(log, graph, ForecasterOptions("unrest"))
    trained = time.process_time()
    LiveForecaster(model, log).forecast()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"{places:,} places, {len(graph.pairs):,} edges: trained in {trained - started:.0f} s, "
        f"first forecast in {time.process_time() - trained:.1f} s, peak {peak:.2f} GiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", type=int, nargs="*", default=[500, 2_000])
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for line in pool.map(measure, parser.parse_args().places):
            print(line, flush=True)


if __name__ == "__main__":
    main()
