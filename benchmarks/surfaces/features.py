"""How each surface is asked for each feature. Each part trains what its questions need."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import causecast
from causecast.calls.generated import COMMANDS
from causecast_models import archive
from causecast_models.effects.binary.options import Columns
from causecast_models.effects.individual.evaluation import evaluate
from causecast_models.effects.individual.model import EffectModel
from causecast_models.effects.individual.policy import PolicyOptions
from causecast_models.effects.individual.train import train_effect_model
from causecast_models.forecasting.backtest import backtest
from causecast_models.forecasting.data.batches import Batch
from causecast_models.forecasting.data.sources import Sources
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.serving.comparison import compare
from causecast_models.forecasting.serving.curves import response
from causecast_models.forecasting.serving.explain import explain
from causecast_models.forecasting.serving.impact import LogImpactOptions, log_impact
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.monitoring import Issued, score_issued
from causecast_models.forecasting.serving.nowcasts import nowcast_rows
from causecast_models.forecasting.serving.paths import paths
from causecast_models.forecasting.serving.ranking import rank
from causecast_models.forecasting.serving.scenarios import Intervention, scenario
from causecast_models.forecasting.serving.what_if import what_if
from causecast_models.forecasting.train import train_forecaster
from causecast_models.graphs.adjustment import choose_adjustment
from causecast_models.graphs.evaluation.comparison import compare_graphs
from causecast_models.graphs.evaluation.implications import check_graph
from causecast_models.graphs.inference.queries import FittedGraph
from causecast_models.graphs.inference.sampling import sample
from causecast_models.graphs.knowledge import Knowledge
from causecast_models.graphs.learning.learn import learn_graph
from causecast_models.graphs.learning.options import LearningOptions
from causecast_models.graphs.mechanisms.fitting import fit_mechanisms
from causecast_models.networks.direction.judge import causal_direction, read_block
from causecast_models.networks.model import Network
from causecast_models.networks.options import NetworkOptions
from causecast_models.networks.selection import rank_predictors
from causecast_models.networks.train import train_network
from causecast_models.networks.what_if import what_if as what_if_set
from causecast_models.progress import silent
from causecast_models.simulation.city import City, Mechanism
from causecast_models.simulation.panels import level_panel
from causecast_models.tables import Table, read_table
from causecast_models.tables.audit import TableOptions
from causecast_models.tables.audit.survey import survey
from causecast_models.tables.description import describe_columns
from causecast_server.contract import DESIGNS
from causecast_server.graphs.messages import load_graph
from causecast_server.http.routes import ROUTES
from causecast_server.store import Store
from tests.harness import CONFOUNDED, confounded

ROLES = CONFOUNDED | {"covariates": ("x",)}
PANEL = {"unit": "unit", "time": "time", "outcome": "y"}
STUDIES = {
    "effect": CONFOUNDED,
    "arms": ROLES | {"treatment": "group", "control": "a"},
    "dose-response": ROLES | {"treatment": "z"},
    "instrument": ROLES | {"instruments": ("z",)},
    "discontinuity": {"running": "z", "cutoff": 0, "outcome": "y"},
    "survival": {
        "treatment": "t",
        "time": "time",
        "event": "event",
        "horizon": 1,
        "covariates": ("x",),
    },
    "plan-trial": {"outcome": "y", "covariates": ("x",)},
    "impact": PANEL | {"treatment": "treated"},
    "plan-impact": PANEL | {"periods": 2, "treated_units": 5},
}
EDGES = "x -> y <- z, x -> t -> y, group -> y, group -> t"

Options = dict[str, Any]


class Setting(NamedTuple):
    cc: causecast.Client
    store: Store
    folder: Path
    rows: int
    side: int
    """Of a city's grid of places."""
    paths: int

    def saved(self, frame: pd.DataFrame, name: str) -> Path:
        frame.to_csv(file := self.folder / f"{name}.csv", index=False)
        return file

    def table(self) -> Path:
        frame = confounded(rows=self.rows).assign(time=lambda f: np.abs(f.y), event=1)
        return self.saved(frame, "table")

    def stored(self, kind: type, name: str) -> Any:
        content = self.store.files.read(self.store.models.resolve(f"models/{name}").file)
        return archive.load(kind, content.to_pybytes())


