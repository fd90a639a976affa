"""A graph as a soft prior, and each row's own interval."""

import numpy as np
import pandas as pd
import pytest

from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.stored import StoredGraph
from causecast_models.networks.options import NetworkOptions
from causecast_models.networks.prior import penalty_factors
from causecast_models.networks.train import train_network
from tests.harness import table


def rows(seed, size):
    """a and b cause y, whose noise grows with a."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(size, 3)), columns=[*"abc"])
    return frame.assign(
        y=frame.a + frame.b + 0.5 * np.exp(0.6 * frame.a) * random.normal(size=size)
    )


@pytest.fixture(scope="module")
def model():
    wrong = StoredGraph(Graph.of([Edge("c", "y")], "abcy"))
    return train_network(table(rows(0, 2000)), NetworkOptions("y"), prior=wrong)


def test_the_penalty_falls_as_confidence_grows():
    graph = Graph.of([Edge("a", "y"), Edge("b", "y", confidence=0.4)], "abcy")
    sure, doubtful, absent, _, unmentioned = penalty_factors(graph, [*"abcyz"])[:, 3]
    assert sure < doubtful < unmentioned == 1 < absent


def test_the_data_overrules_a_wrong_prior(model):
    new = rows(1, 2000)
    predicted = model.predict(table(new))["prediction"].to_numpy()
    assert np.mean((predicted - new.a - new.b) ** 2) < 0.03


def test_intervals_follow_uneven_noise_and_widen_away_from_the_data(model):
    new = rows(1, 6000)
    answer = model.predict(table(new)).to_pandas()
    for part in (new.a < -0.7, new.a > 0.7):
        assert 0.92 < new.y.between(answer.low, answer.high)[part].mean() < 0.98
    far = model.predict(table(pd.DataFrame({"a": 0.0, "b": [0.0, 6, 12], "c": 0.0}))).to_pandas()
    usual, beyond, further = far.high - far.low
    assert further > 2 * beyond > 4 * usual
