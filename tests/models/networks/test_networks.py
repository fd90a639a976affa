from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from scipy.special import expit

from causecast_models import archive
from causecast_models.graphs.graph import as_dag
from causecast_models.graphs.stored import StoredGraph
from causecast_models.networks.augmentation import augment
from causecast_models.networks.castle import Castle
from causecast_models.networks.layout import Column, Layout
from causecast_models.networks.model import Network, WhatIfSettings
from causecast_models.networks.options import NetworkOptions
from causecast_models.networks.refinement import refined_graph, strongest_dag, thresholds
from causecast_models.networks.selection import rank_predictors
from causecast_models.networks.train import train_network
from causecast_models.networks.what_if import what_if
from causecast_models.tables import Table, read_table
from causecast_models.training import weights_of
from tests.harness import refused, table
from tests.models.graphs.worlds import edges, graph_of, seeds, spelled

GRAPH = StoredGraph(graph_of("a -> m, a -> k, m -> y, k -> y, b -> y, y -> c"))
LEARNED = StoredGraph(GRAPH.graph, method="order")


def world(seed=0, rows=3000, a=None):
    """The same seed keeps each row's noise, which makes `a` a counterfactual."""
    noise = np.random.default_rng(seed).normal(size=(6, rows))
    a, b = noise[0] if a is None else np.full(rows, a), noise[1]
    m = 2 * np.tanh(a) + noise[2] / 2
    k = np.where(1.5 * a + 1.7 * noise[3] > 0, "high", "low")
    y = m**2 / 2 + b + 1.5 * (k == "high") + noise[4] / 2
    return pd.DataFrame({"a": a, "b": b, "m": m, "k": k, "y": y, "c": y + noise[5] / 2})


def train(frame, graph=None, target="y", **options):
    return train_network(table(frame), NetworkOptions(target, **options), graph)


def predicted(model, frame, column="prediction"):
    return model.predict(table(frame))[column].to_numpy()


def rmse(guess, truth):
    return np.sqrt(np.nanmean((guess - truth) ** 2))


@pytest.fixture(scope="module")
def injected():
    return train(world(), GRAPH)


@pytest.fixture(scope="module")
def castle():
    return train(world(rows=600).assign(junk=world(1, 600).a), refine=True)


def test_an_input_that_is_not_permitted_changes_no_bit_even_after_storing(injected):
    rows = world(1, 50)
    again, before = archive.load(Network, archive.dump(injected)), predicted(injected, rows)
    for changed in (rows.assign(a=1e30, c=np.nan), rows[["b", "k", "m"]], rows.assign(c="text")):
        assert predicted(again, changed).tobytes() == before.tobytes()
    assert (predicted(again, rows.assign(b=rows.b + 1)) != before).all()
    # The mask does it too, and not only the reading.
    encoded = again.layout.read(table(rows), range(6))
    assert again.expect(encoded)[:, 0].tobytes() == before.tobytes()


def test_a_stored_network_keeps_its_own_sizes_and_settings(injected):
    rows = table(world(1, 50))
    weights = weights_of(Castle(injected.layout, injected.permitted, 5))
    narrow = replace(injected, hidden_width=5, weights=weights, refits=(), errors=None)
    assert archive.load(Network, archive.dump(narrow)).predict(rows).equals(narrow.predict(rows))

    margins = []
    for inflation in (1, 3):
        stored = archive.dump(replace(injected, what_if=WhatIfSettings(inflation, 0)))
        answer = what_if(archive.load(Network, stored), rows, {"a": "1"}, extrapolate=True)
        margins.append(answer["ci_high"].to_numpy() - answer["effect"].to_numpy())
    assert margins[1] == pytest.approx(3 * margins[0])


def test_a_stored_width_that_the_weights_lack_is_refused_on_loading(injected):
    damaged = archive.dump(injected).replace(b'"hidden_width": 32', b'"hidden_width": 31')
    with refused("UNREADABLE_FILE", "Network"):
        archive.load(Network, damaged)


def test_it_is_near_the_best_possible_and_its_range_covers(injected):
    rows = world(2)
    answer = injected.predict(table(rows)).to_pandas()
    best = rows.m**2 / 2 + rows.b + 1.5 * (rows.k == "high")
    linear = smf.ols("y ~ m + b + k", world()).fit().predict(rows)
    assert rmse(answer.prediction, rows.y) < 1.06 * rmse(best, rows.y) < 0.6 * rmse(linear, rows.y)
    assert rows.y.between(answer.low, answer.high).mean() == pytest.approx(0.95, abs=0.02)
    assert not predicted(injected, rows[:1].assign(b=50), "supported")[0]


