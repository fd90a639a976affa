import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks.designs.cases.survival import COVERAGE, HORIZON, WORLD, fit, truth
from causecast_models.effects.survival.hazards import HazardModel, RiskSets
from causecast_models.stats.design import Matrix
from tests.harness import refused, table
from tests.models.effects.studies import reasons

NUMBERS = ("age", "smokeintensity", "smokeyrs", "wt71")
CATEGORIES = ("education", "active", "exercise")
NHEFS = {
    "treatment": "qsmk",
    "time": "months",
    "event": "death",
    "covariates": ("sex", "race", *CATEGORIES, *NUMBERS, *(f"{name}^2" for name in NUMBERS)),
    "categorical": CATEGORIES,
}


def draw(rows=1_000, seed=0, **changes):
    return replace(WORLD, **changes).draw(np.random.default_rng(seed), rows)


def study(frame, **options):
    return fit(table(frame), **options)


def figures(result, unit=1):
    mean = result.restricted_mean
    return [result.estimate, result.std_error, mean.estimate / unit, mean.std_error / unit]


@pytest.mark.parametrize("estimand", ["unweighted", "ate", "att"])
@pytest.mark.parametrize("horizon", [60, 120])
def test_nhefs_agrees_with_r(data, estimand, horizon):
    answers = json.loads((data / "designs" / "reference.json").read_text())["time_to_event"]
    risk, mean = answers["answers"][estimand][str(horizon)].values()
    options = {"covariates": ()} if estimand == "unweighted" else {"estimand": estimand}
    rows = pd.read_csv(data / "designs" / "nhefs.csv")
    result = study(rows, method="ipw", horizon=horizon, **NHEFS | options)
    theirs = [(one["difference"], one.get("se", one["se_fixed_weights"])) for one in (risk, mean)]
    assert figures(result) == pytest.approx(np.ravel(theirs), abs=1e-6)
    assert [result.control_risk, result.treated_risk] == pytest.approx(risk["arms"], abs=1e-6)
    assert reasons(result) == ["NO_COVARIATES"] * (estimand == "unweighted")


@pytest.mark.parametrize("is_rounded", [False, True])
def test_independent_censoring_gives_the_weighted_kaplan_meier_curves(is_rounded):
    frame = draw(is_rounded=is_rounded)
    result = study(frame, method="ipw", censoring="independent")
    scores = sm.Logit(frame.t, sm.add_constant(frame.filter(like="x"))).fit(disp=0).predict()
    frame["w"] = 1 / np.where(frame.t, scores, 1 - scores)
    for name, (_, arm) in zip(("control", "treated"), frame.groupby("t"), strict=True):
        curve = sm.SurvfuncRight(arm.time, arm.event, freq_weights=arm.w.to_numpy())
        times, heights = np.r_[0, curve.surv_times], np.r_[1, curve.surv_prob]
        for point in result.curve:
            expected = 1 - heights[times <= point.time][-1]
            assert getattr(point, f"{name}_risk") == pytest.approx(expected, abs=1e-7)
            assert getattr(point, f"{name}_at_risk") == (arm.time >= point.time).sum()
        area = heights @ np.diff(np.r_[times, np.inf].clip(max=HORIZON))
        assert getattr(result.restricted_mean, name) == pytest.approx(area)


def test_a_trials_error_is_greenwoods():
    frame, variance = draw(), 0
    for _, arm in frame.groupby("t"):
        curve = sm.SurvfuncRight(arm.time, arm.event)
        variance += curve.surv_prob_se[curve.surv_times <= HORIZON][-1] ** 2
    result = study(frame, covariates=(), randomized=True)
    assert result.std_error == pytest.approx(variance**0.5, rel=0.005)
    assert not result.warnings


@pytest.mark.parametrize("is_rounded", [False, True])
def test_the_hazard_model_is_coxs(is_rounded):
    frame = draw(3_000, is_rounded=is_rounded)
    x, times, failed = frame.filter(like="x").to_numpy(), frame.time.to_numpy(), frame.event == 1
    sets = RiskSets.of(times, failed.to_numpy(), others_leave_first=False)
    ours = HazardModel.fit(sets, Matrix(x.T), np.ones(len(x))).coefficients
    theirs = sm.PHReg(times, x, failed, ties="efron").fit()
    assert (np.abs(ours - theirs.params) < 0.15 * theirs.bse).all()


@pytest.mark.parametrize(
    ("changes", "method", "simpler"),
    [
        ({}, "ipw", "independent"),
        ({"is_rounded": True}, "ipw", "independent"),
        ({"curved": "event"}, "aipw", "independent"),
        ({"curved": "weights"}, "aipw", "covariates"),
    ],
)
def test_the_truth_is_found_when_censoring_depends_on_covariates(changes, method, simpler):
    frame, (risk, time) = draw(50_000, **changes), truth(replace(WORLD, **changes), 500_000)
    result, naive = study(frame, method=method), study(frame, method="ipw", censoring=simpler)
    assert abs(result.estimate - risk) < 3 * result.std_error < abs(naive.estimate - risk)
    assert abs(result.restricted_mean.estimate - time) < 3 * result.restricted_mean.std_error


