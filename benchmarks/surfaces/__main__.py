"""Each feature's CPU time through the library, gRPC, HTTP and the command line, on a small input
and a large one. A time is that of the client, the server and its workers together, once warm.

gRPC is the Python client. Every surface starts from the same CSV file and ends with rows in hand:
a frame, parsed JSON, or a CSV file.
"""

import argparse
import gc
import re
import resource
import tempfile
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

import causecast
from benchmarks.surfaces.features import PARTS, Feature, Setting
from causecast_server.settings import Settings
from causecast_server.store import Store
from tests.harness import Server

SIZES = {"small": (1_000, 3, 100), "large": (50_000, 10, 2_000)}
"""A table's rows, the side of a city's grid of places, and sample paths."""
GROUPS = ("datasets", "graph", "network")


def cpu_seconds(server: Server) -> float:
    total = time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for process in (own := psutil.Process(server.process.pid), *own.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def settled(server: Server) -> float:
    """The same, once the server is idle. It loads libraries behind a first long call."""
    while True:
        before = cpu_seconds(server)
        time.sleep(0.3)
        if (now := cpu_seconds(server)) - before < 0.02:
            return now


def flag(name: str, value: Any) -> str:
    items = [f"{key}={one}" for key, one in value.items()] if isinstance(value, dict) else value
    text = ",".join(map(str, items)) if isinstance(items, list | tuple) else items
    return f"--{name.replace('_', '-')}={text}"


def measure(server: Server, web: httpx.Client, feature: Feature) -> list[float]:
    def over_http(**options: Any) -> object:
        for name in [name for name in options if isinstance(options[name], dict)]:
            options |= {f"{name}.{key}": value for key, value in options.pop(name).items()}
        url = httpx.URL(feature.route).copy_merge_params(options)
        content = feature.file and feature.file.read_bytes()
        reply = web.post(url, content=content, json=feature.body)
        assert reply.is_success, reply.text
        return reply.json()

    def by_command(**options: Any) -> object:
        flags = map(flag, options, options.values())
        return server.run(*feature.command, *flags, "-o", server.home.with_name("out.csv"))

    # From its second turn, a long call is answered by a second process.
    asks = [] if feature.is_warm else [feature.python, feature.library, over_http]
    asks, times = [*asks, feature.library, feature.python, over_http, by_command], []
    for turn, ask in enumerate(asks):
        gc.freeze()  # A client would not have the library's objects to collect.
        started = settled(server)
        ask(**feature.options(turn) if callable(feature.options) else feature.options)
        times.append(cpu_seconds(server) - started)
    return times[-4:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the commands' names")
    parser.add_argument("--parts", nargs="+", default=list(PARTS))
    parser.add_argument("--sizes", nargs="+", default=list(SIZES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", causecast.DataWarning)
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(home := Path(folder, "home"), http="127.0.0.1:0", workers=1) as server,
        causecast.connect(server.address) as cc,
        httpx.Client(base_url=server.url, timeout=600, trust_env=False) as web,
    ):
        print("| CPU seconds | Library | gRPC | HTTP | Command |\n|---|---|---|---|---|")
        for size in arguments.sizes:
            setting = Setting(cc, Store(Settings(home=home)), Path(folder), *SIZES[size])
            for feature in (one for part in arguments.parts for one in PARTS[part](setting)):
                name = " ".join(feature.command[: 1 + (feature.command[0] in GROUPS)])
                if re.search(arguments.only, name):
                    times = measure(server, web, feature)
                    print(f"| {name}, {size} |", *(f"{one:.2f} |" for one in times), flush=True)


if __name__ == "__main__":
    main()