def test_what_if_agrees_with_the_structural_model(injected):
    rows, truth = world(3, 1000), world(3, 1000, a=1.0).y - world(3, 1000).y
    answer = what_if(injected, table(rows), {"a": "1"}).to_pandas()
    assert answer.effect.mean() == pytest.approx(truth.mean(), abs=0.07)
    # Whether `k` would have flipped cannot be known from a row, which leaves an error of about 0.5.
    assert rmse(answer.effect, truth) < 0.65 * truth.std()
    linear = smf.ols("y ~ a + b", world()).fit().params["a"] * (1 - rows.a)
    assert rmse(answer.effect, truth) < 0.75 * rmse(linear[answer.supported], truth)
    same = what_if(injected, table(rows[:1]), {"a": str(rows.a[0])})
    assert same["effect"][0].as_py() == pytest.approx(0, abs=1e-5)
    assert what_if(injected, table(rows), {"c": "0"}).to_pandas().effect.abs().max() < 1e-12
    assert what_if(injected, table(rows), {"b": "99"})["effect"].null_count == 1000


@pytest.mark.slow
def test_what_if_intervals_hold_the_true_effects_and_narrow_with_rows():
    """One network's rows err together, so coverage is an average over trainings."""
    rows, widths = world(9, 1000), []
    truth = (1 - rows.m**2) / 2
    for size in (150, 3000):
        answers = pd.concat(
            what_if(train(world(seed, size), GRAPH), table(rows), {"m": "1"})
            .to_pandas()
            .assign(truth=truth)
            for seed in range(5)
        ).query("supported")
        assert answers.truth.between(answers.ci_low, answers.ci_high).mean() > 0.9
        widths.append((answers.ci_high - answers.ci_low).mean())
    assert widths[1] < min(widths[0] / 2, truth.std() / 2)


def test_castle_finds_what_matters_and_each_refined_graph_is_scored(castle):
    into = dict(zip(castle.layout.names, castle.strengths[:, castle.target], strict=True))
    assert into["junk"] < min(into["b"], into["c"]) / 3
    counts = [point.edges for point in castle.refinement]
    assert len(counts) > 3
    assert counts == sorted(set(counts), reverse=True)
    assert castle.refinement[0].loss < castle.refinement[-1].loss < castle.scores.baseline_loss
    for point in castle.refinement:
        graph = refined_graph(castle.layout.names, castle.strengths, castle.target, point.threshold)
        assert len(graph.edges) == point.edges
    with refused("NO_PARENTS"):
        refined_graph(castle.layout.names, castle.strengths, castle.target, 1e6)
    with refused("NEEDS_FULL_GRAPH", "no graph"):
        what_if(castle, table(world()), {"a": "1"})


def test_the_matrix_of_figure_one_gives_the_toy_graph():
    figure = {
        "0 8": 0.059, "0 9": 0.05, "1 2": 0.063, "1 3": 0.054, "1 4": 0.068, "2 0": 0.088,
        "2 5": 0.124, "3 0": 0.087, "3 6": 0.107, "3 7": 0.104, "6 9": 0.114,
    }  # fmt: skip
    strengths = np.full((10, 10), 0.04)
    for pair, strength in figure.items():
        strengths[tuple(map(int, pair.split()))] = strength
    strengths[2, 1] = 0.06
    graph = refined_graph(["y", *(f"x{n}" for n in range(1, 10))], strengths, 0, 0.045)
    toy = "x1 x2, x1 x3, x1 x4, x2 x5, x2 y, x3 y, x3 x6, x3 x7, x6 x9, y x8, y x9"
    assert spelled(graph) == {edge.replace(" ", " -> ") for edge in toy.split(", ")}


@given(seeds)
def test_every_graph_offered_is_acyclic_and_gives_the_target_a_parent(seed):
    strengths = np.random.default_rng(seed).random((7, 7))
    offered = thresholds(strengths, 0)
    assert bool(offered) == strongest_dag(strengths, 0)[:, 0].any()
    for threshold in offered:
        assert nx.is_directed_acyclic_graph(as_dag(dag := strongest_dag(strengths, threshold)))
        assert dag[:, 0].any()


