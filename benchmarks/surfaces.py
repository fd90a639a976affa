"""Each feature's CPU time through the library, gRPC, HTTP and the command line, on a small input
and a large one. A time is that of the client, the server and its workers together, once warm.

gRPC is the Python client. Every surface starts from the same CSV file and ends with rows in hand:
a frame, parsed JSON, or a CSV file. Each asks a question of its own, so no answer is cached.
"""

import argparse
import gc
import re
import resource
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd
import psutil

import causecast
from causecast.calls.generated import COMMANDS
from causecast_models import archive
from causecast_models.effects.binary.options import Columns
from causecast_models.effects.individual.train import train_effect_model
from causecast_models.forecasting.data.batches import Batch
from causecast_models.forecasting.data.sources import Sources
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.paths import paths
from causecast_models.forecasting.serving.ranking import rank
from causecast_models.forecasting.serving.what_if import what_if
from causecast_models.graphs.knowledge import Knowledge
from causecast_models.graphs.learning.learn import learn_graph
from causecast_models.graphs.learning.options import LearningOptions
from causecast_models.simulation.city import City, Mechanism
from causecast_models.simulation.panels import level_panel
from causecast_models.tables import Table, read_table
from causecast_server.contract import DESIGNS
from causecast_server.http.routes import ROUTES
from causecast_server.settings import Settings
from causecast_server.store import Store
from tests.harness import CONFOUNDED, Server, confounded

SIZES = {"small": (1_000, 3, 100), "large": (50_000, 10, 2_000)}
"""A table's rows, the side of a city's grid of places, and sample paths."""
STUDIES = {
    "effect": CONFOUNDED,
    "arms": CONFOUNDED | {"treatment": "group", "covariates": ("x",), "control": "a"},
    "dose-response": CONFOUNDED | {"treatment": "z", "covariates": ("x",)},
    "instrument": CONFOUNDED | {"instruments": ("z",), "covariates": ("x",)},
    "survival": {
        "treatment": "t",
        "time": "time",
        "event": "event",
        "horizon": 1,
        "covariates": ("x",),
    },
    "impact": {"unit": "unit", "time": "time", "treatment": "treated", "outcome": "y"},
}

Options = dict[str, Any]


@dataclass
class Feature:
    name: str
    options: Callable[[int], Options]
    """For each turn. Python, HTTP and the command line all take them by these names."""
    library: Callable[..., object]
    python: Callable[..., object]
    route: str
    command: list[object]
    file: Path | None = None


def read(file: Path) -> Table:
    return Table(read_table(file.read_bytes()))


def studies(cc: causecast.Client, table: Path, panel: Path) -> Iterator[Feature]:
    for command, method, declared, _ in COMMANDS:
        (design,) = (one for one in DESIGNS.values() if one.request is declared.request)
        if command in STUDIES:
            file = panel if command == "impact" else table
            kind = import_module(f"causecast_models.effects.{design.folder}").DESIGN
            yield Feature(
                command,
                lambda _, name=command: STUDIES[name],
                lambda k=kind, f=file, **options: k.run(read(f), k.Options(**options)),
                lambda m=method, f=file, **options: getattr(cc, m)(f, **options),
                f"{ROUTES[design.method.name].address}?wait=true",
                [command, file],
                file,
            )


def tables(cc: causecast.Client, table: Path) -> Iterator[Feature]:
    yield Feature(
        "upload",
        lambda _: {},
        lambda: read(table),
        lambda: cc.upload(table),
        "/v1/datasets",
        ["datasets", "upload", table],
        table,
    )
    yield Feature(
        "graph learn",
        lambda _: {"columns": ("t", "y", "x", "z", "group"), "bootstrap": 0},
        lambda **options: learn_graph(read(table), Knowledge(), LearningOptions(**options)),
        lambda **options: cc.learn_graph(table, **options),
        "/v1/graphs:learn?wait=true",
        ["graph", "learn", table],
        table,
    )
    pd.read_csv(table, nrows=1_000).to_csv(few := table.with_name("few.csv"), index=False)
    own, served = (
        train_effect_model(read(few), Columns(**CONFOUNDED)),
        cc.train_effect_model(few, **CONFOUNDED),
    )
    yield Feature(
        "predict",
        lambda _: {},
        lambda: own.predict(read(table)),
        lambda: served.predict(table),
        f"/v1/models/{served.name}:predictEffectsInBulk",
        ["predict", served.name, table],
        table,
    )


