import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from causecast_models.graphs.evaluation.implications import check_graph
from causecast_models.graphs.inference.sampling import sample
from tests.models.graphs import worlds
from tests.models.graphs.models import CURVED, curved_rows, variables_of
from tests.models.graphs.worlds import graph_of, random_dag, to_graph


def test_a_check_passes_the_true_graph_and_names_what_a_wrong_one_omits():
    curved = curved_rows()
    variables = variables_of(curved)
    assert check_graph(CURVED, variables).failures == ()
    # Given z, x and y are uncorrelated here, and dependent only through a square.
    (failure,) = check_graph(graph_of("z -> x, z -> y"), variables).failures
    assert (failure.x, failure.y, failure.given) == ("x", "y", ("z",))
    assert check_graph(graph_of("z -> x, z -> y, x <-> y"), variables).tests == 0


def test_a_check_of_categories_seldom_raises_a_false_alarm():
    alarms = 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        arcs = random_dag(random, 8, 0.5)
        variables = variables_of(sample(worlds.random_tables(random, arcs), 400, seed))
        alarms += bool(check_graph(to_graph(arcs), variables).failures)
    assert alarms <= 4
    assert check_graph(to_graph(np.zeros_like(arcs)), variables).failures


def test_a_step_that_two_effects_share_is_no_dependence():
    curved = curved_rows()
    noise = np.random.default_rng(1).normal(0, 0.3, (2, len(curved)))
    frame = pd.DataFrame(
        {"z": curved.z, "a": (curved.z > 0) + noise[0], "b": (curved.z > 0) + noise[1]}
    )
    graph = graph_of("z -> a, z -> b")
    assert sm.OLS(frame.b, sm.add_constant(frame[["a", "z"]])).fit().pvalues["a"] < 1e-6
    assert not check_graph(graph, variables_of(frame)).failures
    assert check_graph(graph, variables_of(frame.assign(b=frame.b + 0.2 * noise[0]))).failures


@pytest.mark.parametrize("world", ["gaps", "hinge"])
def test_a_check_seldom_rejects_a_true_graph_for_its_gaps_or_hinges(world):
    alarms = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        u, v, *noise = random.normal(size=(4, 3000))
        a, b = ((u + v if world == "gaps" else 3 * np.maximum(u, v)) + one for one in noise)
        frame, edges = pd.DataFrame({"u": u, "v": v, "a": a, "b": b}), "u -> a, v -> a"
        if world == "gaps":
            frame["u"] = frame.u.mask((a > 0) & (random.random(3000) < 0.7))
        edges += ", u -> b, v -> b" * (world == "hinge")
        alarms += bool(check_graph(graph_of(edges), variables_of(frame)).failures)
    assert alarms <= 2
    # A linear test of the complete rows is fooled, and ours still finds a real dependence.
    x, y, *given = "uv" if world == "gaps" else "abuv"
    linear = sm.OLS(frame[y], sm.add_constant(frame[[x, *given]]), missing="drop").fit()
    assert linear.pvalues[x] < 1e-3
    dependent = frame.assign(**{y: frame[y] + 0.3 * (u if world == "gaps" else noise[0])})
    assert check_graph(graph_of(edges), variables_of(dependent)).failures