def test_partial_and_learned_graphs_limit_inputs_and_refuse_what_if():
    rows = world(rows=100)
    partial = train(rows, StoredGraph(graph_of("y -> c")), partial=True, forbidden=edges("b -> y"))
    assert [partial.layout.names[node] for node in partial.inputs] == ["a", "k", "m"]
    learned = train(rows, LEARNED)
    for model, words in ((partial, "partial"), (learned, "learned")):
        with refused("NEEDS_FULL_GRAPH", words):
            what_if(model, table(rows), {"a": "1"})
    with refused("NO_PARENTS"):
        train(rows, GRAPH, target="a")
    with refused("MISSING_VALUES", "'b'"):
        train(rows.assign(b=rows.b.mask(rows.index == 3)))


@pytest.mark.slow
def test_signs_and_ranges_bend_the_fit_and_are_reported():
    x, noise = np.random.default_rng(0).uniform(-2, 2, (2, 600))
    frame, grid = (
        pd.DataFrame({"x": x, "y": x + np.sin(3 * x) + noise / 10}),
        np.linspace(-2, 2, 41),
    )
    free, bound = train(frame), train(frame, signs={"x": "+"}, highest=1.0)
    curves = [predicted(model, {"x": grid}) for model in (free, bound)]
    assert np.diff(curves[0]).min() < -0.1 < -0.01 < np.diff(curves[1]).min()
    assert curves[0].max() > 1.5 > 1.05 > curves[1].max()
    shares = {one.statement: one.share for one in bound.violations}
    assert list(shares) == ["y <= 1", "y never falls with x"]
    assert max(shares.values()) < 0.1


def test_classes_get_their_true_probabilities_whatever_the_order_of_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=1500)
    frame = pd.DataFrame({"x": x, "y": np.where(random.random(1500) < expit(2 * x), "Yes", "No")})
    model, grid = train(frame), pd.DataFrame({"x": [-1.0, 0, 1]})
    assert predicted(model, grid, "probability") == pytest.approx(expit(2 * grid.x), abs=0.06)
    with refused("INVALID_OPTION", "positive", "'Approved', 'Rejected'"):
        train(frame.replace({"Yes": "Approved", "No": "Rejected"}), signs={"x": "+"})
    again = train(frame[::-1][["y", "x"]], positive="no")
    assert predicted(again, grid, "probability") == pytest.approx(
        predicted(model, grid, "p_No"), abs=1e-4
    )


def test_new_rows_keep_the_graphs_dependences_and_no_others():
    random = np.random.default_rng(0)
    a, noise = random.normal(size=(2, 200))
    rows = np.column_stack([a, a, (a + noise / 3)]).astype(np.float32)
    layout = Layout(tuple(map(Column, "abc")))
    correlation = np.corrcoef(augment(rows, layout, graph_of("a -> c", nodes="b").arcs, random).T)
    assert (correlation[0, 2], correlation[0, 1]) == pytest.approx((0.94, 0), abs=0.05)


@pytest.mark.slow
def test_augmentation_is_kept_only_where_it_helps():
    """Among these tables are some that it helps and some that it does not."""
    kept = set()
    for rows in (world(seed, 80) for seed in range(3)):
        plain, tried = (train(rows, LEARNED, augment=augment) for augment in (False, True))
        assert tried.scores.loss <= plain.scores.loss
        assert tried.augmented == (tried.scores.loss < plain.scores.loss)
        kept.add(tried.augmented)
    assert kept == {True, False}


@pytest.mark.parametrize("labelled", [True, False])
def test_ranking_prefers_the_causal_predictor_to_one_that_reads_the_child(labelled):
    rows = world(4)
    causal = (rows.m**2 / 2 + rows.b + 1.5 * (rows.k == "high")).to_numpy()
    candidates = {
        "leaky": (causal + rows.c.to_numpy()) / 2,
        "true": causal,
        "weak": rows.b.to_numpy(),
    }
    ranked, _ = rank_predictors(
        table(rows if labelled else rows.drop(columns="y")), GRAPH, "y", candidates
    )
    assert ranked[0].name == "true"
    assert ranked[0].misfit < 0.01 < ranked[1].misfit
    if labelled:
        assert min(ranked, key=lambda one: one.loss).name == "leaky"


