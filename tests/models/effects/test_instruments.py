import json
import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from benchmarks.designs.cases.instruments import COVERAGE, EFFECT, fit, linear, offer
from causecast_models.effects.instruments import InstrumentOptions, estimate_with_instrument
from causecast_models.errors import Refusal
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.instruments import choose_instruments
from causecast_models.graphs.stored import StoredGraph
from tests.harness import refused, table
from tests.models.effects.studies import reasons
from tests.models.graphs.worlds import names, to_graph

X = ["x0", "x1", "x2"]


def rng(seed=0):
    return np.random.default_rng(seed)


def study(frame, **options):
    return fit(table(frame), **options)


def figures(result):
    return np.array([result.estimate, result.std_error, result.ci_low, result.ci_high])


@pytest.mark.parametrize("case", ["nearc4", "both", "weak_nearc2"])
def test_card_agrees_with_r(data, case):
    answers = json.loads((data / "designs" / "reference.json").read_text())["instruments"][
        "answers"
    ]
    answer = answers[case]
    options = {k: tuple(v) if isinstance(v, list) else v for k, v in answer["options"].items()}
    result = study(pd.read_csv(data / "designs" / "card.csv"), method="2sls", **options)
    test, first = answer["anderson_rubin"]["HC1"], answer["first_stage"]
    ends = [(low or -math.inf, high or math.inf) for low, high in test["set"]]
    for ours, theirs in [
        (result.estimate, answer["estimate"]),
        (result.std_error, answer["se"]["HC1"]),
        (result.first_stage_f, first["F_HC1"]),
        ([one.first_stage for one in result.stages], first["coefficients"]),
        ([one.reduced_form for one in result.stages], answer["reduced_form"]),
        (result.anderson_rubin_p_value, test["p_at_zero"]),
        ([(one.low, one.high) for one in result.anderson_rubin], ends),
    ]:
        np.testing.assert_allclose(ours, theirs, atol=1e-8, rtol=0)
    assert ("WEAK_INSTRUMENT" in reasons(result)) == (case != "nearc4")


@pytest.mark.parametrize("instruments", [1, 3])
def test_weighted_figures_follow_their_definitions(instruments):
    frame = linear(rng(), f=30, instruments=instruments).assign(w=rng(1).uniform(0.2, 3, 1_000))
    result = study(frame, method="2sls", weights="w", level=0.9)
    z = [f"z{i}" for i in range(instruments)]
    exogenous = sm.add_constant(frame[z + X])
    fitted = sm.WLS(frame.t, exogenous, frame.w).fit().fittedvalues
    second = sm.add_constant(frame[X].assign(t=fitted))
    slopes = sm.WLS(frame.y, second, frame.w).fit().params
    residuals = frame.y - sm.add_constant(frame[[*X, "t"]]) @ slopes
    sandwich = sm.WLS(second @ slopes + residuals, second, frame.w).fit(cov_type="HC1")
    assert (result.estimate, result.std_error) == pytest.approx((slopes.t, sandwich.bse.t))
    (kept,) = result.anderson_rubin
    for end in (kept.low, kept.high):
        test = sm.WLS(frame.y - end * frame.t, exogenous, frame.w).fit(cov_type="HC1")
        assert test.f_test(", ".join(z)).pvalue == pytest.approx(0.1)


def test_strong_instruments_give_about_the_usual_interval():
    frame = linear(rng(), 5_000, f=5_000, instruments=4)
    result = study(frame.assign(y=frame.t + rng(1).normal(size=5_000)))
    gaps = np.array([result.ci_low - result.wald_low, result.ci_high - result.wald_high])
    assert np.abs(gaps).max() < 0.1 * result.std_error


@pytest.mark.parametrize("instruments", [1, 3])
def test_the_p_value_is_the_level_at_which_the_interval_reaches_zero(instruments):
    frame = linear(rng(), f=15, instruments=instruments)
    frame["y"] -= (study(frame).ci_low + 0.01) * frame.t
    p_value = study(frame).p_value
    assert 0.05 < p_value < 0.5
    assert study(frame, level=1 - p_value).ci_low == pytest.approx(0, abs=1e-8)


def test_the_complier_effect_needs_no_linear_score_and_allows_one_sided_compliance():
    result = study(offer(rng(), 40_000, always=0, curved="outcome"), method="aipw")
    assert abs(result.estimate - EFFECT) < 3 * result.std_error < 0.12
    assert result.complier_share == pytest.approx(0.5, abs=0.015)
    assert result.naive > 2


