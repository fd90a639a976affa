from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import poisson

from causecast_models import archive
from causecast_models.graphs.inference.queries import FittedGraph
from causecast_models.graphs.inference.sampling import sample
from causecast_models.graphs.mechanisms.basis import Basis
from causecast_models.graphs.mechanisms.mechanism import Mechanism
from causecast_models.graphs.variables import Variable
from causecast_models.stats.splines import spline_basis
from tests.harness import refused
from tests.models.graphs.models import covers, fitted
from tests.models.graphs.worlds import graph_of


def test_gaps_that_the_outcome_decides_do_not_bias_the_parameters():
    random = np.random.default_rng(0)
    z, *noise = random.normal(size=(3, 5000))
    frame = pd.DataFrame({"z": z, "x": z + noise[0], "y": 3 * z + noise[0] + noise[1]})
    frame["z"] = frame.z.mask((frame.y > 0) & (random.random(5000) < 0.7))
    model = fitted(graph_of("z -> x, z -> y, x -> y"), frame)
    row, whole = model.query("y", {}, {"x": "1"}).rows[0], frame.dropna()
    complete_case = sm.OLS(whole.y, sm.add_constant(whole[["x", "z"]])).fit()
    baseline = complete_case.params @ [1, 1, whole.z.mean()]
    assert covers(row, 1)
    assert not covers(row, baseline)


def test_thin_tables_are_not_pulled_toward_even_odds_and_empty_ones_are_refused():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(2, size=(1000, 7)), columns=[*"abcdefx"])
    frame["y"] = random.random(1000) < 0.05
    graph = graph_of(", ".join(f"{cause} -> y" for cause in "abcdefx"))
    row = fitted(graph, frame).query("y", {}, {"x": "1"}).rows[1]
    assert covers(row, 0.05)
    cells = frame[frame.x == 1].groupby([*"abcdef"]).y
    jeffreys = ((cells.sum() + 0.5) / (cells.size() + 1)).mean()
    assert abs(row.estimate - 0.05) < min(0.02, abs(jeffreys - 0.05) / 2)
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
    # Of those who spent nothing at x = 0, this share would have spent at x = 1.
    share = (expit(-0.5) - expit(-2)) / expit(2)
    (row,) = model.counterfactual({"x": "0", "spend": "0", "y": "0"}, {"x": "1"}, ["y"]).rows
    assert row.estimate == pytest.approx(13.5 * share, abs=0.5)  # They spend least, so not 14.03.
    drawn = sample(model.mechanisms, 10_000)["spend"].to_numpy()
    assert (drawn.min(), np.mean(drawn == 0)) == pytest.approx((0, np.mean(spend == 0)), abs=0.02)


@pytest.mark.parametrize(
    ("means", "count"), [((0.3, 1.5), 0), ((0.3, 1.5), 2), ((2, 9), 4), ((12, 16), 18)]
)
def test_a_count_as_evidence(means, count):
    random = np.random.default_rng(0)
    c, z = random.random(8000) < 0.3, random.normal(size=8000)
    k = random.poisson(np.take(means, c))
    low, high = poisson.pmf(count, means) * [0.7, 0.3]
    row = answer("c -> k, c -> z", "c", {"k": str(count)}, c=c, k=k, z=z)
    truth, prior = high / (low + high), c.mean()
    assert abs(row.estimate - truth) < min(0.04, abs(prior - truth) / 3)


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


def test_a_linear_mechanism_is_least_squares_with_hc3_errors():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    y = 2 * x + random.standard_t(4, 300)
    one = fitted(graph_of("x -> y"), pd.DataFrame({"x": x, "y": y})).mechanisms["y"].regression
    oracle = sm.OLS(y, one.basis([x], len(x))).fit(cov_type="HC3")
    assert one.coefficients[:, 0] == pytest.approx(oracle.params)
    assert np.linalg.norm(one.covariance_root[::2], axis=1) == pytest.approx(oracle.bse, rel=1e-3)


def test_the_cubic_basis_spans_the_natural_splines():
    x = np.random.default_rng(0).lognormal(size=200)
    basis = Basis.of([Variable("x", x)], "spline")
    (knots,) = basis.knots
    assert basis([x], 200) == pytest.approx(spline_basis(x, knots) @ basis([knots], len(knots)))
    assert np.linalg.matrix_rank(basis([x], 200)) == len(knots)


@pytest.mark.parametrize(
    ("constant", "value"), [("log_scale_limit", 0.1), ("bandwidth", 2.0), ("least_bandwidth", 1e4)]
)
def test_a_stored_regression_answers_by_its_own_constants(constant, value):
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    frame = pd.DataFrame({"x": x, "y": x + noise * np.exp(x / 2)})
    usual = fitted(graph_of("x -> y"), frame).mechanisms["y"]
    other = replace(usual, regression=replace(usual.regression, **{constant: value}))
    other = archive.load(Mechanism, archive.dump(other))
    a, b = (one.likelihood(one.predict([x], len(x)), 1.0) for one in (usual, other))
    assert np.abs(a / a.max() - b / b.max()).max() > 0.1
