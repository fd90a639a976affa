"""Curves, weak directions, repeated rows and codes."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.formula.api import ols

from causecast_models.graphs.evaluation.implications import check_graph
from causecast_models.graphs.inference.queries import FittedGraph
from causecast_models.graphs.knowledge import Knowledge
from causecast_models.graphs.mechanisms.fitting import fit_mechanisms
from causecast_models.graphs.stored import StoredGraph
from causecast_models.tables.audit import TableOptions
from tests.harness import refused, table
from tests.models.graphs.test_learning import learn
from tests.models.graphs.worlds import graph_of, spelled


def pairs(learned):
    return {"".join(sorted((edge.source, edge.target))) for edge in learned.graph.edges}


def curved(rows=3000):
    """a drives b and c through a U shape, and a log-normal i drives j and k through its log."""
    random = np.random.default_rng(1)
    age, income = random.uniform(20, 70, rows), random.lognormal(10, 1, rows)
    effects = np.repeat([((age - 45) / 10) ** 2, np.log(income)], 2, axis=0)
    effects += random.normal(size=(4, rows))
    return pd.DataFrame({"a": age, "i": income, **dict(zip("bcjk", effects, strict=True))})


@pytest.mark.parametrize("algorithm", ["order", "pc"])
def test_curves_and_logs_are_found(algorithm):
    assert pairs(learn(curved(), algorithm=algorithm)) == {"ab", "ac", "ij", "ik"}
    assert "bc" in pairs(learn(curved(), algorithm=algorithm, linear=True))


def test_gaps_are_imputed_along_the_curves():
    frame = curved(1500)
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.15)
    assert pairs(learn(frame)) == {"ab", "ac", "ij", "ik"}


@pytest.mark.parametrize("seed", range(4))
def test_a_trials_outcome_is_never_taken_for_the_treatments_cause(seed):
    """Entry bounds the baseline, and the noise is skewed and uneven, as with CD4 counts."""
    random = np.random.default_rng(seed)
    before, treated = random.uniform(200, 500, 2000), random.random(2000) < 0.75
    after = (0.8 * before + 45 * treated) * random.gamma(8, 1 / 8, 2000)
    learned = learn(pd.DataFrame({"before": before, "t": treated, "after": after}))
    assert spelled(learned.graph) == {"before -> after", "t -> after"}
    model = FittedGraph(learned.graph, learned.mechanisms)
    if any(edge.tentative for edge in learned.graph.edges):
        with refused("UNDIRECTED_EDGE"):
            model.query("after", {}, {"t": "true"})
    else:
        (row,) = model.query("after", {}, {"t": "true"}, versus={"t": "false"}).rows
        assert abs(row.estimate - 45) < row.ci_high - row.ci_low < 30


def test_a_faint_collider_is_tentative_until_knowledge_settles_it():
    def with_slope(slope, **known):
        # Orthonormal columns, so that the evidence is exactly n slope^4 / 2 or so.
        a, b, noise = np.linalg.qr(np.random.default_rng(0).normal(size=(1000, 3)))[0].T
        frame = pd.DataFrame({"a": a, "b": b, "c": slope * (a + b) + noise})
        learned = learn(frame, Knowledge(**known))
        assert spelled(learned.graph) == {"a -> c", "b -> c"}
        return FittedGraph(learned.graph, learned.mechanisms)

    with refused("UNDIRECTED_EDGE", "barely favours"):
        with_slope(0.2).query("c", {}, {"a": "0"})
    for model in (with_slope(0.5), with_slope(0.2, tiers=(("a", "b"), ("c",)))):
        assert not any(edge.tentative for edge in model.graph.edges)


@pytest.mark.parametrize("as_states", [False, True])
def test_repeated_rows_make_no_edges(as_states):
    random = np.random.default_rng(0)
    rows = random.integers(4, size=(200, 8)) if as_states else random.normal(size=(200, 8))
    frame = pd.DataFrame(np.repeat(rows, 8, axis=0), columns=[*"abcdefgh"])
    assert pairs(learn(frame, independent=True))
    named = learn(frame.assign(unit=np.arange(1600) // 8), cluster="unit", bootstrap=2)
    assert (named.graph.nodes, pairs(named)) == ((*"abcdefgh",), set())
    assert not pairs(learn(frame))


@pytest.mark.parametrize("algorithm", ["order", "pc"])
def test_columns_of_a_region_hide_no_edge_between_those_of_a_person(algorithm):
    random, region = np.random.default_rng(0), np.arange(3_000) % 30
    frame = pd.DataFrame(random.normal(size=(30, 4))[region], columns=[*"abcd"])
    x, y, z = random.normal(size=(3, 3_000))
    frame = frame.assign(x=x, y=y + 0.2 * x, z=z + 0.2 * frame.a, region=region)
    assert pairs(learn(frame, cluster="region", algorithm=algorithm)) == {"xy", "az"}


@pytest.mark.parametrize("seed", range(6))
def test_a_few_rows_copied_many_times_give_the_same_answer(seed):
    graph = graph_of("a -> y, b -> y, c -> y")
    once = pd.DataFrame(np.random.default_rng(seed).normal(size=(30, 4)), columns=[*"abcy"])

    def answer(copies):
        frame = table(pd.concat([once.eval("y = y + a")] * copies).reset_index())
        read = StoredGraph(graph).read(frame, TableOptions(cluster="index"), allow_absent=False)
        model = FittedGraph(graph, fit_mechanisms(graph, read.by_name, clusters=read.clusters))
        (row,) = model.query("y", {}, {"a": "0"}).rows
        return row.estimate, row.ci_low, row.ci_high

    assert answer(100) == pytest.approx(answer(1), abs=0.2)


def slope_among_regions(seed, per_region, curve=0.0):
    """The effect of moving a from -0.5 to 0.5, which is 1, in 30 regions that also move y."""
    random, region = np.random.default_rng(seed), np.arange(900) % 30
    a, b = random.normal(size=(2, 30))[:, region] if per_region else random.normal(size=(2, 900))
    y = a + curve * a**2 + b + random.normal(size=30)[region] + random.normal(size=900)
    frame = pd.DataFrame({"a": a, "b": b, "y": y, "region": region})
    graph = graph_of("a -> y, b -> y")
    options = TableOptions(cluster="region", numeric=("a", "b"))
    read = StoredGraph(graph).read(table(frame), options, allow_absent=False)
    model = FittedGraph(graph, fit_mechanisms(graph, read.by_name, clusters=read.clusters))
    return frame, model.query("y", {}, {"a": "0.5"}, versus={"a": "-0.5"}).rows[0]


@pytest.mark.parametrize("curve", [0, 1.5])
def test_a_regions_own_effect_is_not_taken_for_a_curve_in_its_columns(curve):
    rows = [slope_among_regions(seed, per_region=True, curve=curve)[1] for seed in range(30)]
    assert np.mean([row.ci_low < 1 < row.ci_high for row in rows]) > 0.85
    assert np.median([row.ci_high - row.ci_low for row in rows]) < 1.2


@pytest.mark.parametrize("per_region", [False, True])
def test_a_clustered_interval_is_as_wide_as_statsmodels_gives(per_region):
    frame, row = slope_among_regions(0, per_region)
    fit = ols("y ~ a + b", frame).fit(cov_type="cluster", cov_kwds={"groups": frame.region})
    assert row.estimate == pytest.approx(fit.params["a"], abs=0.01)
    assert row.ci_high - row.ci_low == pytest.approx(2 * 2.045 * fit.bse["a"], rel=0.3)


@pytest.mark.parametrize("is_binary", [True, False])
def test_clusters_widen_intervals_and_calm_a_check(is_binary):
    random = np.random.default_rng(0)
    once = pd.DataFrame(random.normal(size=(300, 6)), columns=[*"xyabcd"])
    once = (once.assign(x=(once.x > 0) * 1) if is_binary else once).eval("y = y + x")
    frame, graph = pd.concat([once] * 9).reset_index(), graph_of("x -> y", nodes="abcd")

    def judge(rows, **options):
        read = StoredGraph(graph).read(table(rows), TableOptions(**options), allow_absent=False)
        model = FittedGraph(graph, fit_mechanisms(graph, read.by_name, clusters=read.clusters))
        (row,) = model.query("y", {}, {"x": "1"}).rows
        verdict = check_graph(graph, read.by_name, clusters=read.clusters)
        return row.ci_high - row.ci_low, len(verdict.failures)

    width = judge(once)[0]
    assert judge(frame, cluster="index") == (pytest.approx(width, rel=0.05), 0)
    naive, false_alarms = judge(frame, independent=True)
    assert false_alarms
    if is_binary:  # With a number for x, copies taken as independent would also fit a wilder curve.
        mean = sm.OLS(once.y[once.x == 1], np.ones(once.x.sum())).fit()
        assert width == pytest.approx(np.ptp(mean.conf_int().to_numpy()), rel=0.15)  # 100 draws.
        assert naive == pytest.approx(width / 3, rel=0.1)


def test_codes_for_gaps_and_for_hospitals():
    random = np.random.default_rng(0)
    hospital, (t, y, age) = random.integers(1, 13, 2000), random.normal(size=(3, 2000))
    level = random.normal(size=13)[hospital]
    frame = pd.DataFrame({"h": hospital, "t": t + level, "y": y + level, "a": age * 9 + 50})
    assert pairs(learn(frame)) == {"ht", "hy"}
    frame.loc[::10, "a"] = 999
    with refused("MISSING_CODES", "'a'"):
        learn(frame)
    learned = learn(frame, na_values={"a": ["999"]})
    assert learned.mechanisms["a"].observed_range[1] < 100
    assert learn(frame, na_values={"a": ["999"]}, missing="drop").rows == 1800


def test_loops_compile_where_no_cache_can_be_written():
    """numba raises the same error for a read-only install and home as for code with no file."""
    code = "from causecast_models.stats.compiled import compiled; print(compiled(lambda: 7)())"
    run = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, env=os.environ, check=True
    )
    assert run.stdout.strip() == b"7"
