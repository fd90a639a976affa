"""The CPU time of the first forecast after an append, for 50 places and four leads, as the
log grows. With `--member`, it is set beside Chronos-2's time on the same series."""

import argparse
import statistics
import time

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.panels import read_frames
from causecast_models.forecasting.data.batches import Batch
from causecast_models.forecasting.nn.chronos import chosen_member, use_chronos
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import train_forecaster
from causecast_models.progress import silent
from causecast_models.tables import Table

PLACES, TRAINING, APPENDS = 50, 150, 9


def measure(periods: int, member: str) -> str:
    day, place = np.indices((periods + APPENDS, PLACES)).reshape(2, -1)
    counts = np.random.default_rng(0).poisson(40 * np.exp(np.sin(day / 20 + place)))
    dates = pd.Timestamp("1990-01-01") + pd.to_timedelta(day, unit="D")
    events = pd.DataFrame({"date": dates, "location": place, "event_type": "y", "count": counts})
    log, graph = read_frames(events[day < periods], None)
    options = ForecasterOptions(
        "y", horizon=4, train_until=log.calendar.label(log.first + TRAINING)
    )
    live, times = LiveForecaster(train_forecaster(log, graph, options), log), []
    for new in range(periods, periods + APPENDS):
        log = Batch(Table(pa.table(events[day == new]))).apply(log, log.places).log
        started = time.process_time()
        live = LiveForecaster(live.model, log, live)
        live.forecast(), live.forecast_notes(), live.notes
        times.append(time.process_time() - started)
    ours = statistics.median(times)
    line = f"{periods:,} periods: {ours * 1000:.0f} ms"
    use_chronos(member)
    if chronos := chosen_member():
        started = time.process_time()
        chronos.predict(live.predictions.series, 4, silent)
        theirs = time.process_time() - started
        line += f"; Chronos-2 {theirs * 1000:.0f} ms, {theirs / ours:.0f} times as long"
    use_chronos("")
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--member", default="", help="such as amazon/chronos-2")
    parser.add_argument("periods", type=int, nargs="*", default=[200, 1_000, 10_000])
    arguments = parser.parse_args()
    for periods in arguments.periods:
        print(measure(periods, arguments.member), flush=True)


if __name__ == "__main__":
    main()
