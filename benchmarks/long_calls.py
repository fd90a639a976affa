"""A plain forecast's p99, with an append before each: idle, and beside four long rankings."""

import argparse
import shutil
import tempfile
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np

import causecast
from causecast.v1 import forecasts_pb2 as pb
from causecast.v1.forecasts_pb2_grpc import ForecastServiceStub
from causecast_models.simulation.city import City, Mechanism
from tests.harness import Server, eventually

HISTORY, CALLS, LONG_CALLS, DEADLINE = 400, 200, 4, 10
MODEL = "models/city"


def train(city: City, home: Path) -> None:
    events = city.events[city.events.date < city.date(HISTORY)]
    options = {"horizon": 7, "treatments": ["dialogue"], "bounds_weight": 0.1}
    with causecast.connect(home=home) as cc:
        cc.train_forecaster(events, outcome="unrest", name="city", edges=city.edges, **options)


def measure(city: City, server: Server) -> None:
    stub = ForecastServiceStub(grpc.insecure_channel(server.address))
    feed, done = causecast.connect(server.address).feed(MODEL), threading.Event()
    days = iter(range(HISTORY, HISTORY + 2 * CALLS + 1))

    def forecast() -> float:
        date = city.date(next(days))
        feed.append(city.events[city.events.date == date], observed_until=date)
        started = time.perf_counter()
        list(stub.Forecast(pb.ForecastRequest(name=MODEL), timeout=DEADLINE))
        return 1000 * (time.perf_counter() - started)

    def rank(k: int) -> None:
        request = pb.RankInterventionsRequest(name=MODEL, treatment="dialogue", k=k, leads=1_000)
        while not done.is_set():
            with suppress(grpc.RpcError):
                stub.RankInterventions(request, timeout=DEADLINE)

    forecast()
    idle = [forecast() for _ in range(CALLS)]
    with ThreadPoolExecutor(LONG_CALLS) as pool:
        try:
            for caller in range(LONG_CALLS):
                pool.submit(rank, len(city.places) - caller)
            eventually(lambda: '"moved": true' in server.log)
            (background,) = server.children("--private")
            started, used = time.monotonic(), sum(background.cpu_times()[:2])
            busy = [forecast() for _ in range(CALLS)]
            cores = (sum(background.cpu_times()[:2]) - used) / (time.monotonic() - started)
        finally:
            done.set()
    for name, times in (("Idle", idle), ("Beside long calls", busy)):
        print("{}: median {:.0f} ms, p99 {:.0f} ms".format(name, *np.quantile(times, [0.5, 0.99])))
    ratio = np.quantile(busy, 0.99) / np.quantile(idle, 0.99)
    print(f"Ratio of p99s: {ratio:.1f}. The long calls used {cores:.2f} cores.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trained", type=Path, help="a folder that keeps the model between runs")
    warnings.simplefilter("ignore", causecast.DataWarning)
    city = City(Mechanism(rows=7, columns=7, periods=HISTORY + 2 * CALLS + 1))
    with tempfile.TemporaryDirectory() as folder:
        if not (trained := parser.parse_args().trained or Path(folder, "trained")).exists():
            train(city, trained)
        with Server(shutil.copytree(trained, Path(folder, "home"))) as server:
            measure(city, server)


if __name__ == "__main__":
    main()
