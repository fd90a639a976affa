"""Several arms: R's answers, known truth, invariance and refusals."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from benchmarks.designs.cases.arms import COVERAGE, simulate
from causecast_models.effects.arms import ArmsOptions, estimate_arms
from causecast_models.errors import InvalidInput, Unanswerable
from tests.harness import table

NHEFS = "sex race age age^2 education smokeintensity smokeintensity^2 smokeyrs smokeyrs^2 active"
COVARIATES = ("x0", "x1", "x2", "x3")


def world(seed=0, **options):
    return simulate(np.random.default_rng(seed), **options)


def study(frame, covariates=COVARIATES, **options):
    return estimate_arms(
        table(frame), ArmsOptions("t", covariates, "y", **{"control": "0"} | options)
    )


def reasons(found):
    return [note.reason for note in found.warnings]


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("ipw", {"method": "ipw"}),
        ("overlap", {"method": "ipw", "estimand": "ato"}),
        ("aipw", {"method": "aipw", "variance": "sandwich"}),
        ("regression", {"method": "regression", "variance": "sandwich"}),
    ],
)
def test_it_gives_weightits_answers(data, case, options):
    wanted = json.loads((data / "designs/reference.json").read_text())["several_arms"]["answers"]
    rows = pd.read_csv(data / "designs/nhefs.csv").dropna(subset="wt82_71")
    rows = rows.rename(columns={"exercise": "t", "wt82_71": "y"})
    terms = (*NHEFS.split(), "wt71", "wt71^2")
    found = study(rows, terms, categorical=("education", "active"), **options)
    for name in ("means", "contrasts"):
        ours, theirs = pd.DataFrame(getattr(found, name)), wanted[case][name]
        assert ours.estimate.tolist() == pytest.approx(theirs["estimate"], rel=1e-5, abs=1e-6)
        assert ours.std_error.tolist() == pytest.approx(theirs["se"], rel=1e-5)
    if "variance" in options:
        assert found.p_value == pytest.approx(wanted[case]["equal_means"]["p"], rel=1e-5)


def test_a_trial_needs_no_covariates_and_gives_differences_in_means():
    rows = world()
    fit = smf.ols("y ~ C(t)", rows).fit(cov_type="HC2")
    found = pd.DataFrame(study(rows, (), randomized=True).contrasts)
    assert found.estimate.tolist() == pytest.approx(fit.params.iloc[1:].tolist())
    assert found.std_error.tolist() == pytest.approx(fit.bse.iloc[1:].tolist())
    assert "NOT_RANDOMIZED" in reasons(study(rows, randomized=True))
    with pytest.raises(InvalidInput, match="randomized"):
        study(rows, ())


@pytest.mark.parametrize("method", ["auto", "ipw", "regression"])
def test_row_order_units_and_labels_change_nothing(method):
    rows = world(curvature=1, sites=100)
    other = rows.sample(frac=1, random_state=0).replace({"t": {0: 5, 1: 10, 2: 9}})
    other = other.assign(y=other.y * 100 + 7, x0=3 - other.x0 / 1e4, site=-other.site)
    one = pd.DataFrame(study(rows, method=method, cluster="site").contrasts)
    two = pd.DataFrame(study(other, method=method, cluster="site", control="5").contrasts)
    assert two.arm.tolist() == ["9", "10"]
    for name in ("estimate", "ci_low", "band_high"):
        assert (two[name][::-1] / 100).tolist() == pytest.approx(one[name].tolist(), rel=1e-6)


@pytest.mark.parametrize("bend", [np.square, np.exp, lambda x: 2.0 * (np.abs(x) > 1)])
def test_the_default_learns_a_shape_that_a_named_method_only_names(bend):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(3_000, 4)), columns=COVARIATES)
    cause = np.minimum(bend(rows.x1.to_numpy()), 3)
    logits = np.outer([0, 0.7, -0.5], cause - cause.mean()) + random.gumbel(size=(3, 3_000))
    rows = rows.assign(t=logits.argmax(axis=0), y=2 * cause + random.normal(size=3_000))
    rows["x1"] = np.exp(1.5 * rows.x1)
    default, linear = study(rows), study(rows, method="aipw")
    assert (default.method, reasons(default)) == ("learned", [])
    assert all(abs(one.estimate) < 3 * one.std_error < 0.2 for one in default.contrasts)
    assert max(abs(one.estimate) for one in linear.contrasts) > 0.4
    assert "'x1'" in linear.warnings[reasons(linear).index("MISSING_TERMS")].message


def test_where_the_textbook_is_right_the_default_is_as_precise_and_neither_warns():
    default, linear = (study(world(rows=3_000), method=one) for one in ("auto", "aipw"))
    assert not default.warnings + linear.warnings
    for ours, theirs in zip(default.contrasts, linear.contrasts, strict=True):
        assert ours.std_error == pytest.approx(theirs.std_error, rel=0.1)
        assert ours.estimate == pytest.approx(theirs.estimate, abs=theirs.std_error)


@pytest.mark.parametrize("seed", [37, 75])
def test_a_region_that_a_small_arm_misses_by_chance_is_not_refused(seed):
    found = study(world(seed, rarity=2.8))
    assert "POOR_OVERLAP" in reasons(found)
    assert abs(found.contrasts[1].estimate - 2) < 3 * found.contrasts[1].std_error


def test_a_rare_event_is_modelled_as_a_risk():
    found = study(world(rows=20_000, events=True), method="regression")
    assert all(one.ci_low < 0 < one.ci_high for one in found.contrasts)
    assert all(one.ratio_low < 1 < one.ratio_high for one in found.contrasts)


def test_sampling_weights_act_as_copies():
    rows = world().assign(w=1 + np.arange(1_000) % 3)
    copies = study(rows.loc[rows.index.repeat(rows.w)], method="aipw", independent=True)
    weighted = study(rows, method="aipw", weights="w")
    assert weighted.contrasts[1].estimate == pytest.approx(copies.contrasts[1].estimate)


def test_gaps_are_imputed():
    rows = world()
    gaps = rows.assign(x0=rows.x0.mask(rows.x3 > 0.5))
    whole = study(rows, method="aipw").contrasts[0]
    imputed = study(gaps, method="aipw", missing="impute").contrasts[0]
    assert abs(imputed.estimate - whole.estimate) < imputed.std_error > whole.std_error


def test_an_arm_that_half_the_rows_never_get_is_refused_unless_by_overlap_weights():
    rows = world(rows=2_000).assign(old=lambda rows: rows.x3 > 0)
    rows = rows[rows.old | (rows.t != 2)]
    with pytest.raises(Unanswerable, match=r"arm '2'.*'old"):
        study(rows, (*COVARIATES, "old"))
    tilted = study(rows, (*COVARIATES, "old"), estimand="ato").contrasts[1]
    assert tilted.estimate == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(
    ("arms", "control", "words"),
    [
        (np.arange(1_000), "0", "estimate_dose_response"),
        (np.arange(1_000) % 3, "", "'0', '1', '2'"),
        (np.resize(["none", "diet"], 1_000), "nome", "Did you mean 'none'"),
        (np.r_[np.arange(997) % 2, 2, 2, 2], "0", "fewer in '2'"),
    ],
)
def test_unusable_arms_are_named(arms, control, words):
    with pytest.raises((InvalidInput, Unanswerable), match=words):
        study(world().assign(t=arms), control=control)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["default, rare arm", "default, 50 clusters"])
def test_the_band_covers(case):
    results = [COVERAGE[case](np.random.default_rng(seed)) for seed in range(100)]
    assert np.mean([one["band"] for one in results]) > 0.91


def test_many_arms_are_searched_on_a_sample_and_still_show_their_shape(monkeypatch):
    monkeypatch.setattr("causecast_models.effects.learning.nuisance.MAX_SEARCH_ROWS", 4_000)
    random = np.random.default_rng(0)
    x = random.uniform(-1.7, 1.7, 4_000)
    arm = np.argmax(np.outer(x**2, np.linspace(0, 1, 8)) + random.gumbel(size=(4_000, 8)), axis=1)
    found = study(pd.DataFrame({"x": x, "t": arm, "y": x**2 + random.normal(size=4_000)}), ("x",))
    assert all(one.band_low < 0 < one.band_high for one in found.contrasts)
    assert found.means[-1].naive - found.means[0].naive > 0.5