def forecasts(cc: causecast.Client, home: Path, side: int, n: int) -> Iterator[Feature]:
    city = City(Mechanism(rows=side, columns=side, periods=240))
    city.events.to_csv(events := home.with_name("events.csv"), index=False)
    model = cc.train_forecaster(events, outcome="unrest", treatments=["dialogue"], horizon=4)
    store = Store(Settings(home=home))
    stored = store.files.read(store.models.resolve(f"models/{model.name}", "forecaster").file)
    log, _ = Sources(read(events)).read()
    live = LiveForecaster(archive.load(Forecaster, stored.to_pybytes()), log)
    span, treated = {"start": city.date(235 if side < 5 else 140)}, {"treatment": "dialogue"}

    def asked(command: str, verb: str, library: Any, options: Callable[[int], Options]) -> Feature:
        method = getattr(model, command.replace("-", "_"))
        route = f"/v1/models/{model.name}:{verb}"
        return Feature(command, options, library, method, route, [command, model.name])

    yield asked(
        "forecast", "forecast", live.forecast, lambda i: span | {"quantiles": [0.1 + i / 99]}
    )
    yield asked("paths", "paths", lambda **o: paths(live, **o), lambda i: {"n": n, "seed": i})
    yield asked(
        "what-if",
        "whatIf",
        lambda **o: what_if(live, **o),
        lambda i: (
            treated | {"start": city.date(220 - 10 * i), "end": city.date(220 - 10 * i + side - 3)}
        ),
    )
    yield asked(
        "rank",
        "rank",
        lambda **o: rank(live, **o),
        lambda i: treated | {"k": 2, "at": city.date(230 - i)},
    )
    city.events[city.events.date == city.date(239)].to_csv(
        day := home.with_name("day.csv"), index=False
    )
    yield Feature(
        "append",
        lambda _: {},
        lambda: Batch(read(day)).apply(log, log.places),
        lambda: model.append(day),
        f"/v1/models/{model.name}:append",
        ["append", model.name, day],
        day,
    )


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
        time.sleep(0.5)
        if (now := cpu_seconds(server)) - before < 0.02:
            return now


def measure(server: Server, web: httpx.Client, feature: Feature, size: str) -> None:
    def over_http(**options: Any) -> object:
        body = feature.file.read_bytes() if feature.file else b""
        url = httpx.URL(feature.route).copy_merge_params(options)
        return web.post(url, content=body).raise_for_status().json()

    def by_command(**options: Any) -> object:
        flags = [
            f"--{name}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"
            for name, value in options.items()
        ]
        return server.run(*feature.command, *flags, "-o", server.home.with_name("out.csv"))

    # The first three warm up. From its second turn, a long call is answered by a second process.
    asks = [feature.python, feature.library, feature.python]
    asks, times = [*asks, feature.library, feature.python, over_http, by_command], []
    for turn, ask in enumerate(asks):
        gc.freeze()  # A client would not have the library's objects to collect.
        started = settled(server)
        ask(**feature.options(turn))
        times.append(cpu_seconds(server) - started)
    print(f"| {feature.name}, {size} |", *(f"{one:.2f} |" for one in times[3:]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the features' names")
    parser.add_argument("--parts", nargs="+", default=["tables", "studies", "forecasts"])
    parser.add_argument("--sizes", nargs="+", default=list(SIZES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", causecast.DataWarning)
    with (
        tempfile.TemporaryDirectory() as name,
        Server(home := Path(name, "home"), http="127.0.0.1:0", workers=1) as server,
        causecast.connect(server.address) as cc,
        httpx.Client(base_url=server.url, timeout=600, trust_env=False) as web,
    ):
        print("| CPU seconds | Library | gRPC | HTTP | Command |\n|---|---|---|---|---|")
        for size in arguments.sizes:
            rows, side, n = SIZES[size]
            frame = confounded(rows=rows).assign(time=lambda f: np.abs(f.y), event=1)
            frame.to_csv(table := Path(name, "table.csv"), index=False)
            level_panel([8] * 5, rows // 16).rows.to_csv(
                panel := Path(name, "panel.csv"), index=False
            )
            parts = {
                "tables": tables(cc, table),
                "studies": studies(cc, table, panel),
                "forecasts": forecasts(cc, home, side, n),
            }
            for feature in (one for part in arguments.parts for one in parts[part]):
                if re.search(arguments.only, feature.name):
                    measure(server, web, feature, size)


if __name__ == "__main__":
    main()