@pytest.mark.parametrize("method", ["2sls", "aipw"])
def test_perfect_compliance_gives_the_trial_itself(method):
    frame = offer(rng(), compliers=1, always=0)
    result = study(frame, covariates=(), method=method)
    trial = stats.ttest_ind(frame.y[frame.t == 1], frame.y[frame.t == 0], equal_var=False)
    assert (result.ci_low, result.ci_high) == pytest.approx(trial.confidence_interval(), abs=1e-3)
    assert result.complier_share == pytest.approx(1)
    assert not result.warnings


@pytest.mark.parametrize("method", ["auto", "2sls", "aipw"])
def test_order_units_and_labels_change_nothing(method):
    frame = offer(rng()).assign(site=rng(1).integers(60, size=1_000))
    other = frame.sample(frac=1, random_state=0).assign(
        y=lambda f: 1e6 * f.y + 1e9,
        x0=lambda f: 1e-6 * f.x0 + 3,
        t=lambda f: f.t.map({0: "usual", 1: "new"}),
        z0=lambda f: f.z0.map({0: "waiting", 1: "invited"}),
        site=lambda f: [f"site {7 * one % 61}" for one in f.site],
    )
    changed = study(other, method=method, treated_level="new")
    assert figures(changed) / 1e6 == pytest.approx(figures(study(frame, method=method)), rel=1e-6)


def test_a_category_of_instruments_is_its_indicators_whatever_their_names():
    frame = linear(rng())
    judges = pd.qcut(frame.pop("z0"), 4, labels=False)
    indicators = study(frame.assign(**{f"z{i}": (judges == i) * 1e3 for i in range(3)}))
    named = study(frame.assign(z=judges.map(dict(enumerate("cadb")))))
    assert figures(named) == pytest.approx(figures(indicators))
    assert [one.instrument for one in named.stages] == ["z=b", "z=c", "z=d"]


@pytest.mark.parametrize("is_binary", [True, False])
def test_an_instrument_that_is_curved_in_a_covariate(is_binary):
    x0, x1, hidden, noise = rng().normal(size=(4, 4_000))
    z0 = x0**2 - 1 + rng(1).logistic(size=4_000)
    z0 = (z0 > 0) * 1 if is_binary else z0
    frame = pd.DataFrame({"x0": x0, "x1": x1, "z0": z0, "t": z0 + hidden})
    frame["y"] = EFFECT * frame.t + x0**2 + hidden + noise
    default, textbook = study(frame), study(frame, method="2sls")
    assert (default.method, reasons(default)) == ("learned", [])
    assert abs(default.estimate - EFFECT) < 3 * default.std_error < 0.2 < textbook.ci_low - EFFECT
    assert reasons(textbook) == ["MISSING_TERMS"]
    assert "'x0'" in textbook.warnings[0].message


def test_an_instrument_made_of_covariates_is_left_to_the_textbook():
    frame = linear(rng())
    frame["t"] += frame.x1 * frame.x2
    default = study(frame, instruments=("x1:x2",))
    assert default.method == "2sls"
    assert default.estimate == study(frame, instruments=("x1:x2",), method="2sls").estimate


def test_an_instrument_with_a_path_of_its_own_is_noticed():
    frame = linear(rng(), instruments=2)
    assert not study(frame).warnings
    result = study(frame.assign(y=frame.y + frame.z1))
    assert reasons(result) == ["INSTRUMENTS_DISAGREE"]
    assert not result.anderson_rubin
    assert result.ci_low < result.estimate < result.ci_high


def test_gaps_are_imputed():
    frame = linear(rng(), f=300)
    gaps = frame.assign(x1=frame.x1.mask(rng(1).random(1_000) < 0.3))
    whole, imputed = study(frame), study(gaps, missing="impute")
    assert imputed.rows == 1_000
    assert imputed.estimate == pytest.approx(whole.estimate, abs=whole.std_error)
    assert (imputed.ci_low, imputed.ci_high) == pytest.approx(
        (whole.ci_low, whole.ci_high), abs=0.05
    )


