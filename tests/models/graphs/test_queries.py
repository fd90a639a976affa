from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.special import expit
from scipy.stats import poisson

from causecast_models import archive
from causecast_models.graphs.evaluation.implications import check_graph
from causecast_models.graphs.graph import Graph
from causecast_models.graphs.inference.queries import FittedGraph
from causecast_models.graphs.inference.sampling import Noise, sample
from causecast_models.graphs.mechanisms.fitting import fit_mechanisms
from causecast_models.graphs.variables import read_variables
from causecast_models.tables import Table
from tests.harness import refused, table
from tests.models.graphs import worlds
from tests.models.graphs.worlds import graph_of, names, random_dag, seeds, to_graph


def variables_of(frame):
    rows = table(frame) if isinstance(frame, pd.DataFrame) else Table(frame)
    return {variable.name: variable for variable in read_variables(rows).variables}


def fitted(graph, frame):
    return FittedGraph(graph, fit_mechanisms(graph, variables_of(frame)))


def brute_force(mechanisms, target, seen, forced):
    chances = dict.fromkeys(mechanisms[target].states, 0.0)
    for states in product(*(one.states for one in mechanisms.values())):
        row = dict(zip(mechanisms, states, strict=True))
        if row | seen | forced == row:
            chances[row[target]] += np.prod(
                [
                    one.table.probabilities[
                        tuple("abc".index(row[n]) for n in (*one.parents, name))
                    ]
                    for name, one in mechanisms.items()
                    if name not in forced
                ]
            )
    return np.array(list(chances.values())) / sum(chances.values())


def random_question(random):
    target, *others = random.permutation(names(6)).tolist()
    seen = dict.fromkeys(others[: random.integers(3)], "a")
    return target, seen, dict.fromkeys(others[3 : 3 + random.integers(3)], "b")


@given(seeds)
def test_queries_equal_brute_force(seed):
    random = np.random.default_rng(seed)
    arcs = random_dag(random, 6, 0.5)
    mechanisms, question = worlds.random_tables(random, arcs), random_question(random)
    answer = FittedGraph(to_graph(arcs), mechanisms).query(*question)
    assert [row.estimate for row in answer.rows] == pytest.approx(
        brute_force(mechanisms, *question)
    )


def test_a_class_answers_only_what_all_its_members_agree_on():
    answered = 0
    for seed in range(25):
        random = np.random.default_rng(seed)
        arcs = random_dag(random, 6, 0.3)
        mechanisms, question = worlds.random_tables(random, arcs), random_question(random)
        members = worlds.shared_marks(worlds.equivalent_dags(arcs))
        model = fitted(Graph.from_marks(names(6), members, "cpdag"), sample(mechanisms, 40_000))
        try:
            rows = model.query(*question).rows
        except Exception as refusal:
            assert refusal.reason == "UNDIRECTED_EDGE"  # noqa: PT017
            continue
        answered += 1
        for row, truth in zip(rows, brute_force(mechanisms, *question), strict=False):
            assert abs(row.estimate - truth) < 1.2 * (row.ci_high - row.ci_low)
    assert 10 < answered < 25


def test_a_query_too_large_or_impossible_is_refused():
    side, random = 26, np.random.default_rng(0)
    arcs = np.eye(side**2, k=side, dtype=bool) | np.eye(side**2, k=1, dtype=bool)
    grid = FittedGraph(to_graph(arcs), worlds.random_tables(random, arcs))
    with refused("QUERY_TOO_LARGE"):
        grid.query(names(side**2)[-1], {}, {})
    pair = worlds.random_tables(random, arcs[:2, :2])
    pair["v00"].table.probabilities[:2] = 0, 1
    with refused("IMPOSSIBLE_EVIDENCE"):
        FittedGraph(to_graph(arcs[:2, :2]), pair).query("v01", {"v00": "a"}, {})


@pytest.fixture(scope="module")
def curved():
    random = np.random.default_rng(0)
    z, *noise = random.normal(size=(3, 6000))
    x = z + noise[0]
    y = x**2 / 2 + 2 * z + noise[1]
    sick = np.where(random.logistic(size=6000) < y - 1, "yes", "no")
    return pd.DataFrame({"z": z, "x": x, "y": y, "sick": sick})


CURVED = graph_of("z -> x, z -> y, x -> y, y -> sick")


