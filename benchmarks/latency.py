"""Training time on chicago_crime through a real server, then the median latency of its answers
through the generated stub, as multiples of a bare gRPC echo in another process."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import grpc
import pandas as pd

import causecast
from benchmarks.panels import DATA
from causecast.v1 import forecasts_pb2 as pb
from causecast.v1.forecasts_pb2_grpc import ForecastServiceStub

CALLS, RUN = 300, 50


def serve_echo() -> None:
    server = grpc.server(ThreadPoolExecutor(4))
    handlers = {"Echo": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Bare", handlers)])
    print(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", flush=True)
    server.start()
    server.wait_for_termination()


def start(*arguments: str) -> tuple[subprocess.Popen[str], str]:
    process = subprocess.Popen(
        [sys.executable, "-m", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    words = process.stdout.readline().replace(",", " ").split()
    return process, next(word for word in words if word.startswith("127.0.0.1:"))


def medians(calls: dict[str, Callable[[int], object]]) -> dict[str, float]:
    """Runs of each call take turns, so that a busy moment slows them all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for first in range(0, CALLS, RUN):
        for name, call in calls.items():
            for turn in range(first, first + RUN):
                started = time.perf_counter()
                call(turn)
                times[name].append(time.perf_counter() - started)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def measure(address: str, echo_address: str) -> None:
    folder = DATA / "events" / "chicago_crime"
    started = time.perf_counter()
    with causecast.connect(address) as client:
        client.train_forecaster(
            folder / "events.csv.gz",
            outcome="assault",
            edges=folder / "edges.csv",
            name="m",
            train_until="2017-08-07",
        )
    print(f"Training: {time.perf_counter() - started:.0f} s")

    stub = ForecastServiceStub(grpc.insecure_channel(address))
    echo = grpc.insecure_channel(echo_address).unary_unary("/Bare/Echo")
    days = pd.date_range(end="2018-01-01", periods=CALLS // 3).astype(str)

    def what_if(turn: int) -> object:
        day, treatment = days[turn // 3], ("battery", "theft", "criminal_damage")[turn % 3]
        return list(
            stub.WhatIf(pb.WhatIfRequest(name="models/m", treatment=treatment, start=day, end=day))
        )

    found = medians(
        {
            "Bare echo": lambda _: echo(b"x"),
            "Repeated forecast": lambda _: list(stub.Forecast(pb.ForecastRequest(name="models/m"))),
            "New what-if": what_if,
        }
    )
    with causecast.connect(address) as client:
        model, times = client.forecaster("m"), []
        for first in range(5):
            started = time.perf_counter()
            model.scenario({"theft": model.locations[first : first + 8]}, periods=14, leads=21)
            times.append(time.perf_counter() - started)
    found["A plan of 14 periods, followed for 21"] = statistics.median(times)
    for name, seconds in found.items():
        print(f"{name}: {seconds * 1000:.2f} ms, {seconds / found['Bare echo']:.1f} echoes")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        server, address = start("causecast", "serve", "--listen", "127.0.0.1:0", "--home", home)
        echo, echo_address = start("benchmarks.latency", "--echo")
        try:
            measure(address, echo_address)
        finally:
            for process in (server, echo):
                process.terminate()
                process.wait()


if __name__ == "__main__":
    serve_echo() if "--echo" in sys.argv else main()