@pytest.mark.parametrize("estimand", ["ate", "att", "ato"])
def test_the_default_learns_a_u_shaped_age_that_a_named_method_only_names(estimand):
    random = np.random.default_rng(0)
    x0, x1 = random.uniform(-1.7, 1.7, (2, 4_000))
    event = random.exponential(HORIZON * np.exp(1 - x0**2))
    leaving = random.exponential(2 * HORIZON * np.exp(np.abs(x1) - 1))
    frame = pd.DataFrame({"x0": x0, "x1": x1, "t": random.logistic(size=4_000) < x0**2 - 1})
    frame = frame.assign(time=np.minimum(event, leaving), event=event < leaving)
    default, textbook = (study(frame, method=one, estimand=estimand) for one in ("auto", "ipw"))
    assert (default.method, reasons(default)) == ("learned", [])
    assert abs(default.estimate) < 3 * default.std_error < 0.08 < textbook.ci_low
    assert abs(default.restricted_mean.estimate) < 3 * default.restricted_mean.std_error
    assert "'x0'" in textbook.warnings[reasons(textbook).index("MISSING_TERMS")].message


@pytest.mark.parametrize(
    ("method", "curved"), [("ipw", ""), ("aipw", "weights"), ("aipw", "event")]
)
def test_errors_agree_with_the_jackknife(method, curved):
    frame = draw(6_000, curved=curved).assign(site=np.arange(6_000) % 12)
    left_out = [figures(study(frame[frame.site != site], method=method)) for site in range(12)]
    jackknife = np.std(left_out, axis=0)[::2] * 11**0.5
    assert figures(study(frame, method=method))[1::2] == pytest.approx(jackknife, rel=0.06)


@pytest.mark.parametrize("method", ["auto", "ipw", "aipw"])
def test_order_units_and_labels_change_nothing(method):
    frame = draw(is_rounded=True, clusters=50).assign(
        x3=lambda f: np.array(list("abc"))[f.index % 3]
    )
    other = frame.sample(frac=1, random_state=0).assign(
        time=lambda f: f.time / 12,
        x0=lambda f: 1e6 * f.x0 - 5e6,
        x3=lambda f: f.x3.map({"a": "z", "b": "y", "c": "x"}),
        t=lambda f: f.t.map({0: "usual", 1: "new"}),
        event=lambda f: f.event + 1,
        site=lambda f: [f"site {7 * one % 53}" for one in f.site],
    )
    changed = study(
        other, method=method, horizon=HORIZON / 12, treated_level="new", event_level="2"
    )
    assert figures(changed, 1 / 12) == pytest.approx(figures(study(frame, method=method)), rel=1e-6)


@pytest.mark.parametrize("method", ["auto", "ipw", "aipw"])
def test_an_arm_with_no_events_or_no_survivors_still_has_an_interval(method):
    frame = draw(400)
    none = study(frame.assign(event=frame.event * (1 - frame.t)), method=method)
    assert none.treated_risk == 0 < none.curve[-1].treated_high
    assert "FEW_EVENTS" in reasons(none)
    early = frame.time.where(frame.t == 0, np.floor(frame.time.clip(upper=4)))
    everyone = study(frame.assign(time=early, event=frame.event | frame.t), method=method)
    assert everyone.curve[-1].treated_low < everyone.treated_risk == pytest.approx(1)
    assert everyone.restricted_mean.treated == pytest.approx(early[frame.t == 1].mean(), abs=0.2)


def test_a_horizon_past_the_follow_up_is_refused_with_one_that_works():
    frame = draw()
    frame = frame.assign(time=frame.time.clip(upper=6), event=frame.event * (frame.time <= 6))
    with refused("HORIZON_BEYOND_FOLLOW_UP", "horizon of 6 or less"):
        study(frame)
    assert not study(frame, horizon=6).warnings


def test_gaps_are_imputed():
    frame = draw(600)
    gaps = frame.assign(x1=frame.x1.mask(frame.index % 4 == 0))
    whole, imputed = study(frame, method="ipw"), study(gaps, method="ipw", missing="impute")
    assert imputed.dropped_rows == 0
    assert figures(imputed)[:2] == pytest.approx(figures(whole)[:2], abs=0.3 * whole.std_error)


def test_refusals_name_their_cause():
    frame = draw(300)
    dates = pd.Timestamp("2020") + pd.to_timedelta(frame.time, "D")
    for reason, word, changed, options in [
        ("INVALID_OPTION", "horizon", frame, {"horizon": 0}),
        ("INVALID_OPTION", "'ato'", frame, {"method": "aipw", "estimand": "ato"}),
        ("NEGATIVE_TIME", "'time'", frame.assign(time=frame.time - 1), {}),
        ("NOT_A_NUMBER", "dates", frame.assign(time=dates), {}),
        ("NOT_BINARY", "event_level", frame.assign(event=frame.event + 1), {}),
        ("NO_EVENTS", "later horizon", frame, {"horizon": 1e-4}),
        ("NO_OVERLAP", "'x0'", frame.assign(t=frame.x0 > 0), {}),
    ]:
        with refused(reason, word):
            study(changed, **options)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["ipw", "aipw, wrong weights"])
def test_coverage(case):
    runs = [COVERAGE[case](np.random.default_rng(seed)) for seed in range(200)]
    assert pd.DataFrame(runs).filter(like="covered").mean().between(0.91, 0.985).all()
