import numpy as np
import pandas as pd
import pytest
from scipy.stats import wilcoxon

from causecast_models.effects.binary.rosenbaum import rosenbaum_bounds
from causecast_models.sensitivity import e_value
from tests.harness import confounded, refused
from tests.models.effects.studies import METHODS, findings, matched, reasons, study

SMOOTH = ("ipw", "entropy", "regression", "aipw")


@pytest.mark.parametrize("method", ["matching", *SMOOTH])
@pytest.mark.parametrize("estimand", ["att", "ate"])
def test_the_default_interval_covers_the_truth(method, estimand):
    population = confounded(seed=10**6, rows=400_000)
    truth = 2 + population.x[(population.t == 1) | (estimand == "ate")].mean()
    results = [
        study(confounded(seed, 600, slope=1), method=method, estimand=estimand)
        for seed in range(200)
    ]
    assert 0.91 <= np.mean([r.ci_low <= truth <= r.ci_high for r in results]) <= 0.985


@pytest.mark.parametrize("method", METHODS[:-1])
def test_the_atc_is_the_att_with_the_arms_swapped(method):
    frame = confounded(slope=1)
    atc, swapped = (
        study(frame, method=method, estimand="atc"),
        study(frame.assign(t=1 - frame.t), method=method),
    )
    assert (atc.estimate, atc.std_error) == pytest.approx((-swapped.estimate, swapped.std_error))


def test_entropy_weights_balance_exactly_and_are_exponential_in_the_covariates():
    frame = confounded()
    found = findings(frame, method="entropy", covariates=("x", "z"))
    controls, weights = frame[frame.t == 0], found.parts["rows"]["weight"].to_numpy()[frame.t == 0]
    means = np.average(controls[["x", "z", "y"]], axis=0, weights=weights)
    treated = frame[frame.t == 1][["x", "z", "y"]].mean()
    assert (treated - means).tolist() == pytest.approx([0, 0, found.study.estimate], abs=1e-7)
    design = np.c_[np.ones(len(controls)), controls[["x", "z"]]]
    assert np.linalg.lstsq(design, np.log(weights))[1][0] < 1e-15


def test_entropy_balancing_names_what_it_cannot_balance():
    frame = confounded()
    frame.loc[frame.index[frame.t == 1][:3], "group"] = "rare"
    with refused("NO_OVERLAP", "'group=rare'"):
        study(frame, method="entropy")


def test_dml_removes_confounding_that_a_line_cannot():
    random = np.random.default_rng(0)
    frame = confounded(rows=4000)
    hidden = np.sign(frame.x * frame.z)
    frame["t"] = random.random(4000) < 0.5 + 0.25 * hidden
    frame["y"] = 2 * frame.t + 2 * hidden + frame.x + random.normal(size=4000)
    assert study(frame, method="aipw", estimand="ate").estimate > 3.5
    assert study(frame, method="dml", estimand="ate").estimate == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("method", SMOOTH)
def test_a_sampling_weight_of_two_is_a_row_twice(method):
    frame = confounded(slope=1).assign(w=lambda f: 1 + (f.x > 0))
    repeated = frame.loc[frame.index.repeat(frame.w)].reset_index()
    weighted = study(frame, method=method, weights="w", estimand="ate")
    twice = study(repeated, method=method, cluster="index", estimand="ate")
    assert weighted.estimate == pytest.approx(twice.estimate)
    assert weighted.std_error == pytest.approx(twice.std_error, rel=0.02)


def test_dml_follows_sampling_weights():
    frame = confounded(rows=3000, slope=2).assign(w=lambda f: np.where(f.x > 0, 5, 1))
    result = study(frame, method="dml", weights="w", estimand="ate")
    weighted, unweighted = (2 + 2 * np.average(frame.x, weights=w) for w in (frame.w, None))
    assert abs(result.estimate - weighted) < abs(unweighted - weighted) / 5


def in_schools(seed):
    """Forty schools choose the treatment, and each has an unmeasured level of its own."""
    random = np.random.default_rng(seed)
    frame = confounded(seed, 800).assign(school=np.arange(800) % 40)
    frame["t"] = frame.school < 20
    return frame.assign(
        y=frame.x + 2 * frame.t + random.normal(size=40)[frame.school] + random.normal(size=800)
    )