@dataclass
class Feature:
    command: list[object]
    route: str
    library: Callable[..., object]
    python: Callable[..., object]
    options: Options | Callable[[int], Options] = field(default_factory=dict)
    """Or those of each turn, so that no answer is cached. All surfaces take them by these names."""
    file: Path | None = None
    body: Options | None = None
    """For HTTP, in place of a file."""
    is_warm: bool = False
    """The same work has just been done, on the server and here."""


def read(file: Path) -> Table:
    return Table(read_table(file.read_bytes()))


def on_file(command: list[object], route: str, library: Any, method: Any, *rest: Any) -> Feature:
    """A feature whose table is the command's last argument, and each function's first."""
    file: Any = command[-1]
    return Feature(
        command,
        route,
        lambda **options: library(read(file), **options),
        lambda **options: method(file, **options),
        *rest,
        file=file,
    )


def studies(at: Setting) -> Iterator[Feature]:
    table, panel = at.table(), at.saved(level_panel([8] * 5, at.rows // 16).rows, "panel")
    yield on_file(["datasets", "upload", table], "/v1/datasets", len, at.cc.upload)
    yield on_file(
        ["datasets", "describe", table],
        "/v1/datasets:describe?wait=true",
        lambda rows: (describe_columns(rows), survey(rows, silent)),
        at.cc.describe,
    )
    for command, method, declared, _ in COMMANDS:
        (design,) = (one for one in DESIGNS.values() if one.request is declared.request)
        kind = import_module(f"causecast_models.effects.{design.folder}").DESIGN
        yield on_file(
            [command, panel if "impact" in command else table],
            f"{ROUTES[design.method.name].address}?wait=true",
            lambda rows, kind=kind, **options: kind.run(rows, kind.Options(**options)),
            getattr(at.cc, method),
            STUDIES[command],
        )


def effect_models(at: Setting) -> Iterator[Feature]:
    table, few = at.table(), at.saved(confounded(seed=1, rows=1_000), "few")
    model = at.cc.train_effect_model(few, **CONFOUNDED)
    own, address = at.stored(EffectModel, model.name), f"/v1/models/{model.name}"
    yield on_file(
        ["predict", model.name, table],
        f"{address}:predictEffectsInBulk",
        own.predict,
        model.predict,
    )
    yield on_file(
        ["evaluate", model.name, table],
        f"{address}:evaluate?wait=true",
        lambda rows: evaluate(own, rows, TableOptions()),
        model.evaluate,
    )
    yield Feature(
        ["policy", model.name],
        f"{address}:policy",
        lambda **options: own.gains.policy(PolicyOptions(**options)),
        model.policy,
        lambda turn: {"cost": turn / 10},
    )
    training = on_file(
        ["train-effect-model", table],
        "/v1/models:trainEffectModel?wait=true",
        lambda rows, **options: train_effect_model(rows, Columns(**options)),
        at.cc.train_effect_model,
        CONFOUNDED,
    )
    yield replace(training, is_warm=True)


def graphs(at: Setting) -> Iterator[Feature]:
    table = at.table()
    graph = at.cc.import_graph(EDGES).fit(table)
    own, name = load_graph(at.store, at.store.graphs.file(graph.resource_name)), graph.name
    fitted, address = FittedGraph(own.graph, own.mechanisms), f"/v1/{graph.resource_name}"
    named, row = f"graph.name={graph.resource_name}", {"x": "0", "z": "0", "t": "1", "y": "1"}

    def columns(rows: Table) -> Any:
        return own.read(rows, TableOptions(), allow_absent=False).by_name

    def asked(verb: str, route: str, library: Any, options: Any) -> Feature:
        return Feature(["graph", verb, name], route, library, getattr(graph, verb), options)

    yield on_file(
        ["graph", "learn", table],
        "/v1/graphs:learn?wait=true",
        lambda rows, **options: learn_graph(rows, Knowledge(), LearningOptions(**options)),
        at.cc.learn_graph,
        {"columns": ("t", "y", "x", "z", "group"), "bootstrap": 0},
    )
    yield on_file(
        ["graph", "fit", name, table],
        f"{address}:fit?wait=true",
        lambda rows: fit_mechanisms(own.graph, columns(rows)),
        graph.fit,
    )
    yield on_file(
        ["graph", "check", name, table],
        f"/v1/graphs:check?wait=true&{named}",
        lambda rows: check_graph(own.graph, columns(rows), 0.05),
        graph.check,
    )
    yield asked(
        "query",
        f"{address}:query",
        lambda target, do: fitted.query(target, {}, do),
        lambda turn: {"target": "y", "do": {"x": str(turn / 10)}},
    )
    yield asked(
        "counterfactual",
        f"{address}:counterfactual",
        lambda row, do: fitted.counterfactual(row, do, ()),
        lambda turn: {"row": row | {"group": "a"}, "do": {"x": str(turn / 10)}},
    )
    yield asked(
        "diagnose",
        f"{address}:diagnose",
        lambda observed, causes: fitted.diagnose(observed, causes, {}),
        lambda turn: {"observed": {"t": str(turn % 2)}, "causes": {"group": "abc"[turn % 3]}},
    )
    yield asked(
        "adjustment",
        f"/v1/graphs:adjustment?{named}",
        lambda **options: choose_adjustment(own.graph, **options),
        {"treatment": "t", "outcome": "y"},
    )
    yield asked(
        "sample",
        f"{address}:sample",
        lambda **options: sample(own.mechanisms, **options),
        lambda turn: {"rows": at.rows, "seed": turn},
    )
    yield Feature(
        ["graph", "compare", name, name],
        f"/v1/graphs:compare?{named}&truth.name={graph.resource_name}",
        lambda: compare_graphs(own.graph, own.graph),
        lambda: graph.compare(graph),
    )


def networks(at: Setting) -> Iterator[Feature]:
    table, few = at.table(), at.saved(confounded(seed=1, rows=1_000), "few")
    graph = at.cc.import_graph(EDGES).resource_name
    model = at.cc.train_network(few, target="y", graph=graph)
    own, known = at.stored(Network, model.name), load_graph(at.store, at.store.graphs.file(graph))
    bulk = f"/v1/models/{model.name}:predictTargetInBulk"
    yield on_file(["network", "predict", model.name, table], bulk, own.predict, model.predict)
    yield on_file(
        ["network", "what-if", model.name, table],
        bulk,
        lambda rows, do: what_if_set(own, rows, do),
        model.what_if,
        {"do": {"x": "0.5"}},
    )
    yield on_file(
        ["network", "rank", f"--graph={graph}", table],
        f"/v1/datasets:rankPredictors?wait=true&graph.name={graph}",
        lambda rows, **_: rank_predictors(rows, known, "y", {"x": rows.numbers("x")}),
        lambda file, **options: at.cc.rank_predictors(file, graph=graph, **options),
        {"target": "y", "candidates": ("x",)},
    )
    stored = at.cc.upload(table).name
    yield Feature(
        ["direction", stored, "--x=x", "--y=y"],
        "/v1/datasets:judgeDirection?wait=true",
        lambda: causal_direction(*(read_block(read(table), [end]) for end in "xy")),
        lambda: at.cc.causal_direction("x", "y", stored),
        body={end: {"dataset": stored, "columns": [end]} for end in "xy"},
    )
    training = on_file(
        ["network", "train", f"--graph={graph}", table],
        f"/v1/models:trainNetwork?wait=true&graph.name={graph}",
        lambda rows, **options: train_network(rows, NetworkOptions(**options), known),
        lambda file, **options: at.cc.train_network(file, graph=graph, **options),
        {"target": "y"},
    )
    yield replace(training, is_warm=True)


def forecasts(at: Setting) -> Iterator[Feature]:
    city = City(Mechanism(rows=at.side, columns=at.side, periods=240))
    # Unlike the city's own treatments it ignores the past, so its impact can be estimated.
    days = [(pd.Timestamp(city.date(day)), one) for day in range(240) for one in city.places]
    fairs = pd.DataFrame(days, columns=["date", "location"]).sample(frac=0.05, random_state=0)
    rows = pd.concat([city.events, fairs.assign(event_type="fair", count=1)])
    events, places = at.saved(rows, "events"), city.places
    trained = {"outcome": "unrest", "horizon": 4, "train_until": city.date(209)}
    kinds = {"dialogue": "occurs", "traffic": "amount"}
    model = at.cc.train_forecaster(events, **trained, treatments=kinds)
    name, log = model.name, Sources(read(events)).read()[0]
    live = LiveForecaster(own := at.stored(Forecaster, name), log)
    address, treated = f"/v1/models/{name}", {"treatment": "dialogue"}

    def asked(command: str, verb: str, library: Any, options: Any) -> Feature:
        method = getattr(model, command.replace("-", "_"))
        return Feature(
            [command, name], f"{address}:{verb}", lambda **o: library(live, **o), method, options
        )

    def week(turn: int) -> Options:
        return {"start": city.date(220 - 10 * turn), "end": city.date(217 - 10 * turn + at.side)}

    def since(turn: int) -> Options:
        return {"since": city.date(213 + turn)}

    start = {"start": city.date(235 if at.side < 5 else 140)}
    forecast = LiveForecaster.forecast
    yield asked("forecast", "forecast", forecast, lambda i: start | {"quantiles": [0.1 + i / 99]})
    yield asked("paths", "paths", paths, lambda turn: {"n": at.paths, "seed": turn})
    yield asked("what-if", "whatIf", what_if, lambda turn: treated | week(turn))
    yield asked("rank", "rank", rank, lambda i: treated | {"k": 2, "at": city.date(230 - i)})
    yield asked(
        "response",
        "response",
        response,
        lambda i: {"treatment": "traffic", "at": city.date(230 - i)},
    )
    yield asked(
        "nowcast",
        "nowcast",
        lambda live, quantiles: nowcast_rows(live, (), quantiles, ""),
        lambda turn: {"quantiles": [0.1 + turn / 99]},
    )
    yield Feature(
        ["scenario", name, f"dialogue={','.join(places[:4])}"],
        f"{address}:scenario",
        lambda **o: scenario(live, [Intervention("dialogue", one) for one in places[:4]], **o),
        lambda **options: model.scenario({"dialogue": places[:4]}, **options),
        lambda turn: {"at": city.date(230 - turn), "periods": 3, "leads": 14},
        body={"interventions": [treated | {"location": place} for place in places[:4]]},
    )
    yield Feature(
        ["explain", name, places[0]],
        f"{address}:explain?location={places[0]}",
        lambda lead: explain(live, places[0], lead),
        lambda lead: model.explain(places[0], lead),
        lambda turn: {"lead": max(1, turn - 2)},
    )
    yield Feature(
        ["log-impact", name, "fair"],
        f"{address}:estimateImpact?wait=true&treatment=fair",
        lambda: log_impact(own.task, log, LogImpactOptions("fair")),
        lambda: model.impact("fair"),
    )
    day = at.saved(
        city.events[city.events.date == city.date(239)].assign(date=city.date(240)), "day"
    )
    model.forecast()
    model.append(day)
    issued, later = [Issued.of(live)], Batch(read(day)).apply(log, log.places).log
    yield on_file(
        ["append", name, day],
        f"{address}:append",
        lambda rows: Batch(rows).apply(log, log.places),
        model.append,
    )
    live = LiveForecaster(own, later)
    yield asked(
        "performance", "performance", lambda live, **_: score_issued(live, issued, 0), since
    )

    options, graph = replace(own.task.options, train_until=city.date(219)), own.task.graph
    model.retrain(options.train_until, promote=False)
    candidate = LiveForecaster(at.stored(Forecaster, f"{name}@2"), later)
    yield asked("compare", "compare", partial(compare, candidate), since)
    retraining = asked(
        "retrain",
        "retrain?wait=true",
        lambda live, **_: train_forecaster(live.log, graph, options),
        {"train_until": options.train_until},
    )
    yield replace(retraining, is_warm=True)
    plain = replace(options, treatments={}, train_until="")
    testing = on_file(
        ["backtest", "--treatments=", events],
        "/v1/models:backtest?wait=true&treatments=",
        lambda rows, **o: backtest(Sources(rows).read()[0], graph, plain, o["test_from"]),
        lambda file, **options: at.cc.backtest(file, treatments=[], **options).predictions,
        {"outcome": "unrest", "horizon": 4, "test_from": city.date(200)},
    )
    yield replace(testing, is_warm=True)


PARTS = {part.__name__: part for part in (studies, effect_models, graphs, networks, forecasts)}
