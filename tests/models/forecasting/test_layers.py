"""The networks' layers and regressions, each by itself."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from causecast_models.forecasting.inputs.task import settle_task
from causecast_models.forecasting.nn.attention import Attention, KnowledgeAttention
from causecast_models.forecasting.nn.backbone import Backbone
from causecast_models.forecasting.nn.offset import Offset
from causecast_models.forecasting.nn.potential_outcomes import PotentialOutcomeNetwork
from causecast_models.forecasting.nn.predictor import Predictor
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.train import prepare, with_start
from causecast_models.progress import silent
from causecast_models.training import seeded
from tests.models.forecasting.fitting import as_events, read

ORIGINS = np.arange(50, 54)


@pytest.fixture(scope="module")
def batcher(town):
    log, graph = read(town.events, town.edges)
    return prepare(settle_task(log, graph, ForecasterOptions("unrest", town.treatments)), log)


def test_the_networks_run_on_the_device_of_their_batches(batcher):
    """Like a GPU's, the meta device's tensors cannot be mixed with the CPU's."""
    batcher = replace(batcher, device=torch.device("meta"))
    first = PotentialOutcomeNetwork(batcher.task, batcher.before(ORIGINS)).to("meta")
    targets = batcher.targets(ORIGINS, np.arange(2), 200)
    first.loss(batcher.before(ORIGINS), batcher.same_period(ORIGINS), targets).backward()
    second = Predictor(batcher.task, history := batcher.through(ORIGINS)).to("meta")
    assert second(history, torch.zeros(4, 9, 3, device="meta")).is_meta


def test_seeding_touches_no_gpu(monkeypatch):
    touched = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for name in ("get_rng_state", "set_rng_state", "manual_seed_all"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, name=name: touched.append(name))
    with seeded(0):
        assert not touched


def test_attention_reads_the_neighbours_mean_and_adds_up_its_columns(batcher):
    layer = KnowledgeAttention(batcher.task, history := batcher.through(ORIGINS))
    columns, width = layer.columns(history), np.sum(layer.sources < len(batcher.task.types))
    expected = batcher.task.graph.average(columns[..., :width].numpy())
    np.testing.assert_allclose(columns[..., width : 2 * width], expected, atol=1e-6)
    layer.values.normal_()
    whole = torch.einsum("bnc,clk->bnlk", columns, layer.values)
    torch.testing.assert_close(layer.attended_sum(history), whole, atol=1e-4, rtol=0)


def test_attention_finds_the_one_type_that_leads_the_outcome():
    others = dict(zip("abc", np.random.default_rng(0).poisson(1, (3, 300, 6)), strict=True))
    outcome = np.random.default_rng(1).poisson(1 + np.roll(others["b"], 1, axis=0))
    log, graph = read(as_events(y=outcome, **others))
    batcher = prepare(settle_task(log, graph, ForecasterOptions("y", {})), log)
    batcher = with_start(batcher, log, Backbone.fit(batcher.task, log, batcher.features, silent))
    chances = Attention.fit(batcher, 300, np.full(4, 0.25), silent).chances
    assert chances[[0, 2]].max() < 0.25 < 0.99 < chances[[1, 3]].min()


def test_the_offset_is_calibrated_at_each_lead(batcher):
    origins, leads, offset = np.arange(200), np.array([1, 5]), Offset(8, 2)
    offset.fit(batcher.features, origins, leads, 240)
    chances = offset(batcher.through(origins))[..., 0].sigmoid()
    outcomes = batcher.targets(origins, leads, 240).outcomes
    assert chances.mean((0, 1)).tolist() == pytest.approx(outcomes.mean((0, 1)).tolist(), abs=0.005)
    assert (chances - outcomes).square().mean() < 0.97 * outcomes.var()


def test_a_treatments_heads_do_not_see_its_own_events(batcher):
    network = PotentialOutcomeNetwork(batcher.task, history := batcher.before(ORIGINS)).eval()
    for parameter in network.requires_grad_(False).parameters():
        parameter.normal_(std=0.3)
    period, expected = batcher.same_period(ORIGINS), network(history)
    events = period.events.clone()
    events[:, :, batcher.task.treatment_types[0]] += 1
    one, other = (network.adjust(expected, p) for p in (period, replace(period, events=events)))
    assert (one.propensity != other.propensity).any(dim=(0, 1)).tolist() == [False, True, True]
    assert (one.arms != other.arms).any(dim=(0, 2, 3, 4, 5)).tolist() == [False, True, True]
