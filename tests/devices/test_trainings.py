"""Every training, on the stand-in for a GPU.

A few steps show where every tensor is, so the networks are hardly trained.
"""

import pickle
from dataclasses import replace
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.panels import read_frames
from causecast_models import archive, training
from causecast_models.devices import prefer_device
from causecast_models.forecasting.nn import stage_one, stage_two
from causecast_models.forecasting.options import ForecasterOptions, Link
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import train_forecaster
from causecast_models.graphs.stored import StoredGraph
from causecast_models.networks import trainer
from causecast_models.networks.options import NetworkOptions
from causecast_models.networks.train import train_network
from causecast_models.progress import silent
from causecast_models.simulation.city import City, Mechanism
from tests.devices import stand_in
from tests.harness import confounded, table
from tests.models.graphs.worlds import graph_of

STEPS = 4


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    for module in (stage_one, stage_two, trainer):
        monkeypatch.setattr(module, "fit", brief_fit)
    monkeypatch.setattr(trainer, "WARM_UP", 1)
    with torch.autograd.set_multithreading_enabled(False):
        yield
    prefer_device("auto")
    torch.use_deterministic_algorithms(False)


def brief_fit(network, loss, rows, schedule, validate, **labels):
    brief = replace(schedule, max_steps=STEPS, steps_per_check=STEPS // 2)
    return training.fit(network, loss, rows, brief, validate, **labels)


def forecaster(spread, side=2, has_edges=True, **options):
    city = City(Mechanism(rows=side, columns=side, periods=120, seed=1))
    days = pd.date_range(city.date(0), periods=170)
    holidays = table({"date": days, "holiday": (days.day % 9 == 0).astype(int)})
    log, graph = read_frames(city.events, city.edges if has_edges else None, covariates=(holidays,))
    chosen = ForecasterOptions("unrest", **{"treatments": {"dialogue": ""}} | options)
    model = train_forecaster(log, graph, chosen, silent, spread)
    stored = archive.load(type(model), archive.dump(model))
    return LiveForecaster(stored, log).forecast().expected_count.to_numpy()


def network(spread, graph=None, prior=None, **options):
    graph, prior = (one and StoredGraph(graph_of(one)) for one in (graph, prior))
    rows = table(confounded(rows=200))
    model = train_network(rows, NetworkOptions(**options), graph, silent, spread, prior)
    return np.concatenate([one.ravel() for one in model.weights.values()])


DAG = "x -> y, z -> y, x -> t, t -> y, group -> y"
TRAININGS = {
    "a forecaster": partial(forecaster, horizon=2, known_ahead=("holiday",)),
    "with every option, on a learned graph": partial(
        forecaster,
        has_edges=False,
        noise_augmentation=True,
        causality_maps=True,
        bounds_weight=0.1,
        knowledge=(Link("rumour", "unrest"),),
    ),
    "with sparse neighbours": partial(forecaster, side=17, treatments={}),
    "a network with no graph": partial(network, target="y", refine=True, prior="x -> y"),
    "with a graph": partial(network, target="y", graph=DAG, augment=True),
    "with constraints": partial(network, target="y", signs={"x": "+"}, lowest=-9, highest=9),
    "of classes": partial(network, target="group"),
}


def run(train, here, there):
    """The coordinator is on one device. Its parts travel, as on Dask, to a worker on another."""

    def spread(tasks):
        sent, before = cloudpickle.dumps(tasks), stand_in.calls.total()
        prefer_device(there)
        results = cloudpickle.dumps([task() for task in pickle.loads(sent)])
        prefer_device(here)
        assert not tasks or (stand_in.calls.total() > before) == (there == stand_in.NAME)
        return pickle.loads(results)

    prefer_device(here)
    return train(spread)


@pytest.mark.parametrize("name", TRAININGS)
def test_it_runs_on_the_device_and_gives_the_cpus_model(name):
    expected = run(TRAININGS[name], "cpu", "cpu")
    stand_in.calls.clear()
    assert run(TRAININGS[name], stand_in.NAME, stand_in.NAME) == pytest.approx(expected, abs=1e-4)
    assert stand_in.calls["_fused_adamw_"] >= STEPS


@pytest.mark.parametrize("name", ["a forecaster", "with a graph"])
@pytest.mark.parametrize(("here", "there"), [(stand_in.NAME, "cpu"), ("cpu", stand_in.NAME)])
def test_each_part_runs_on_its_own_workers_device(name, here, there):
    assert np.isfinite(run(TRAININGS[name], here, there)).all()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x * torch.ones(3),
        lambda x: x.numpy(),
        lambda x: torch.ones(3)[x > 0],
        lambda x: x.normal_(generator=torch.Generator()),
        lambda x: x.index_add(0, x.long(), x),
        pickle.dumps,
    ],
)
def test_the_stand_in_refuses_what_would_go_wrong_on_a_gpu(mistake):
    x = torch.ones(3).to(stand_in.DEVICE)
    assert (x * torch.tensor(2.0))[np.array([0])].cpu().tolist() == [2]
    with pytest.raises((RuntimeError, TypeError), match=r"CPU|CUDA|pickled|numpy"):
        mistake(x)
