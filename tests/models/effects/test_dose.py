"""A dose-response curve: the textbook's answers, known truth, support and invariance."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.designs.cases.doses import COVERAGE, SHAPES, response, simulate
from causecast_models.effects.dose import DoseOptions, estimate_dose_response
from causecast_models.errors import InvalidInput, Unanswerable
from tests.harness import table
from tests.models.effects.test_arms import COVARIATES, NHEFS, reasons


def world(seed=0, **options):
    return simulate(np.random.default_rng(seed), **options)


def study(frame, covariates=COVARIATES, **options):
    return estimate_dose_response(table(frame), DoseOptions("t", covariates, "y", **options))


def errors(found, truth=response):
    """In standard errors."""
    curve = pd.DataFrame(found.curve).query("supported")
    return np.abs(curve.estimate - truth(curve.dose)) / curve.std_error


def test_normal_weights_give_the_textbooks_answers(data):
    wanted = json.loads((data / "designs/reference.json").read_text())["continuous_dose"]["answers"]
    rows = pd.read_csv(data / "designs/nhefs.csv").query("smokeintensity <= 25")
    rows = rows.rename(columns={"smkintensity82_71": "t", "wt82_71": "y"}).dropna(subset="y")
    terms = (*NHEFS.split(), "wt71", "wt71^2", "exercise")
    categorical = ("education", "active", "exercise")
    found = study(rows, terms, method="ipw", doses=tuple(wanted["doses"]), categorical=categorical)
    for name in ("coefficients", "curve"):
        ours, theirs = pd.DataFrame(getattr(found, name)), wanted["textbook"][name]
        assert ours.estimate.tolist() == pytest.approx(theirs["estimate"], rel=1e-6)
        assert ours.std_error.tolist() == pytest.approx(theirs["se"], rel=1e-6)
    assert found.effective_rows == pytest.approx(wanted["textbook"]["weights"]["effective_n"])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_curve_follows_the_truth_whatever_the_doses_shape(shape):
    found = study(world(rows=10_000, shape=shape))
    assert errors(found).max() < 3.5
    assert found.std_error < 0.2


def test_normal_weights_warn_of_a_skewed_dose():
    assert "SKEWED_DOSE" in reasons(study(world(), method="ipw"))


def test_the_weights_mend_a_wrong_outcome_model():
    rows = world(rows=40_000, steps=3)
    doubly, alone = (study(rows, method=method) for method in ("aipw", "regression"))
    assert errors(doubly).max() < 3.5 < errors(alone).max()


def test_the_default_learns_a_curve_that_confounds_and_a_named_method_names_it():
    rows = world(rows=5_000, curvature=1)
    default = study(rows)
    assert default.method == "learned"
    assert errors(default).max() < 3.5 < errors(study(rows, method="aipw")).max()
    for method in ("aipw", "ipw"):
        notes = {note.reason: note.message for note in study(rows, method=method).warnings}
        assert "'x0'" in notes["MISSING_TERMS"]
    assert "MISSING_TERMS" not in reasons(study(world(rows=5_000), method="aipw"))


def test_a_sharp_bend_gets_more_knots():
    rows = world(rows=3_000, shape="normal")
    bent = rows.assign(y=rows.y + 3 * np.tanh(6 * (rows.t - 5)))
    assert study(bent).knots > study(rows).knots


@pytest.mark.parametrize("method", ["auto", "aipw", "ipw"])
def test_row_order_units_and_labels_change_nothing(method):
    rows = world(shape="count", curvature=1, sites=200).assign(g=np.resize(["a", "b", "c"], 1_000))
    other = rows.sample(frac=1, random_state=0).replace({"g": {"a": "z"}})
    other = other.assign(y=other.y * 100, t=other.t * 1e3 + 5, x0=3 - other.x0, site=-other.site)
    one, two = (
        pd.DataFrame(study(frame, (*COVARIATES, "g"), method=method, cluster="site").curve)
        for frame in (rows, other)
    )
    for name in ("estimate", "ci_low", "band_high", "change_low"):
        np.testing.assert_allclose(two[name] / 100, one[name], rtol=1e-6, atol=1e-9)


def test_there_is_no_number_beyond_the_doses_or_in_a_gap():
    rows = world(shape="normal")
    rows["t"] += 20 * (np.arange(1_000) % 2)
    found = study(rows, doses=(-1, 5, 15, 25, 40))
    assert [one.estimate is not None for one in found.curve] == [False, True, False, True, False]
    assert (found.low_dose, found.high_dose) == (5, 25)
    assert "UNSUPPORTED_DOSES" in reasons(found)
    assert study(rows, doses=(40,)).curve[0].estimate is None
    guess = study(rows, doses=(15,), extrapolate=True).curve[0]
    assert (guess.supported, guess.estimate is None) == (False, False)


def test_there_is_no_number_at_a_dose_that_only_some_kinds_of_row_get():
    rows = world(rows=4_000)
    rows["t"] = np.random.default_rng(1).uniform(0, np.where(rows.x3 > 0, 10, 4))
    found = study(rows.assign(large=rows.x3 > 0), (*COVARIATES, "large"), doses=(1, 3, 8))
    assert [one.supported for one in found.curve] == [True, True, False]
    with pytest.raises(Unanswerable, match="'x3'"):
        study(rows.assign(t=rows.x3 + rows.t / 100))


def test_a_hump_is_not_flat_though_its_ends_agree():
    rows = world(shape="normal")
    found = study(rows.assign(y=rows.y - response(rows.t) - (rows.t - 5) ** 2 / 2), doses=(4, 6))
    assert found.ci_low < 0 < found.ci_high
    assert found.p_value < 0.001


def test_a_risk_stays_a_risk_and_is_unsure_where_there_are_no_events():
    rows = world(events=True)
    curve = pd.DataFrame(study(rows.assign(y=rows.y * (rows.t > 1))).curve).query("supported")
    assert curve.band_low.min() == 0
    assert curve.ci_high.min() > 0.005


def test_gaps_are_imputed():
    rows = world()
    whole = study(rows, doses=(0.5, 2))
    imputed = study(rows.assign(x0=rows.x0.mask(rows.x3 > 0.5)), doses=(0.5, 2), missing="impute")
    assert abs(imputed.estimate - whole.estimate) < imputed.std_error > whole.std_error


@pytest.mark.parametrize(
    ("doses", "words"), [(["low", "high", "none"], "estimate_arms"), ([0, 5], "estimate_effect")]
)
def test_what_is_no_dose_is_sent_to_its_design(doses, words):
    with pytest.raises((InvalidInput, Unanswerable), match=words):
        study(world().assign(t=np.resize(doses, 1_000)))


@pytest.mark.slow
@pytest.mark.parametrize("case", ["log-normal", "default, 100 clusters"])
def test_the_intervals_cover(case):
    results = [COVERAGE[case](np.random.default_rng(seed)) for seed in range(100)]
    assert 0.92 < np.mean([one["each dose"] for one in results]) < 0.98


def test_a_small_sound_table_has_overlap_and_a_steered_dose_does_not():
    assert not any(study(world(seed, rows=300)).warnings for seed in range(4))
    steered = world(shape="normal").assign(t=lambda f: f.t + 0.8 * f.x0)
    assert "POOR_OVERLAP" in reasons(study(steered))
