"""The median latency of a chicago_crime forecaster's answers, as multiples of a bare echo in
another process: through the generated stub beside gRPC's, and over HTTP beside Starlette's. Then
the CPU time of `causecast forecast`."""

import argparse
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import grpc
import pandas as pd
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

import causecast
from benchmarks.panels import DATA
from causecast.v1 import forecasts_pb2 as pb
from causecast.v1.forecasts_pb2_grpc import ForecastServiceStub
from tests.harness import Server

CALLS, RUN = 300, 50


def serve_echoes() -> None:
    server = grpc.server(ThreadPoolExecutor(4))
    handlers = {"Echo": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Bare", handlers)])
    port, listener = server.add_insecure_port("127.0.0.1:0"), socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"127.0.0.1:{port} 127.0.0.1:{listener.getsockname()[1]}", flush=True)
    server.start()

    async def echo(request: Request) -> Response:
        return Response(await request.body())

    app = Starlette(routes=[Route("/", echo)])
    uvicorn.Server(
        uvicorn.Config(app, http="h11", log_level="warning", timeout_keep_alive=600)
    ).run([listener])


def getting(address: str, path: str) -> Callable[[int], bytes]:
    """The thinnest client, on a kept connection, since a slow one would flatter the ratio."""
    connection = HTTPConnection(address)

    def get(_: int) -> bytes:
        connection.request("GET", path)
        reply = connection.getresponse()
        assert reply.status == 200
        return reply.read()

    return get


def command_seconds(server: Server) -> float:
    started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    server.run("forecast", "m")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - started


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


def train(client: causecast.Client) -> None:
    folder, started = DATA / "events" / "chicago_crime", time.perf_counter()
    client.train_forecaster(
        folder / "events.csv.gz",
        outcome="assault",
        edges=folder / "edges.csv",
        name="m",
        train_until="2017-08-07",
    )
    print(f"Training: {time.perf_counter() - started:.0f} s")


def measure(server: Server, echo_address: str, http_echo_address: str) -> None:
    address = server.address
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
            "Starlette echo": getting(http_echo_address, "/"),
            "HTTP forecast": getting(server.url.removeprefix("http://"), "/v1/models/m:forecast"),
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
        bare = found["Starlette echo" if name.startswith(("HTTP", "Starlette")) else "Bare echo"]
        print(f"{name}: {seconds * 1000:.2f} ms, {seconds / bare:.1f} echoes")
    seconds = statistics.median(command_seconds(server) for _ in range(5))
    print(f"causecast forecast: {seconds:.2f} CPU seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, help="keep the model here, to train only once")
    parser.add_argument("--echo", action="store_true", help=argparse.SUPPRESS)
    if (arguments := parser.parse_args()).echo:
        return serve_echoes()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server(arguments.home or Path(scratch), http="127.0.0.1:0") as server,
        causecast.connect(server.address) as client,
    ):
        if not client.models():
            train(client)
        command = [sys.executable, "-m", "benchmarks.latency", "--echo"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as echoes:
            try:
                return measure(server, *echoes.stdout.readline().split())
            finally:
                echoes.kill()


if __name__ == "__main__":
    main()
