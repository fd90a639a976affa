"""The heaviest permitted request of each kind that computes while its caller waits."""

import numpy as np
import pandas as pd
from google.protobuf.message_factory import GetMessageClass

from causecast_models.simulation.city import City, Mechanism
from tests.contract import METHODS
from tests.harness import CONFOUNDED, confounded


def heavy_requests(cc):
    """Each takes from seconds to hours."""
    city = City(Mechanism(rows=7, columns=7, periods=2_400))
    options = {"horizon": 7, "train_until": city.date(99), "bounds_weight": 0.1}
    forecaster = cc.train_forecaster(
        city.events, outcome="unrest", treatments=["dialogue"], edges=city.edges, **options
    )
    model, first = f"models/{forecaster.name}", city.date(1)
    steps = [{"treatment": "dialogue", "location": place} for place in city.places]

    names = [f"v{n}" for n in range(990)]
    dense = [{"source": a, "target": b} for n, a in enumerate(names) for b in names[n + 1 : n + 9]]
    loose = [{"source": f"v{n}", "target": f"u{n}", "arrow": "--"} for n in range(9)]
    hidden = [{"source": "hidden", "target": name} for name in names]
    noise = np.random.default_rng(0).normal(size=(300, 200))
    rows = pd.DataFrame(noise, columns=names[:200]).assign(
        v0=noise[:, 0] > 0, v199=noise[:, -1] > 0
    )
    chain = cc.import_graph(" -> ".join(names[:200])).fit(rows, independent=True).resource_name
    row = {name: str(value) for name, value in rows.iloc[0].items()}

    many = cc.upload(confounded(rows=1_000_000)).name
    uplift = f"models/{cc.train_effect_model(confounded(), **CONFOUNDED).name}"
    network = cc.train_network(confounded(), target="y", graph="x -> y <- z, x -> t -> y")
    requests = {
        "Forecast": {"name": model, "start": city.date(1_700), "by": "all", "window": 2},
        "SamplePaths": {"name": model, "n": 5_800},
        "WhatIf": {"name": model, "treatment": "dialogue", "start": first},
        "RunScenario": {"name": model, "interventions": steps, "periods": 28, "leads": 1_000},
        "RankInterventions": {"name": model, "treatment": "dialogue", "k": 49, "leads": 1_000},
        "CompareGraphs": {"graph": {"nodes": names}, "truth": {"edges": dense + hidden}},
        "QueryAdjustment": {
            "graph": {"edges": dense + loose},
            "treatment": "v500",
            "outcome": "v989",
        },
        "SampleGraph": {"name": chain, "rows": 250_000},
        "QueryGraph": {"name": chain, "target": "v199", "do": {"v0": "true"}},
        "QueryCounterfactual": {"name": chain, "row": row, "do": {"v0": "false"}},
        "Diagnose": {"name": chain, "observed": {"v199": "true"}, "causes": {"v0": "false"}},
        "PredictEffectsInBulk": {"name": uplift, "dataset": many},
        "PredictTargetInBulk": {"name": network.resource_name, "dataset": many, "do": {"x": "1"}},
    }
    return {
        name: GetMessageClass(METHODS[name].input_type)(**fields).SerializeToString()
        for name, fields in requests.items()
    }


def call(channel, name):
    """It takes a stream of requests as bytes, and gives a stream of replies."""
    return channel.stream_stream(f"/{METHODS[name].containing_service.full_name}/{name}")
