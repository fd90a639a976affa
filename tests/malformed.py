"""Seeded mistakes: good requests with a field gone wrong, and good files with bytes gone wrong."""

import gzip
import io
import random
from collections import defaultdict

import grpc
import numpy as np
import pandas as pd
from google.longrunning import operations_proto_pb2 as operations
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

import causecast
from causecast.v1 import datasets_pb2
from causecast_models.simulation.city import City, Mechanism
from causecast_models.simulation.panels import level_panel
from tests.contract import METHODS
from tests.harness import CONFOUNDED, confounded

TEXTS = [
    "",
    " ",
    "\0",
    "x" * 5000,
    "語",
    "../..",
    "-1",
    "1e999",
    "nan",
    "0000-00-00",
    "9999-12-31",
    "0001-01-01",
    "2022-02-30",
    "2022-03-01T25:00",
    "2022-03-01T05:00+14:00",
    "01/02/2022",
    "99mo",
    "x^9:x^9",
    "x==",
    "::",
    "group",
    "t",
    "models/",
    "models/a@99999999999",
    "datasets/none",
    "dml",
    "entropy",
    "atc",
    "mahalanobis",
    "rosenbaum",
    "known_score",
    "unrest",
    "district-01",
    "%s",
    "'; --",
]
KINDS = {kind: f"{kind.lower()}s" for kind in ("Dataset", "Graph", "Model", "Operation")}
KINDS["Study"] = "studies"
PANEL = {"unit": "unit", "time": "time", "treatment": "treated", "outcome": "y"}
NUMBERS = [0, -1, 1, 2, 29, 10**6, 2**31 - 1, -(2**31)]
REALS = [0.0, -1.0, 1e-300, 0.49, 1.0, 1e300, float("nan"), float("inf")]
CODES = {code.value[0]: code.name for code in grpc.StatusCode}


def send_malformed(address, forecaster, count, seed=0):
    """Each status that came back, with examples. It stores things, so use a scratch server."""
    chance, statuses = random.Random(seed), defaultdict(list)
    # Too short to train on, so that a mistake which is accepted costs no time.
    events = City(Mechanism(rows=2, columns=2, periods=30)).events
    with causecast.connect(address) as cc, grpc.insecure_channel(address) as channel:
        requests = good_requests(cc, forecaster, events)
        assert requests.keys() == METHODS.keys()
        for turn in range(count):
            if turn % 5 < 2:
                name, frame = chance.choice(
                    [("EstimateEffect", confounded(rows=120)), ("TrainForecaster", events)]
                )
                parts = [{"header": {}}, {"chunk": _damaged_file(frame, chance)}]
                status, detail = _call(
                    channel,
                    "UploadDataset",
                    [datasets_pb2.UploadDatasetRequest(**p).SerializeToString() for p in parts],
                )
                if status == "OK":
                    dataset = (
                        {"dataset": detail.name}
                        if name == "EstimateEffect"
                        else {"source": {"events": detail.name}}
                    )
                    status, detail = _call(
                        channel,
                        name,
                        [_message(name, requests[name] | dataset).SerializeToString()],
                    )
                asked = f"a damaged file for {name}"
            else:
                name = chance.choice(sorted(requests))
                request = _message(name, requests[name])
                asked = f"{name} with {_spoil(request, chance)!r:.80}"
                data = request.SerializeToString()
                status, detail = _call(
                    channel, name, [_damage(data, chance) if turn % 25 == 2 else data]
                )
            statuses[status].append(f"{turn}: {asked}: {detail!s:.100}")
    return statuses


