"""A one-row append on a log of 25 million cells against one of 50,000, and the server's memory."""

import argparse
import statistics
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import causecast
from tests.harness import Server

TYPES, TRAINING = 10, 60
SHAPES = (50, 100), (500, 5_000)
"""Places and days."""
FIRST = pd.Timestamp("2010-01-01")


def log_of(places: int, days: int) -> pd.DataFrame:
    """One cell in twenty holds an event."""
    day, place, kind = np.nonzero(np.random.default_rng(0).random((days, places, TYPES)) < 0.05)
    dates = FIRST + pd.to_timedelta(day, unit="D")
    return pd.DataFrame(
        {"date": dates, "location": place, "event_type": np.char.add("t", kind.astype(str))}
    )


def measure(places: int, days: int, rounds: int) -> float:
    events, cells = log_of(places, days), places * days * TYPES
    with (
        tempfile.TemporaryDirectory() as home,
        Server(Path(home)) as server,
        causecast.connect(server.address) as cc,
    ):
        until = FIRST + pd.Timedelta(days=TRAINING)
        model = cc.train_forecaster(events, outcome="t0", treatments=[], train_until=until.date())

        def append(_: object = None) -> float:
            started = time.perf_counter()
            model.append(events[-1:])
            return time.perf_counter() - started

        alone = statistics.median(map(append, range(60)))
        together = []
        with ThreadPoolExecutor(5) as pool:
            for _ in range(12):
                together.append(max(pool.map(append, range(5))))
        print(
            f"{cells:,} cells: {alone * 1000:.1f} ms; five at once "
            f"{statistics.median(together) / alone:.1f} times that"
        )
        process, memory, started = psutil.Process(server.process.pid), [], time.perf_counter()
        for _ in range(rounds):
            append()
            model.forecast()
            memory.append(
                sum(one.memory_info().rss for one in (process, *server.children("--private"))) / 1e6
            )
        fifths = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, 5))
        each = (time.perf_counter() - started) / rounds
        print(
            f"  {rounds} appends with forecasts, {each:.2f} s each. Median MB in each fifth: "
            f"{fifths}",
            flush=True,
        )
    return alone


def main() -> None:
    warnings.simplefilter("ignore", causecast.DataWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    rounds = parser.parse_args().rounds
    small, large = (measure(*shape, rounds) for shape in SHAPES)
    print(f"Ratio: {large / small:.2f}")


if __name__ == "__main__":
    main()