def test_a_causal_probability_is_not_charged_for_its_curve():
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 1000))
    truth = expit(2 * (a + b) + a * b)
    rows = table({"a": a, "b": b, "c": c, "y": random.random(1000) < truth})
    candidates = {"constant": np.full(1000, 0.5), "truth": truth, "stray": expit(2 * (a + b + c))}
    ranked = rank_predictors(
        rows, StoredGraph(graph_of("a -> y, b -> y", nodes="c")), "y", candidates
    )[0]
    assert [one.name for one in ranked] == ["truth", "constant", "stray"]
    assert ranked[0].misfit < 0.05


def test_a_value_that_a_rows_parents_never_allow_is_unsupported():
    z, *noise = np.random.default_rng(0).normal(size=(3, 600))
    frame = pd.DataFrame({"z": z, "x": z + 0.03 * noise[0], "y": 2 * z + noise[1] / 2})
    model = train(frame, StoredGraph(graph_of("z -> x, z -> y, x -> y")))
    supported = what_if(model, table(frame), {"x": "1"})["supported"].to_numpy()
    assert supported.any()
    assert np.abs(z[supported] - 1).max() < 0.3


def test_two_values_match_however_they_are_spelled():
    rows = Table(read_table(b"flag;other\n0,00;1\n1,00;0\n"))
    assert Column("flag", ("0", "1")).read(rows).tolist() == [0, 1]
    assert Column("other", ("false", "true")).read(rows).tolist() == [1, 0]


def test_a_small_change_in_a_rare_mediator_is_not_rounded_up():
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 5000))
    m = random.random(5000) < expit(x - 4)
    frame = pd.DataFrame({"x": x, "m": m * 1, "y": 1000 * m + noise})
    model = train(frame, StoredGraph(graph_of("x -> m, m -> y")))
    (row,) = what_if(model, table(pd.DataFrame({"x": [0], "m": 0})), {"x": "0.2"}).to_pylist()
    assert row["effect"] == pytest.approx(1000 * (expit(-3.8) - expit(-4)) / expit(4), rel=0.4)


def test_copies_of_a_row_do_not_pass_for_skill():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 5)), columns=[*"abcdy"])
    model = train(pd.concat([noise] * 5), StoredGraph(graph_of("a -> y, b -> y, c -> y, d -> y")))
    assert "NO_SKILL" in [note.reason for note in model.notes]


def test_numbered_regions_are_read_as_categories_and_a_new_one_spoils_only_its_row():
    random = np.random.default_rng(0)
    region, age, noise = *random.integers(30, size=(2, 2000)), random.normal(size=2000)
    y = random.normal(size=30)[region] + age / 10 + noise
    frame = pd.DataFrame({"region": region, "age": age, "y": y})
    model = train(frame, StoredGraph(graph_of("region -> y, age -> y")))
    assert [(note.reason, "'region'" in note.message) for note in model.notes] == [
        ("READ_AS_CATEGORY", True)
    ]
    assert model.scores.loss < 1.1
    rows = table(pd.DataFrame({"region": [3, 77], "age": 9}))
    for known, new in (
        model.predict(rows).to_pylist(),
        what_if(model, rows, {"age": "20"}).to_pylist(),
    ):
        assert (known["supported"], known["reason"]) == (True, "")
        assert known["prediction"] == pytest.approx(y[region == 3].mean(), abs=1)
        assert (new["supported"], new["prediction"]) == (False, None)
        assert "'region'" in new["reason"]


def test_a_patients_visits_stay_on_one_side_and_gaps_can_be_imputed():
    random = np.random.default_rng(0)
    patients = np.repeat(random.normal(size=(60, 4)), 8, axis=0)
    frame = pd.DataFrame(patients + random.normal(size=(480, 4)) / 50, columns=[*"abcy"])
    frame["patient"] = np.repeat(np.arange(60), 8)
    frame.loc[::9, "a"] = 999
    model = train(frame, cluster="patient", na_values={"a": ["999"]}, missing="impute")
    assert (model.layout.names, model.rows, model.held_out_rows) == ([*"abcy"], 480, 96)
    assert model.layout.columns[0].high < 5
    assert model.scores.loss > 0.8 * model.scores.baseline_loss