@pytest.mark.parametrize("method", ["matching", "ipw", "aipw"])
def test_clustered_intervals_cover_where_plain_ones_do_not(method):
    def coverage(**options):
        results = [study(in_schools(seed), method=method, **options) for seed in range(100)]
        return np.mean([r.ci_low <= 2 <= r.ci_high for r in results])

    assert coverage(independent=True) < 0.7
    assert coverage(cluster="school") >= 0.89


def test_risk_and_odds_ratios_of_a_two_by_two_table():
    cells = [(1, 1)] * 60 + [(1, 0)] * 140 + [(0, 1)] * 45 + [(0, 0)] * 255
    frame = pd.DataFrame(cells, columns=["t", "y"]).assign(x=1)
    result = study(
        frame.assign(y=frame.y.map({0: "No", 1: "Yes"})), covariates=("x",), method="ipw"
    )
    for found, ratio, variance in (
        (result.risk_ratio, 2, 1 / 60 - 1 / 200 + 1 / 45 - 1 / 300),
        (result.odds_ratio, 60 * 255 / (140 * 45), 1 / 60 + 1 / 140 + 1 / 45 + 1 / 255),
    ):
        assert (found.estimate, found.ci_high) == pytest.approx(
            (ratio, ratio * np.exp(1.959964 * variance**0.5))
        )
    assert study(confounded()).risk_ratio is None


def test_each_subgroup_is_a_study_of_its_own():
    frame = confounded(rows=1500).assign(y=lambda f: f.y + 3 * f.t * (f.group == "c"))
    frame.loc[:3, "group"] = "tiny"
    result = study(frame, method="aipw", by="group")
    *large, tiny = result.subgroups
    for one in large:
        alone = study(frame[frame.group == one.label], method="aipw")
        assert (one.estimate, one.std_error) == pytest.approx((alone.estimate, alone.std_error))
    assert (tiny.estimate, "needs 5" in tiny.note) == (None, True)
    assert result.subgroup_p_value < 1e-6 < 0.01 < study(confounded(), by="group").subgroup_p_value


def test_ways_to_code_a_treatment():
    frame = confounded()
    expected = study(frame).estimate
    for coding, level in (
        ({0: "No", 1: "yes"}, ""),
        ({0: False, 1: True}, ""),
        ({0: "usual", 1: "drug"}, "Drug"),
        ({0: 1, 1: 2}, "2"),
    ):
        assert study(frame.assign(t=frame.t.map(coding)), treated_level=level).estimate == expected


def test_terms_equal_columns_made_by_hand():
    frame = confounded().assign(z=lambda f: f.z.round())
    by_hand = frame.assign(a=frame.x**2, b=frame.x * frame.z, c=frame.z == 0, d=frame.group != "b")
    terms = study(frame, covariates=("x", "x^2", "x:z", "z == 0", "group!=b"))
    assert terms.estimate == pytest.approx(study(by_hand, covariates=tuple("xabcd")).estimate)


@pytest.mark.parametrize("method", METHODS)
def test_coded_categories_and_redundant_covariates_change_nothing(method):
    frame = confounded()
    padded = frame.assign(
        group=frame.group.map({"a": 7, "b": 1, "c": 3}), twice=2 * frame.x + 1, constant=0.1
    )
    result = study(
        padded,
        method=method,
        covariates=("x", "z", "group", "twice", "constant"),
        categorical=("group",),
    )
    assert result.estimate == pytest.approx(
        study(frame, method=method).estimate, rel=0.02 if method == "dml" else 1e-6
    )


def test_the_e_value_of_the_published_example():
    assert (e_value(3.9), e_value(1 / 3.9)) == pytest.approx((7.26, 7.26), abs=0.01)