def test_doing_seeing_and_imagining_in_a_known_model(curved):
    model = fitted(CURVED, curved)
    (doing,), (seeing,) = (
        model.query("y", *pair).rows for pair in [({}, {"x": "2"}), ({"x": "2"}, {})]
    )
    assert doing.ci_low < 2 < doing.ci_high < doing.ci_low + 0.3
    assert seeing.estimate == pytest.approx(2 + 2 * 1, abs=0.12)
    truth = np.mean(1 / (1 + np.exp(-np.random.default_rng(1).normal(1, 5**0.5, 10**6))))
    assert model.query("sick", {}, {"x": "2"}).rows[1].estimate == pytest.approx(truth, abs=0.02)

    (row,) = model.counterfactual({"z": "1", "x": "1", "y": "5"}, {"x": "2"}, ["y"]).rows
    assert (row.factual, row.estimate) == (5, pytest.approx(5 + 1.5, abs=0.06))
    with refused("NOT_CONTINUOUS", "sick"):
        model.counterfactual({"z": "1", "x": "1", "y": "5"}, {"x": "2"})
    with refused("MISSING_VALUES", "'z'"):
        model.counterfactual({"x": "1", "y": "5"}, {"x": "2"}, ["y"])
    with refused("OUTSIDE_THE_DATA"):
        model.query("y", {}, {"x": "50"})
    with refused("HIDDEN_CAUSES"):
        fitted(graph_of("x -> y, x <-> y"), curved)


def test_a_check_passes_the_true_graph_and_names_what_a_wrong_one_omits(curved):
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


def test_each_kind_of_noise_has_its_stated_size():
    random = np.random.default_rng(2)
    mechanisms = worlds.random_tables(random, random_dag(random, 10))

    def draw(**noise):
        return sample(mechanisms, 5000, 0, Noise(**noise)).to_pandas().astype(object)

    clean = draw()
    assert draw(missing=0.1).isna().mean().mean() == pytest.approx(0.1, abs=0.005)
    assert (draw(wrong=0.1) != clean).mean().mean() == pytest.approx(0.1, abs=0.005)
    assert (clean.nunique() - draw(merged=0.2).nunique()).sum() == 2
    assert draw(hidden=0.3).shape == (5000, 7)


def covers(row, truth):
    return row.ci_low < truth < row.ci_high


def test_gaps_that_the_outcome_decides_do_not_bias_the_parameters():
    random = np.random.default_rng(0)
    z, *noise = random.normal(size=(3, 5000))
    frame = pd.DataFrame({"z": z, "x": z + noise[0], "y": 3 * z + noise[0] + noise[1]})
    frame["z"] = frame.z.mask((frame.y > 0) & (random.random(5000) < 0.7))
    model = fitted(graph_of("z -> x, z -> y, x -> y"), frame)
    assert covers(model.query("y", {}, {"x": "1"}).rows[0], 1)


def test_thin_tables_are_not_pulled_toward_even_odds_and_empty_ones_are_refused():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(2, size=(1000, 7)), columns=[*"abcdefx"])
    frame["y"] = random.random(1000) < 0.05
    graph = graph_of(", ".join(f"{cause} -> y" for cause in "abcdefx"))
    row = fitted(graph, frame).query("y", {}, {"x": "1"}).rows[1]
    assert covers(row, 0.05)
    assert row.estimate == pytest.approx(0.05, abs=0.02)
    with refused("NO_OVERLAP"):
        fitted(graph, frame.assign(x=frame.a)).query("y", {}, {"x": "1"})


def test_noise_that_grows_with_a_parent_reaches_what_follows():
    random = np.random.default_rng(0)
    x = random.integers(2, size=4000)
    m = random.normal(size=4000) * (1 + 2 * x)
    model = fitted(
        graph_of("x -> m, m -> y"),
        pd.DataFrame({"x": x, "m": m, "y": m**2 + random.normal(size=4000)}),
    )
    assert [model.query("y", {}, {"x": x}).rows[0].estimate for x in "01"] == pytest.approx(
        [1, 9], rel=0.08
    )


def test_a_direction_that_a_user_left_open_is_not_guessed_and_a_far_root_can_be_given(curved):
    with refused("UNDIRECTED_EDGE", "'x' -- 'y'"):
        fitted(graph_of("z -> x, x -- y"), curved).query("y", {}, {"z": "1"})
    skewed = pd.DataFrame({"a": np.exp(curved.z), "b": np.exp(curved.z) + curved.x - curved.z})
    assert fitted(graph_of("a -> b"), skewed).query("b", {"a": "20"}, {}).rows[
        0
    ].estimate == pytest.approx(20, abs=1)


def test_a_step_that_two_effects_share_is_no_dependence(curved):
    noise = np.random.default_rng(1).normal(0, 0.3, (2, len(curved)))
    frame = pd.DataFrame(
        {"z": curved.z, "a": (curved.z > 0) + noise[0], "b": (curved.z > 0) + noise[1]}
    )
    assert not check_graph(graph_of("z -> a, z -> b"), variables_of(frame)).failures


def answer(edges, target, given=None, do=None, **columns):
    model = fitted(graph_of(edges), pd.DataFrame(columns))
    return model.query(target, given or {}, do or {}).rows[-1]