def test_refusals_name_their_cause():
    frame = linear(rng())
    for reason, word, changed, options in [
        ("INVALID_OPTION", "graph", frame, {"instruments": ()}),
        ("INVALID_OPTION", "both name", frame, {"instruments": ("x0",)}),
        ("INVALID_OPTION", "another part", frame, {"instruments": ("t",)}),
        ("INVALID_OPTION", "two values", frame, {"method": "aipw"}),
        ("UNKNOWN_COLUMN", "'z0'", frame, {"instruments": ("z00",)}),
        ("NO_VARIATION", "'z0'", frame.assign(z0=frame.x0 - frame.x1), {}),
        ("NO_VARIATION", "'t'", frame.assign(t=2.5), {}),
        ("TOO_FEW_ROWS", "only 2", frame.assign(z0=frame.index < 2), {"covariates": ()}),
        ("NO_OVERLAP", "'z0'", frame.assign(z0=(frame.x0 > 0) * 1), {"method": "aipw"}),
        ("TOO_FEW_CLUSTERS", "4 clusters", frame.assign(site=frame.index % 4), {}),
    ]:
        with refused(reason, word):
            study(changed, **options)


def graph(text, hidden=("u",)):
    return Graph.of([Edge(*edge.split(">")) for edge in text.split()], hidden=hidden)


def test_a_graph_finds_the_instrument_and_what_it_needs():
    frame, stated = linear(rng()), StoredGraph(graph("z0>t t>y u>t u>y x0>z0 x0>t x0>y x1>y"))
    found = estimate_with_instrument(
        table(frame), InstrumentOptions("t", outcome="y"), graph=stated
    )
    assert (found.instruments, found.covariates) == (("z0",), ("x0",))
    assert found.estimate == study(frame, covariates=("x0",)).estimate


def test_a_graph_says_why_a_column_is_no_instrument():
    base = "z>t t>y u>t u>y"
    for reason, word, edges, given in [
        ("INVALID_INSTRUMENT", "no column can block", "z>y", (["z"], [])),
        ("INVALID_INSTRUMENT", "covariates opens", "z>c u>c", (["z"], ["c"])),
        ("INVALID_INSTRUMENT", "says nothing", "a>b", (["a"], [])),
        ("POST_TREATMENT", "'m'", "t>m", (["z"], ["m"])),
        ("NO_INSTRUMENT", "no column", "u>z", ([], [])),
    ]:
        with refused(reason, word):
            choose_instruments(graph(f"{base} {edges}"), "t", "y", *given)


def test_a_graph_accepts_an_instrument_just_when_linear_algebra_does():
    nodes, x, y, accepted = names(7), 5, 6, 0
    for seed in range(60):
        arcs = np.triu(rng(seed).random((7, 7)) < 0.35, 1)
        arcs[x, y] = arcs[0, x] = arcs[0, y] = True
        total = np.linalg.inv(np.eye(7) - arcs * rng(seed).uniform(0.5, 1.5, (7, 7)))

        def is_valid(z, given, total=total):
            columns, covariance = [z, *given], total.T @ total
            first, reduced = np.linalg.solve(
                covariance[np.ix_(columns, columns)], covariance[np.ix_(columns, [x, y])]
            )[0]
            return abs(first) > 1e-9 and abs(reduced / first - total[x, y]) < 1e-7

        for z in range(2, 5):
            others = [node for node in range(2, 5) if node != z]
            exists = any(is_valid(z, one) for k in range(3) for one in combinations(others, k))
            try:
                found = choose_instruments(to_graph(arcs, (0, 1)), nodes[x], nodes[y], [nodes[z]])
            except Refusal:
                assert not exists
            else:
                assert is_valid(z, [nodes.index(name) for name in found.covariates])
                accepted += 1
    assert accepted > 20


@pytest.mark.slow
@pytest.mark.parametrize("case", ["weak", "five weak", "aipw, wrong score"])
def test_coverage(case):
    covered = [COVERAGE[case](rng(seed))["covered"] for seed in range(200)]
    assert np.mean(covered) >= 0.92


def test_a_category_may_give_as_many_instruments_as_the_limit(monkeypatch):
    monkeypatch.setattr("causecast_models.effects.instruments.sample.MAX_INSTRUMENTS", 10)
    frame = linear(rng())
    judges = {n: frame.assign(z0=pd.qcut(frame.z0, n).astype(str)) for n in (11, 12)}
    assert len(study(judges[11], method="2sls").stages) == 10
    with refused("TOO_MANY_COLUMNS", "11 columns"):
        study(judges[12], method="2sls")