def good_requests(cc, forecaster, events):
    table, log = cc.upload(confounded(rows=120)).name, cc.upload(events).name
    study = cc.estimate_effect(table, **CONFOUNDED).name
    uplift = f"models/{cc.train_effect_model(confounded(), **CONFOUNDED).name}"
    scratch = cc.train_forecaster(
        City(Mechanism(rows=2, columns=2, periods=60)).events, outcome="unrest", treatments=[]
    )
    scratch.retrain(promote=False)
    shops = train_shops(cc)
    model, training = (
        f"models/{forecaster}",
        {"source": {"events": log}, "options": {"outcome": "unrest"}},
    )
    asking = {"name": model, "treatment": "dialogue"}
    graph = cc.import_graph("x -> y <- z, x -> t -> y, group -> y").fit(table).resource_name
    network = cc.train_network(table, target="y", graph=graph).resource_name
    # Too short to train on, likewise.
    few, source, forced = cc.upload(confounded(rows=30)).name, {"name": graph}, {"x": "0.5"}
    row, edge = {"x": 0, "z": 0, "t": 1, "y": 1, "group": "a"}, {"source": "x", "target": "y"}
    rich = confounded(rows=120).assign(time=lambda f: f.y.abs(), event=1)
    roles = {"treatment": "t", "outcome": "y", "covariates": ["x"]}
    designed, panel = cc.upload(rich).name, cc.upload(level_panel([6] * 3, controls=8).rows).name
    return {
        "EstimateArms": {
            "dataset": designed,
            "design": roles | {"treatment": "group"},
            "options": {"control": "a"},
        },
        "EstimateDiscontinuity": {
            "dataset": designed,
            "design": {"outcome": "y", "covariates": ["x"]},
            "options": {"running": "z", "cutoff": 0},
        },
        "PlanTrial": {
            "dataset": designed,
            "design": roles | {"treatment": ""},
            "options": {"lift": 0.1},
        },
        "EstimateDoseResponse": {"dataset": designed, "design": roles | {"treatment": "z"}},
        "EstimateWithInstrument": {
            "dataset": designed,
            "design": roles,
            "options": {"instruments": ["z"]},
        },
        "EstimateSurvival": {
            "dataset": designed,
            "design": roles | {"outcome": ""},
            "options": {"time": "time", "event": "event", "horizon": 1},
        },
        "EstimateImpact": {"dataset": panel, "options": PANEL | {"method": "did"}},
        "PlanImpact": {
            "dataset": panel,
            "options": PANEL | {"treatment": "", "method": "did"},
            "plan": {"periods": 1, "treated": ["0", "1", "2"]},
        },
        "EstimateLogImpact": {"name": model, "options": {"treatment": "dialogue"}},
        "ChoosePolicy": {"name": uplift, "options": {"cost": 1}},
        "EvaluateEffectModel": {"name": uplift, "dataset": few},
        "SamplePaths": {"name": model, "n": 5},
        "ExplainForecast": {"name": model, "location": "district-01"},
        "GetPerformance": {"name": model},
        "CompareVersions": {"name": f"models/{scratch.name}@2", "against": 1},
        "Diagnose": {"name": graph, "observed": {"t": "1"}, "causes": {"group": "a"}},
        "PredictTargetInBulk": {"name": network, "dataset": few},
        "FitGraph": {"name": cc.import_graph("x -> y").resource_name, "dataset": table},
        "RetrainForecaster": {"name": f"models/{scratch.name}", "train_until": "2022-01-20"},
        "ReadBacktestPredictions": {"name": cc.jobs()[-1].name},
        "UploadDataset": {"header": {}},
        "GetDataset": {"name": table},
        **{name: {"name": study} for name in ("GetStudy", "GetStoredStudy")},
        **{name: {"name": model} for name in ("GetForecaster", "GetModel")},
        "GetEffectModel": {"name": uplift},
        "GetNetwork": {"name": network},
        "GetGraph": source,
        **{name: {} for name in ("ListStudies", "ListStoredStudies", "ListGraphs", "ListModels")},
        **{f"Delete{kind}": {"name": f"{kinds}/absent"} for kind, kinds in KINDS.items()},
        **{f"{verb}Operation": {"name": "operations/absent"} for verb in ("Get", "Cancel")},
        "DescribeDataset": {"dataset": table},
        "LearnGraph": {"dataset": table, "knowledge": {"required": [edge]}, "options": {}},
        "ImportGraph": {"graph": {"edges": [edge]}},
        "ExportGraph": {"name": graph, "format": "dot"},
        "CheckGraph": {"graph": source, "dataset": table},
        "QueryGraph": {"name": graph, "target": "y", "do": forced},
        "QueryCounterfactual": {
            "name": graph,
            "row": {k: str(v) for k, v in row.items()},
            "do": {"z": "1"},
        },
        "QueryAdjustment": {"graph": source, "treatment": "t", "outcome": "y"},
        "CompareGraphs": {"graph": source, "truth": source},
        "SampleGraph": {"name": graph, "rows": 5},
        "TrainNetwork": {"dataset": few, "options": {"target": "y"}, "graph": source},
        "GetRefinedGraph": {"name": network},
        "PredictTarget": {"name": network, "rows": [row], "do": forced},
        "RankPredictors": {"dataset": table, "graph": source, "target": "y", "candidates": ["x"]},
        "JudgeDirection": {end: {"dataset": table, "columns": [end]} for end in "xy"},
        "ReadHistory": {"name": model},
        "Nowcast": {"name": model},
        "EstimateEffect": {"dataset": table, "columns": CONFOUNDED, "options": {}},
        "TrainEffectModel": {"dataset": table, "columns": CONFOUNDED},
        "ReadStudyRows": {"name": study},
        "PredictEffects": {"name": uplift, "rows": [{"x": 0, "z": 0, "group": "a"}]},
        "PredictEffectsInBulk": {"name": uplift, "dataset": table},
        "TrainForecaster": training,
        "RunBacktest": training | {"test_from": "2022-01-20"},
        "Forecast": {"name": model},
        "WhatIf": asking,
        "GetResponseCurve": {"name": f"models/{shops.name}", "treatment": "price"},
        "RankInterventions": asking,
        "RunScenario": {
            "name": model,
            "interventions": [{"treatment": "dialogue", "location": "district-01"}],
        },
        "AppendEvents": {"name": f"models/{scratch.name}", "events": log},
        "ListDatasets": {},
        "ListOperations": {},
        "WaitOperation": {"name": cc.jobs()[-1].name},
        "RestoreModel": {"name": f"{uplift}@1"},
        "ExportModel": {"name": uplift},
        "ImportModel": {"header": {}},
    }