def test_an_amount_that_is_often_zero_as_a_cause_and_as_a_mediator():
    random = np.random.default_rng(0)
    x = random.normal(size=5000)
    spend = random.lognormal(4, 1, 5000) * (random.random(5000) < expit(1.5 * x - 2))
    y = 10 * (spend > 0) + np.log1p(spend) + random.normal(size=5000)
    model = fitted(
        graph_of("x -> spend, spend -> y"), pd.DataFrame({"x": x, "spend": spend, "y": y})
    )
    model = archive.load(FittedGraph, archive.dump(model))
    for do, truth in (
        ({"spend": "0"}, 0),
        ({"spend": "200"}, 10 + np.log(201)),
        ({"x": "1.5"}, expit(0.25) * 14.03),
    ):
        assert model.query("y", {}, do).rows[0].estimate == pytest.approx(truth, abs=0.5)
    with refused("NOT_CONTINUOUS", "'spend'"):
        model.counterfactual({"x": "0", "spend": "0", "y": "0"}, {"x": "1"})
    drawn = sample(model.mechanisms, 10_000)["spend"].to_numpy()
    assert (drawn.min(), np.mean(drawn == 0)) == pytest.approx((0, np.mean(spend == 0)), abs=0.02)


@pytest.mark.parametrize(
    ("means", "count"), [((0.3, 1.5), 0), ((0.3, 1.5), 2), ((2, 9), 4), ((12, 16), 14)]
)
def test_a_count_as_evidence(means, count):
    random = np.random.default_rng(0)
    c, z = random.random(8000) < 0.3, random.normal(size=8000)
    k = random.poisson(np.take(means, c))
    low, high = poisson.pmf(count, means) * [0.7, 0.3]
    row = answer("c -> k, c -> z", "c", {"k": str(count)}, c=c, k=k, z=z)
    assert row.estimate == pytest.approx(high / (low + high), abs=0.04)


def test_thresholds_logarithms_and_codes_are_not_smoothed_over():
    random = np.random.default_rng(0)
    age, noise = random.uniform(20, 80, 5000), random.normal(size=5000)
    for at in (64, 66):
        row = answer("x -> y", "y", do={"x": str(at)}, x=age, y=10 * (age >= 65) + noise)
        assert row.estimate == pytest.approx(10 * (at >= 65), abs=0.3)
    logs = random.normal(3, 1.5, 5000)
    row = answer("x -> y", "y", do={"x": "1"}, x=np.exp(logs), y=logs + noise / 2)
    assert row.estimate == pytest.approx(0, abs=0.2)

    level = random.normal(0, 3, 20)[region := random.integers(20, size=5000)]
    t = random.random(5000) < expit(level / 2)
    frame = pd.DataFrame({"region": region, "t": t * 1, "y": level + t + noise})
    model = fitted(graph_of("region -> t, region -> y, t -> y"), frame)
    off, on = (model.query("y", {}, {"t": value}).rows[0].estimate for value in "01")
    assert on - off == pytest.approx(1, abs=0.12)


def test_a_regression_refuses_cases_that_no_row_shows():
    random = np.random.default_rng(0)
    big, x, noise = random.random(3000) < 0.5, *random.normal(size=(2, 3000))
    plan = big & (random.random(3000) < 0.5)
    frame = pd.DataFrame({"big": big * 1, "plan": plan * 1, "y": noise + big + plan})
    model = fitted(graph_of("big -> plan, big -> y, plan -> y"), frame)
    assert covers(model.query("y", {}, {"plan": "0"}).rows[0], np.mean(noise + big))
    with refused("NO_OVERLAP"):
        model.query("y", {}, {"plan": "1"})
    with refused("NO_OVERLAP"):
        model.counterfactual({"big": "0", "plan": "0", "y": "0"}, {"plan": "1"})
    dose = x + random.normal(0, 0.05, 3000)
    with refused("NO_OVERLAP"):
        answer("x -> dose, x -> y, dose -> y", "y", do={"dose": "1"}, x=x, dose=dose, y=x + noise)


def test_one_row_gives_a_wide_interval_and_a_few_wild_values_no_crash():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 4000))
    row = answer("s -> y", "y", do={"s": "c"}, s=[*"ab" * 200, "c"], y=y[:401])
    assert row.ci_high - row.ci_low > 3
    t = random.random(4000) < expit(x)
    row = answer("x -> t", "t", do={"x": "1"}, x=np.r_[[9999] * 4, x[4:]], t=t)
    assert row.estimate == pytest.approx(expit(1), abs=0.05)


@pytest.mark.parametrize("world", ["gaps", "hinge"])
def test_a_check_seldom_rejects_a_true_graph_for_its_gaps_or_hinges(world):
    alarms = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        u, v, *noise = random.normal(size=(4, 3000))
        a, b = (3 * np.maximum(u, v) + one for one in noise)
        frame, edges = pd.DataFrame({"u": u, "v": v, "a": a, "b": b}), "u -> a, v -> a"
        if world == "gaps":
            frame["u"] = frame.u.mask((a > 2) & (random.random(3000) < 0.7))
        edges += ", u -> b, v -> b" * (world == "hinge")
        alarms += bool(check_graph(graph_of(edges), variables_of(frame)).failures)
    assert alarms <= 2