def test_rosenbaum_bounds_start_at_wilcoxons_test_and_reach_the_level():
    gaps = np.random.default_rng(0).normal(0.5, 1, 120).round(1)
    found = rosenbaum_bounds(gaps)
    assert found.bounds[0].p_value == pytest.approx(
        wilcoxon(gaps, alternative="greater", method="approx").pvalue
    )
    ranks = pd.Series(np.abs(gaps[gaps != 0])).rank().to_numpy()
    chance = found.critical_gamma / (1 + found.critical_gamma)
    worst_case = (np.random.default_rng(1).random((40_000, len(ranks))) < chance) @ ranks
    assert np.mean(worst_case >= ranks[gaps[gaps != 0] > 0].sum()) == pytest.approx(0.05, abs=0.008)


def test_checks_on_request():
    frame = confounded(rows=1500)
    result = study(frame, checks=("e_value", "rosenbaum", "placebo", "methods"))
    assert 1 < result.e_value_ci < result.e_value
    assert result.rosenbaum.critical_gamma > 2
    assert result.placebo.ci_low < 0 < result.placebo.ci_high
    assert {one.label: one.estimate for one in result.methods} == pytest.approx(
        {method: study(frame, method=method).estimate for method in METHODS}
    )


def test_the_placebo_catches_a_design_that_leaves_confounding():
    random = np.random.default_rng(0)
    frame = confounded(rows=6000)
    frame["t"] = random.random(6000) < 1 / (1 + np.exp(-1.2 * frame.x))
    frame["y"] = 3 * frame.x + frame.z + random.normal(size=6000) / 10
    result = matched(frame, replace=False, checks=("placebo",))
    assert reasons(result)[0] == "POOR_BALANCE"
    assert "PLACEBO_FAILED" in reasons(result)


@pytest.mark.parametrize(
    ("options", "reason", "word"),
    [
        ({"covariates": ("grup",)}, "UNKNOWN_COLUMN", "Did you mean 'group'"),
        ({"covariates": ("__import__('os')",)}, "UNKNOWN_COLUMN", "__import__"),
        ({"covariates": ("x^x",)}, "INVALID_TERM", "power"),
        ({"covariates": ("group^2",)}, "INVALID_TERM", "category"),
        ({"covariates": ("x==big",)}, "INVALID_TERM", "number"),
        ({"covariates": ("group==d",)}, "UNKNOWN_LEVEL", "'d'"),
        ({"covariates": ("x", "y^2")}, "INVALID_OPTION", "outcome"),
        ({"covariates": ("id",)}, "TOO_MANY_LEVELS", "'id'"),
        ({"covariates": ()}, "INVALID_OPTION", "covariates"),
        ({"treatment": "dose"}, "NOT_BINARY", "'2'"),
        ({"treatment": "dose", "treated_level": "2"}, "NOT_BINARY", "3 levels"),
        ({"treatment": "zero"}, "TOO_FEW_ROWS", "0 treated"),
        ({"outcome": "zero"}, "OUTCOME_CONSTANT", "'zero'"),
        ({"estimand": "ato"}, "INVALID_OPTION", "'att'"),
        ({"method": "magic"}, "INVALID_OPTION", "'matching'"),
        ({"method": "ipw", "caliper": 0.2}, "INVALID_OPTION", "only to the default method"),
        ({"method": "ipw", "weights": "dose"}, "INVALID_WEIGHT", "row 1"),
        ({"method": "matching", "weights": "dose"}, "INVALID_OPTION", "matching"),
        ({"replace": False, "estimand": "ate"}, "INVALID_OPTION", "replace"),
        ({"variance": "matched_sets"}, "INVALID_OPTION", "without replacement"),
        ({"cluster": "dose"}, "TOO_FEW_CLUSTERS", "3 clusters"),
        ({"cluster": "id", "variance": "known_score"}, "INVALID_OPTION", "cluster"),
        ({"id_column": "dose"}, "DUPLICATE_ID", "'dose'"),
        ({"by": "id"}, "INVALID_OPTION", "400 levels"),
    ],
)
def test_bad_input_gets_a_precise_error(options, reason, word):
    frame = confounded().assign(id=pd.Series(range(400)).map("p{}".format), zero=0)
    with refused(reason, word):
        study(frame.assign(dose=frame.index % 3), **options)
