"""The gate and the bounds, against equations 4.1 to 4.6 of the method written out by hand."""

import math
from itertools import product

import numpy as np
import pytest
import torch

from causecast_models.forecasting.inputs.task import settle_task
from causecast_models.forecasting.nn.batches import Targets
from causecast_models.forecasting.nn.guidance import Guidance, constraint_loss, guide
from causecast_models.forecasting.nn.predictor import Predictor, guided_loss, prediction_loss
from causecast_models.forecasting.nn.stage_one import StageOne, read_guidance
from causecast_models.forecasting.nn.stage_two import StageTwo, View
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.train import prepare
from causecast_models.progress import silent
from tests.models.forecasting.fitting import read


def batcher_for(town, **options):
    log, graph = read(town.events, town.edges)
    return prepare(
        settle_task(log, graph, ForecasterOptions("unrest", town.treatments, **options)), log
    )


def test_effects_and_bounds_follow_4_4_and_4_1():
    outcomes = np.random.default_rng(0).random((2, 3, 4, 5, 2))
    guidance = guide(outcomes)
    for period, place, lead in product(range(4), range(5), range(2)):
        y = {(arm, j): outcomes[arm, j, period, place, lead] for arm in (0, 1) for j in range(3)}
        assert guidance.lower[period, place, lead] == min(y.values())
        assert guidance.upper[period, place, lead] == max(y.values())
        for j in range(3):
            assert guidance.effects[period, place, 2 * j + lead] == y[1, j] - y[0, j]


def test_the_loss_follows_4_2_and_4_3():
    probability = torch.tensor([0.1, 0.5, 0.9]).view(1, 3, 1)
    lower, upper = torch.full((1, 3, 1), 0.3), torch.full((1, 3, 1), 0.6)
    assert constraint_loss(probability, lower, upper).ravel().tolist() == pytest.approx(
        [0.2, 0, 0.3]
    )

    predicted = torch.stack([probability.logit(), *torch.zeros(2, 1, 3, 1)], dim=-1)
    targets = Targets(torch.ones(1, 3, 1), torch.ones(1, 3, 1), torch.ones(1, 1, 1))
    extra = guided_loss(predicted, targets, lower, upper, mu=7) - prediction_loss(
        predicted, targets
    )
    assert float(extra) == pytest.approx(7 * (0.2 + 0 + 0.3) / 3)


def test_the_encoder_receives_features_gated_by_4_5_and_4_6(town):
    batcher = batcher_for(town)
    history, effects = batcher.through(np.array([50])), 0.1 * torch.randn(1, 9, 3)
    network, received = Predictor(batcher.task, history).eval().requires_grad_(False), []
    network.encoder.register_forward_pre_hook(lambda _, inputs: received.append(inputs[0]))
    network(history, effects)

    f = network.gate.f
    for place, kind in product(range(9), range(6)):
        f_tau = float(f.weight[kind] @ (10 * effects[0, place]) + f.bias[kind])
        rho = 1 / (1 + math.exp(-f_tau))
        for name, index in (("recent", (0, ..., place, kind)), ("levels", (0, place, kind))):
            x = getattr(history, name)[index]
            torch.testing.assert_close(getattr(received[0], name)[index], x * rho + x)


@pytest.fixture(scope="module")
def guidance(town):
    batcher = batcher_for(town)
    return StageOne.fit(batcher, silent).out_of_fold(batcher, read_guidance)


def trained(town, guidance, **options):
    view = View(batcher_for(town, bounds_weight=1.0, **options), guidance)
    tuned = StageTwo.tune([view], silent)
    return torch.sigmoid(tuned.predict(*view.inputs(np.arange(200, 239)))[..., 0]).numpy()


@pytest.mark.slow
def test_both_are_on_by_default_and_each_changes_training(town, guidance):
    assert ForecasterOptions("unrest").gate
    assert ForecasterOptions("unrest").bounds
    plain = trained(town, guidance, gate=False, bounds=False)
    assert np.array_equal(plain, trained(town, None, gate=False, bounds=False))
    assert np.abs(trained(town, guidance, gate=False) - plain).max() > 1e-3

    gated = trained(town, guidance, bounds=False)
    other_effects = Guidance(-3 * guidance.effects, guidance.lower, guidance.upper)
    assert np.abs(gated - plain).max() > 1e-3
    assert np.abs(gated - trained(town, other_effects, bounds=False)).max() > 1e-3


def test_bounds_pull_forecasts_but_do_not_clip_them(town):
    batcher = batcher_for(town)
    history, origins = batcher.through(np.arange(50, 90)), np.arange(50, 90)
    targets = batcher.targets(origins, np.array([1]), 200)
    lower, upper = torch.full((40, 9, 1), 0.6), torch.full((40, 9, 1), 0.7)
    outside = {}
    for mu in (0.0, 2.0):
        torch.manual_seed(0)
        network = Predictor(batcher.task, history)
        optimiser = torch.optim.Adam(network.parameters(), 0.01)
        for _ in range(30):
            optimiser.zero_grad()
            predicted = network(history, torch.zeros(40, 9, 3))
            guided_loss(predicted, targets, lower, upper, mu).backward()
            optimiser.step()
        outside[mu] = constraint_loss(predicted[..., 0].detach().sigmoid(), lower, upper).mean()
    assert 0 < outside[2.0] < 0.6 * outside[0.0]