def train_shops(cc, name=None):
    """A forecaster of sales, whose one treatment is an amount."""
    chance, weeks = np.random.default_rng(0), pd.date_range("2022-01-03", periods=80, freq="7D")
    sales = pd.MultiIndex.from_product([weeks, [*"abcd"]], names=["date", "location"]).to_frame()
    sales["price"] = chance.uniform(1.5, 2.5, len(sales)).round(2)
    sales["units"] = chance.poisson(400 / sales.price**2)
    options = {"treatments": {"price": "amount"}, "timing": {"price": "immediate"}}
    return cc.train_forecaster(sales, outcome="units", name=name, **options)


def _message(method, fields):
    return GetMessageClass(METHODS[method].input_type)(**fields)


def _spoil(message, chance):
    if message.DESCRIPTOR.name == "Struct":
        value = chance.choice([*TEXTS, *REALS, None, [1], True])
        message[chance.choice(["x", "group", ""])] = value
        return value
    field = chance.choice(message.DESCRIPTOR.fields)
    current = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        key, kind = chance.choice([*TEXTS, "x"]), field.message_type.fields_by_name["value"]
        if kind.message_type:
            return _spoil(current[key], chance)
        current[key] = chance.choice(TEXTS if kind.type == kind.TYPE_STRING else REALS)
        return dict(current)
    if field.message_type:
        return _spoil((current or [current.add()])[0] if field.is_repeated else current, chance)
    choices = {
        FieldDescriptor.TYPE_STRING: TEXTS,
        FieldDescriptor.TYPE_BYTES: [b"", b"\xff"],
        FieldDescriptor.TYPE_DOUBLE: REALS,
        FieldDescriptor.TYPE_ENUM: [0, 1],
        FieldDescriptor.TYPE_BOOL: [True, False],
    }
    value = chance.choice(choices.get(field.type, NUMBERS))
    current.append(value) if field.is_repeated else setattr(message, field.name, value)
    return field.name, value


def _damaged_file(frame, chance):
    if chance.random() < 0.4:
        cells = frame.astype(str)
        rows = slice(None) if chance.random() < 0.3 else chance.randrange(len(cells))
        cells.iloc[rows, chance.randrange(cells.shape[1])] = chance.choice(TEXTS[:3] + TEXTS[4:])
        return cells.to_csv(index=False).encode()
    frame.to_feather(feather := io.BytesIO(), compression=chance.choice(["lz4", "uncompressed"]))
    text = frame.to_csv(index=False).encode()
    return _damage(
        chance.choice([text, gzip.compress(text, mtime=0), frame.to_parquet(), feather.getvalue()]),
        chance,
    )


def _damage(data, chance):
    damaged = bytearray(data or b"\xff")
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(damaged))
        damaged[start : start + chance.choice([1, 1, 1, 0, 50])] = chance.randbytes(1)
    return bytes(damaged[: chance.randrange(len(damaged))] if chance.random() < 0.15 else damaged)


def _call(channel, name, messages):
    """The status and the reply or complaint. For a job, those that it ends with."""
    method = METHODS[name]
    call = channel.stream_stream(f"/{method.containing_service.full_name}/{name}")
    try:
        reply = GetMessageClass(method.output_type).FromString(
            b"".join(call(iter(messages), timeout=120))
        )
    except grpc.RpcError as error:
        return error.code().name, error.details()
    if isinstance(reply, operations.Operation) and not reply.done:
        return _call(
            channel,
            "WaitOperation",
            [operations.WaitOperationRequest(name=reply.name).SerializeToString()],
        )
    if isinstance(reply, operations.Operation) and reply.HasField("error"):
        return CODES[reply.error.code], reply.error.message
    return "OK", reply
