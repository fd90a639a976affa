"""Knowledge attention, the mediators that a graph shows, and causality maps."""

from itertools import product

import numpy as np
import pytest
import torch
from scipy.special import expit

from causecast_models import archive
from causecast_models.forecasting.inputs.knowledge import descendants
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.causality_maps import causality_map
from causecast_models.forecasting.options import Link
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.stats.selection import select_groups
from tests.harness import refused
from tests.models.forecasting.fitting import as_events, fit


def links(text):
    return tuple(Link(*edge.split()) for edge in text.split(","))


def test_selection_equals_the_sum_over_all_models_when_groups_are_orthogonal():
    information, score = np.diag([40.0, 90, 60, 30, 80]), np.array([14.0, -9, 2, 1, 25])
    groups, priors = [np.array(at) for at in ([0, 1], [2, 3], [4])], np.array([0.3, 0.6, 0.05])
    models = np.array(list(product([False, True], repeat=3)))
    weights = []
    for model in models:
        on = np.repeat(model, [2, 2, 1])
        precision = np.diag(information)[on] + 1 / 0.2**2
        evidence = np.exp(np.sum(score[on] ** 2 / precision) / 2) / np.sqrt(
            np.prod(precision * 0.04)
        )
        weights.append(evidence * np.prod(np.where(model, priors, 1 - priors)))
    chances, _ = select_groups(information, score, groups, priors, 0.2)
    assert chances == pytest.approx(np.average(models, axis=0, weights=weights))


def test_a_causality_map_follows_its_formula():
    maps = torch.tensor([[[4.0, 1], [2, 1], [2, 0]]])
    assert causality_map(maps)[0].tolist() == [[0.5, 0.5], [0.125, 0.125]]


def test_mediators_are_a_treatments_descendants_but_not_through_the_outcome_or_a_cycle():
    graph = links("raid arrest, arrest trial, raid unrest, unrest news, raid tip, tip raid")
    assert descendants(graph, "raid", "unrest") == {"arrest", "trial"}


@pytest.fixture(scope="module")
def events():
    random = np.random.default_rng(0)
    types = dict(
        zip(["raid", "fair", "rain", "news"], random.random((4, 260, 10)) < 0.4, strict=True)
    )
    unrest = random.random((260, 10)) < expit(-1 + 1.2 * np.roll(types["raid"], 1, axis=0))
    return as_events(**types, unrest=unrest)


def test_the_data_overrules_a_wrong_graph_and_says_so(events):
    live = fit(events, treatments={}, knowledge=links("FAIR unrest"), causality_maps=True)
    found = {one.source: one for one in live.model.attention}
    assert found["raid"].here > 0.99 > 0.1 > found["rain"].here
    assert found["fair"].here < found["fair"].prior
    assert found["raid"].overruled
    assert "'raid' helps" in next(n.message for n in live.model.notes if "OVERRULED" in n.reason)
    risks = live.forecast("2024-08-01").probability
    assert np.abs(risks - np.where(risks > 0.41, expit(0.2), expit(-1))).mean() < 0.035
    stored = archive.load(Forecaster, archive.dump(live.model))
    assert LiveForecaster(stored, live.log).forecast().equals(live.forecast())


def test_a_graph_must_name_the_logs_own_types(events):
    with refused("UNKNOWN_EVENT_TYPE_OR_COVARIATE", "riad"):
        fit(events, knowledge=links("riad unrest"))
    with refused("INVALID_OPTION", "nothing about the outcome"):
        fit(events, knowledge=links("raid fair"))


@pytest.mark.slow
def test_a_graph_names_the_mediators():
    random = np.random.default_rng(0)
    raid = random.random((400, 10)) < 0.4
    arrest = random.random((400, 10)) < 0.1 + 0.7 * raid
    unrest = random.random((400, 10)) < 0.2 + 0.4 * np.roll(arrest, 1, axis=0)
    graph = links("raid arrest, arrest unrest, unrest raid")
    live = fit(
        as_events(raid=raid, arrest=arrest, unrest=unrest), knowledge=graph, bounds_weight=0.1
    )
    effects = {one.treatment: one.ate for one in live.model.summaries}
    assert effects == pytest.approx({"raid": 0.28, "arrest": 0.4}, abs=0.05)
