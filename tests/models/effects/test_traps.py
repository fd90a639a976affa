"""What the usual libraries get wrong."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness import confounded, refused
from tests.models.effects.studies import METHODS, findings, matched, reasons, study


def test_heavy_ties_give_one_answer_in_any_order(reference):
    _, frame, options = reference("lalonde")
    options["covariates"] = ("race", "married", "nodegree")
    for seed in range(3):
        assert matched(
            frame.sample(frac=1, random_state=seed), **options
        ).estimate == pytest.approx(1310, abs=0.5)


def test_earnings_in_thousands_change_nothing(reference):
    _, frame, options = reference("lalonde")
    thousands = frame.assign(re74=frame.re74 / 1000, re75=frame.re75 / 1000)
    assert matched(thousands, **options).estimate == pytest.approx(1968.80, abs=0.005)


def test_unscaled_covariates_do_not_spoil_the_weighting_error(reference):
    _, frame, options = reference("nhefs")
    assert study(frame, **options, method="ipw", estimand="ate").std_error == pytest.approx(
        0.487, abs=5e-4
    )


def test_a_second_study_reuses_nothing_and_the_frame_is_untouched():
    frame = confounded()
    untouched, alone = frame.copy(), study(frame.copy(), covariates=("z",))
    study(frame)
    assert study(frame, covariates=("z",)) == alone
    pd.testing.assert_frame_equal(frame, untouched)


def test_scores_are_neither_clipped_nor_trimmed_unasked(reference):
    _, frame, options = reference("lalonde")
    found = findings(frame, **options, method="ipw", estimand="ate")
    assert found.study.estimate == pytest.approx(224.68, abs=0.005)
    assert found.parts["rows"]["propensity"].to_numpy().min() == pytest.approx(0.00908, abs=1e-5)
    assert (found.study.trimmed_rows, "POOR_OVERLAP" in reasons(found.study)) == (0, True)


def test_missing_values_are_refused_or_dropped_on_request():
    frame = confounded()
    gappy = frame.assign(y=frame.y.mask(frame.index < 20))
    with refused("MISSING_VALUES", "'y'", "20 of 400"):
        study(gappy)
    found = findings(gappy, drop_missing=True)
    assert found.study.estimate == pytest.approx(study(frame[20:]).estimate)
    assert (found.study.dropped_rows, found.parts["rows"]["row"][0].as_py()) == (20, 21)
    assert "ROWS_DROPPED" in reasons(found.study)


@pytest.mark.parametrize(
    "options",
    [{"method": method, "estimand": estimand} for method in METHODS for estimand in ("att", "ate")]
    + [{"method": "ipw", "estimand": "ato"}],
)
def test_separated_arms_are_refused_naming_the_cause(options):
    with refused("NO_OVERLAP", "'x'"):
        study(confounded().assign(t=lambda f: f.x > 0), **options)


@pytest.mark.parametrize(
    "options", [{"trim": 0.1}, {"caliper": 0.2}, {"caliper": 0.2, "distance": "logit"}]
)
def test_no_option_gets_a_number_from_separated_arms(options):
    with refused("NO_OVERLAP"):
        study(confounded().assign(t=lambda f: f.x > 0), **options)


def test_one_stray_row_does_not_hide_a_lack_of_overlap():
    frame = confounded(rows=2000).assign(t=lambda f: f.x > 0)
    frame.loc[frame.x.idxmax(), "t"] = False
    with refused("NO_OVERLAP"):
        study(frame)


def test_a_separation_that_a_linear_score_cannot_see_is_still_caught():
    frame = confounded(rows=1500).assign(t=lambda f: f.x.abs() > 1)
    assert "UNEQUAL_SPREAD" in reasons(matched(frame))
    for method in ("learned", "dml"):
        with refused("NO_OVERLAP", "'x'"):
            study(frame, method=method)


def test_on_nsw_and_cps_the_fit_converges_and_the_ways_out_work(reference):
    answers, frame, options = reference("nsw_cps")
    scores = findings(frame, method="matching", **options).parts["rows"]["propensity"].to_numpy()
    likelihood = np.log(np.where(frame.treat, scores, 1 - scores)).sum()
    assert likelihood == pytest.approx(answers["propensity"]["loglik"], rel=1e-8)

    trimmed = matched(frame, **options, method="aipw", estimand="ate", trim=0.1)
    assert trimmed.trimmed_rows == np.sum((scores < 0.1) | (scores > 0.9))
    assert "ESTIMAND_CHANGED" in reasons(trimmed)
    assert trimmed.ci_low < 1794 < trimmed.ci_high
    assert matched(frame, **options).naive < trimmed.ci_low


@pytest.mark.parametrize(("rows", "treated"), [(30, 15), (60, 8), (1000, 6)])
def test_small_randomised_samples_are_not_refused(rows, treated):
    for seed, method in [*product(range(60), ["matching"]), *product(range(20), ["learned"])]:
        frame = confounded(seed, rows).assign(t=np.arange(rows) < treated)
        result = study(frame, covariates=("x", "z"), method=method, estimand="ate")
        assert np.isfinite(result.std_error)


@pytest.mark.parametrize(
    "options",
    [{"method": method, "estimand": "ate"} for method in METHODS]
    + [
        {"replace": False, "variance": "matched_sets", "checks": ("rosenbaum", "placebo")},
        {"distance": "mahalanobis", "k": 2, "exact": ("group",)},
        {"distance": "mahalanobis", "replace": False, "method": "matching"},
    ],
)
@settings(max_examples=6)
@given(seed=st.integers(0, 30), unit=st.floats(1e-6, 1e6), has_ties=st.booleans())
def test_order_units_and_labels_change_nothing(options, seed, unit, has_ties):
    frame = confounded(seed).assign(y=lambda f: f.y + 2 * np.sign(f.x * f.z))
    frame = frame.round({"x": 0, "z": 0}) if has_ties else frame
    changed = frame.sample(frac=1, random_state=seed).assign(
        x=lambda f: (f.x + 100) * unit,
        z=lambda f: -f.z,
        y=lambda f: 1000 * f.y + 5,
        group=lambda f: f.group.map({"a": "z", "b": "m", "c": "e"}),
    )
    one, other = study(frame, **options), study(changed, covariates=("group", "z", "x"), **options)
    assert (other.estimate / 1000, other.std_error / 1000) == pytest.approx(
        (one.estimate, one.std_error), rel=1e-6
    )
    if one.placebo:
        assert other.placebo.estimate / 1000 == pytest.approx(one.placebo.estimate)
        assert other.rosenbaum.critical_gamma == pytest.approx(one.rosenbaum.critical_gamma)


def covers(results, truth):
    return np.mean([result.ci_low <= truth <= result.ci_high for result in results])


def test_the_score_converges_on_powers_of_a_skewed_covariate():
    for seed in range(12):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame({"x": random.lognormal(0, 1.5, 5000), "y": random.normal(size=5000)})
        frame["t"] = random.random(5000) < 1 / (1 + np.exp(np.minimum(frame.x, 50)))
        scores = (
            findings(frame, method="matching", covariates=("x", "x^2", "x^3"))
            .parts["rows"]["propensity"]
            .to_numpy()
        )
        for power in range(4):
            assert np.mean((frame.t - scores) * frame.x**power) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("method", ["matching", "ipw", "aipw"])
def test_an_arm_with_no_events_is_not_taken_for_certainty(method):
    def rare(seed):
        risks = np.random.default_rng([1, seed]).random(2000)
        return confounded(seed, 2000).assign(t=np.arange(2000) < 100, y=risks < 0.01)

    results = [study(rare(seed), method=method) for seed in range(60)]
    assert covers(results, 0) >= 0.93
    assert "FEW_EVENTS" in reasons(results[0])


@pytest.mark.parametrize("sites", [5, 200])
def test_exact_matching_takes_the_strata_out_of_the_error(sites):
    frames = (confounded(seed, 800).assign(site=np.arange(800) % sites) for seed in range(150))
    results = [
        matched(f.assign(y=f.y - 2 * f.x + f.z + 10 * f.site), exact=("site",)) for f in frames
    ]
    spread = np.std([result.estimate for result in results])
    assert np.mean([result.std_error for result in results]) == pytest.approx(spread, rel=0.2)


def test_a_subgroup_whose_outcome_never_varies_gets_no_estimate():
    frame = confounded().assign(y=lambda f: f.y.mask(f.group == "c", 1))
    assert study(frame, method="ipw", by="group").subgroups[2].estimate is None


def test_a_regression_that_would_pass_through_an_arm_is_refused():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 31))).add_prefix("x")
    frame = frame.assign(t=np.arange(600) < 30, y=frame.pop("x30"))
    with refused("TOO_FEW_ROWS", "31 terms"):
        study(frame, covariates=tuple(frame.columns[:30]), method="aipw", estimand="ate")


def test_a_few_treated_clusters_among_many_get_a_wide_enough_interval():
    def clustered(seed):
        frame = confounded(seed, 900).assign(school=np.arange(900) % 60)
        levels = np.random.default_rng([1, seed]).normal(size=60)[frame.school]
        return frame.assign(t=frame.school < 5, y=frame.x + frame.z.round() + levels)

    assert (
        covers((study(clustered(seed), method="aipw", cluster="school") for seed in range(200)), 0)
        >= 0.93
    )


@pytest.mark.parametrize(
    "options",
    [
        {"method": "dml", "cluster": "site"},
        {"method": "learned", "cluster": "site"},
        {"exact": ("site",), "replace": False, "variance": "matched_sets"},
    ],
)
def test_tied_rows_in_different_clusters_or_strata_keep_one_order(options):
    frame = (
        confounded(rows=600)
        .round({"x": 0, "z": 0})
        .assign(y=lambda f: f.y > 1, site=np.arange(600) % 20)
    )
    changed = frame.sample(frac=1, random_state=0).assign(site=lambda f: 7 * f.site % 20)
    one, other = matched(frame, **options), matched(changed, **options)
    assert (other.estimate, other.std_error) == pytest.approx(
        (one.estimate, one.std_error), rel=1e-6
    )


@pytest.mark.parametrize("method", ["learned", "matching"])
def test_the_shortcuts_for_large_tables_keep_the_answer_in_any_order(method):
    frame = confounded(rows=60_000)
    one, other = (
        study(rows, method=method, estimand="ate") for rows in (frame, frame.sort_values("x"))
    )
    assert (other.estimate, other.std_error) == pytest.approx(
        (one.estimate, one.std_error), rel=1e-6
    )
    assert one.std_error == pytest.approx(
        study(frame[:15_000], method=method, estimand="ate").std_error / 2, rel=0.1
    )


@pytest.mark.parametrize("seen", [0, 1, 3])
def test_a_rare_level_of_a_large_table_gets_its_own_score(seen):
    """The fit starts from every sixteenth row, and those show this level as all but untreated."""
    frame = confounded(rows=60_000)
    frame.loc[:639, ["group", "x", "z", "t"]] = "rare", 0.0, 0.0, 1
    frame.loc[16 * seen : 639 : 16, "t"] = 0
    scores = findings(frame, method="matching").parts["rows"].to_pandas().propensity
    assert scores[:640].to_numpy() == pytest.approx(frame.t[:640].mean(), rel=1e-7)


def test_one_large_cluster_does_not_pass_for_many_rows():
    def schools(seed):
        random = np.random.default_rng(seed)
        school = np.repeat(range(40), [400] + [10] * 39)
        x, noise = random.normal(size=(2, len(school)))
        y = x + noise + random.normal(size=40)[school] / 2
        t = (random.permutation(40) < 20)[school]
        return pd.DataFrame({"t": t, "y": y, "x": x, "school": school})

    results = [
        study(schools(n), covariates=("x",), method="aipw", cluster="school") for n in range(80)
    ]
    assert covers(results, 0) >= 0.93
    assert "UNEVEN_CLUSTERS" in reasons(results[0])


def test_a_small_arm_that_happens_to_lack_the_extremes_is_not_taken_for_precise():
    def claims(seed):
        random = np.random.default_rng(seed)
        x, noise = random.normal(size=(2, 2_000))
        return pd.DataFrame({"t": random.random(2_000) < 0.02, "y": np.exp(1.5 * noise), "x": x})

    assert (
        covers([study(claims(n), covariates=("x",), method="ipw") for n in range(150)], 0) >= 0.93
    )


def test_many_small_subgroups_with_one_effect_are_seldom_called_different():
    frames = (confounded(seed, 600).assign(site=np.arange(600) % 20) for seed in range(50))
    p_values = [matched(f, covariates=("x", "z"), by="site").subgroup_p_value for f in frames]
    assert np.mean(np.less(p_values, 0.05)) <= 0.08


def test_a_rare_outcome_gets_the_same_interval_in_any_coding():
    frame = confounded().assign(y=lambda f: (f.index % 50 == 0) * 1.0)
    plain, recoded = study(frame), study(frame.assign(y=7 - 100 * frame.y))
    assert "FEW_EVENTS" in reasons(recoded)
    assert recoded.std_error == pytest.approx(100 * plain.std_error)


def test_a_skew_that_the_covariates_explain_widens_nothing():
    random = np.random.default_rng(0)
    x, noise = np.exp(1.5 * random.normal(size=3_000)), random.normal(size=3_000)
    frame = pd.DataFrame({"t": random.random(3_000) < 0.03, "y": x + noise / 10, "x": x})
    result = study(frame, covariates=("x",), method="aipw")
    assert result.std_error < 1.5 * 0.1 / np.sqrt(frame.t.sum())
    assert "HEAVY_TAILS" not in reasons(result)
