"""Randomised trials, and logarithms as terms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import ttest_ind, ttest_rel

from causecast_models.effects.arms import ArmsOptions, estimate_arms
from tests.harness import confounded, refused, table
from tests.models.effects.studies import reasons, study


def trial(rows=2_000, share=0.5):
    frame = confounded(rows=rows)
    treated = np.random.default_rng(1).random(rows) < share
    return frame.assign(t=treated * 1, y=20 + frame.y + 2 * (treated - frame.t * 1))


def test_without_covariates_it_is_the_difference_in_means():
    frame = trial()
    with refused("INVALID_OPTION", "randomized=True"):
        study(frame, covariates=())
    found = study(frame, covariates=(), randomized=True)
    control, treated = (frame.y[frame.t == arm] for arm in (0, 1))
    assert found.estimate == pytest.approx(treated.mean() - control.mean())
    welch = ttest_ind(treated, control, equal_var=False).statistic
    assert found.estimate / found.std_error == pytest.approx(welch)
    assert found.lift.estimate == pytest.approx(treated.mean() / control.mean() - 1)
    assert found.lift.ci_low < 2 / control.mean() < found.lift.ci_high
    assert (found.estimand, found.warnings) == ("ate", ())


@pytest.mark.parametrize("outcome", [lambda f: f.y, lambda f: (f.y > 21) * 1])
def test_with_covariates_it_is_lin_s_regression(outcome):
    frame = trial().assign(y=outcome)
    lin = smf.ols("y ~ t * (center(x) + center(z))", frame).fit(cov_type="HC2")
    found = study(frame, covariates=("x", "z"), randomized=True)
    assert found.estimate == pytest.approx(lin.params["t"])
    assert found.std_error == pytest.approx(lin.bse["t"], rel=0.01)


def test_a_trial_keeps_the_rows_with_gaps_in_covariates():
    found = study(trial().assign(x=lambda f: f.x.mask(f.z > 1)), randomized=True)
    assert found.treated_rows + found.control_rows == 2_000
    assert found.ci_low < 2 < found.ci_high


def test_lost_rows_and_confounding_are_noticed():
    lopsided = trial(8_000, 0.47)
    assert reasons(study(lopsided, randomized=True)) == ["SAMPLE_RATIO_MISMATCH"]
    assert reasons(study(lopsided, randomized=True, treated_share=0.47)) == []
    assert "NOT_RANDOMIZED" in reasons(study(confounded(), randomized=True))


def test_a_logarithm_is_the_column_s_own():
    frame = confounded().assign(pay=lambda f: np.exp(f.x), visits=lambda f: np.abs(f.z).round())
    by_hand = frame.assign(square=frame.x**2, shifted=np.log1p(frame.visits))
    expected = study(by_hand, covariates=("x", "square", "shifted"), method="aipw")
    for shifted in ("log(visits + 1)", "log1p(visits)"):
        found = study(frame, covariates=("log(pay)", "log(pay)^2", shifted), method="aipw")
        assert found.estimate == pytest.approx(expected.estimate)
    with refused("INVALID_TERM", "'visits'", "log(visits+1)"):
        study(frame, covariates=("log(visits)",))


def ramped(rows=20_000, effect=0.0):
    """The treated share and the outcome both rise with the day."""
    random = np.random.default_rng(0)
    day = random.integers(14, size=rows)
    chance = 0.05 + 0.035 * day
    t = 1 * (random.random(rows) < chance)
    y = 1 * (random.random(rows) < 0.1 + 0.01 * day + effect * t)
    return pd.DataFrame({"day": day, "chance": chance, "t": t, "y": y})


def of_trial(frame, **options):
    return study(frame, **{"covariates": (), "randomized": True} | options)


def figures(found):
    return [found.estimate, found.std_error, found.ci_low, found.ci_high]


def test_strata_give_the_post_stratified_estimate():
    frame = ramped()
    cells = frame.groupby(["t", "day"]).y.agg(["mean", "var", "size"])
    shares = frame.day.value_counts(normalize=True)
    gaps, variances = cells["mean"][1] - cells["mean"][0], cells["var"] / cells["size"]
    found = of_trial(frame, strata=("day",))
    assert found.estimate == pytest.approx(shares @ gaps)
    assert found.std_error**2 == pytest.approx(shares**2 @ (variances[0] + variances[1]), rel=0.01)
    assert (found.randomization.strata, found.warnings) == (14, ())
    treated = frame.day[frame.t == 1].value_counts(normalize=True)
    assert of_trial(frame, strata=("day",), estimand="att").estimate == pytest.approx(
        treated @ gaps
    )


def test_pairs_give_the_paired_t_test():
    random, pair = np.random.default_rng(0), np.arange(24) // 2
    frame = pd.DataFrame({"pair": pair, "t": np.arange(24) % 2})
    frame["y"] = 5 * random.normal(size=12)[pair] + random.normal(size=24)
    paired = ttest_rel(frame.y[1::2], frame.y[::2])
    assert figures(of_trial(frame, strata=("pair",)))[2:] == pytest.approx(
        paired.confidence_interval()
    )


def test_known_chances_give_the_weighted_regression():
    frame = ramped()
    weights = 1 / np.where(frame.t, frame.chance, 1 - frame.chance)
    theirs = smf.wls("y ~ t", frame, weights=weights).fit(cov_type="HC2")
    found = of_trial(frame, propensity="chance")
    assert figures(found)[:2] == pytest.approx([theirs.params.t, theirs.bse.t], rel=1e-3)
    assert not found.warnings
    of_own_arm = frame.assign(chance=1 / weights)
    assert "SAMPLE_RATIO_MISMATCH" in reasons(of_trial(of_own_arm, propensity="chance"))
    with refused("INVALID_CHANCE", "'chance'"):
        of_trial(frame.assign(chance=100 * frame.chance), propensity="chance")


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("day", lambda day: day),
        ("Signup Date", lambda day: [f"{one + 1}/3/2024" for one in day]),
        ("assigned_at", lambda day: pd.to_datetime(day + np.linspace(0, 0.9, len(day)), unit="D")),
    ],
)
def test_a_share_that_changes_over_time_is_named_and_then_handled(name, spell):
    frame = ramped().drop(columns="chance")
    expected = of_trial(frame, strata=("day",))
    frame = frame.drop(columns="day").assign(**{name: spell(frame.day)})
    with refused("SHARE_CHANGES", f"strata='{name}'"):
        of_trial(frame)
    assert figures(of_trial(frame, strata=(name,))) == pytest.approx(figures(expected))
    assert expected.ci_low < 0 < expected.ci_high


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: day.mask(day.index % 30 == 0),
        lambda day: pd.to_datetime(day, unit="D").mask(day.index % 30 == 0),
        lambda day: 1.7e9 + 86_400 * (day + np.linspace(0, 0.9, len(day))),
        lambda day: day**2,
        lambda day: np.array(["canary", "beta", "general"])[day // 5],
    ],
    ids=["gaps", "dates with gaps", "seconds", "uneven", "words"],
)
def test_a_time_is_found_under_any_name_and_the_remedy_works(spell):
    frame = ramped().drop(columns="chance")
    frame = frame.drop(columns="day").assign(tag=spell(frame.day))
    with refused("SHARE_CHANGES", "strata='tag'"):
        of_trial(frame)
    found = of_trial(frame, strata=("tag",), missing="drop")
    assert found.ci_low < 0 < found.ci_high


def test_a_covariate_that_is_the_time_becomes_strata_and_a_later_column_never_does():
    frame = ramped().drop(columns="chance")
    found = of_trial(frame, covariates=("day",))
    assert reasons(found) == ["STRATIFIED_BY_TIME"]
    assert found.estimate == pytest.approx(of_trial(frame, strata=("day",)).estimate)
    unclear = of_trial(frame.rename(columns={"day": "jour"}), treated_share=frame.t.mean())
    assert (reasons(unclear), unclear.estimate) == (["SHARE_CHANGES"], pytest.approx(unclear.naive))
    sound = trial().assign(visits=lambda f: np.random.default_rng(0).poisson(f.y.clip(0) / 5))
    later = {
        "score": sound.y + sound.x,
        "high": sound.y > 21,
        "stars": sound.y.clip(19, 23).round(),
    }
    assert not of_trial(sound.assign(**later)).warnings
    assert not of_trial(sound[:100].sort_values(["t", "y"]).assign(id=range(100))).warnings
    assert reasons(of_trial(sound.assign(capped=sound.y.clip(19, 23)))) == ["SHARE_CHANGES"]


def test_strata_that_lack_an_arm_are_left_out():
    frame = ramped().assign(t=lambda f: f.t * (f.day > 0), id=[f"p{n}" for n in range(20_000)])
    found = of_trial(frame, strata=("day",))
    assert figures(found) == pytest.approx(figures(of_trial(frame[frame.day > 0], strata=("day",))))
    assert (reasons(found), found.trimmed_rows) == (["ESTIMAND_CHANGED"], (frame.day == 0).sum())
    with refused("NO_OVERLAP", "larger strata"):
        of_trial(frame, strata=("id",))
    with refused("INVALID_OPTION", "randomized=True"):
        study(frame, covariates=("day",), strata=("day",))


def test_a_ratio_metric_agrees_with_the_delta_method():
    random, t = np.random.default_rng(0), np.arange(3_000) % 2
    views = random.poisson(random.lognormal(1, 1, 3_000))
    frame = pd.DataFrame({"t": t, "views": views})
    frame["y"] = random.binomial(views, random.beta(2, 8, 3_000) + 0.05 * t)
    ratios, variance = [], 0
    for _, arm in frame.groupby("t"):
        ratios.append(arm.y.sum() / arm.views.sum())
        variance += (arm.y - ratios[-1] * arm.views).var() / len(arm) / arm.views.mean() ** 2
    found = of_trial(frame, denominator="views")
    assert [found.control_mean, found.treated_mean] == pytest.approx(ratios)
    assert [found.naive, found.std_error**2] == pytest.approx([found.estimate, variance])
    assert found.lift.estimate == pytest.approx(ratios[1] / ratios[0] - 1)


def test_several_arms_take_strata_and_known_chances():
    frame = ramped()
    frame["t"] *= 1 + frame.index % 2
    frame["own"] = np.where(frame.t, frame.chance / 2, 1 - frame.chance)
    roles = {"treatment": "t", "outcome": "y", "control": "0", "randomized": True}
    with refused("SHARE_CHANGES", "strata='day'"):
        estimate_arms(table(frame), ArmsOptions(**roles))
    means = frame.groupby(["t", "day"]).y.mean().unstack() @ frame.day.value_counts(normalize=True)
    by_day = estimate_arms(table(frame), ArmsOptions(**roles, strata=("day",)))
    assert [one.estimate for one in by_day.means] == pytest.approx(means.tolist())
    by_chance = estimate_arms(table(frame), ArmsOptions(**roles, propensity="own"))
    weighted = [np.average(arm.y, weights=1 / arm.own) for _, arm in frame.groupby("t")]
    assert [one.estimate for one in by_chance.means] == pytest.approx(weighted)


@pytest.mark.parametrize(
    "options",
    [{"strata": ("day",)}, {"randomized": False, "covariates": ("day",), "method": "aipw"}],
)
def test_frequency_weights_give_the_answer_of_the_long_table(options):
    long = ramped().drop(columns="chance")
    counted = long.value_counts().reset_index(name="users")
    expected = of_trial(long, independent=True, **options)
    found = of_trial(counted, frequency_weights="users", **options)
    assert figures(found) == pytest.approx(figures(expected))
    assert found.treated_rows == expected.treated_rows
    found = of_trial(counted.assign(weekday=counted.day % 7), weights="users", **options)
    assert figures(found) == pytest.approx(figures(expected))
    assert "WEIGHTS_ARE_COUNTS" in reasons(found)


def test_a_trial_may_count_any_number_of_units(monkeypatch):
    monkeypatch.setattr("causecast_models.effects.frequencies.MAX_UNITS", 20_000)
    counted = pd.DataFrame({"t": [0, 0, 1, 1], "y": [0, 1, 0, 1]})
    counted["users"] = [10**8 - 300, 300, 10**8 - 400, 400]
    found = of_trial(counted, frequency_weights="users")
    assert figures(found)[:2] == pytest.approx([1e-6, 700**0.5 / 1e8], rel=1e-3)
    assert (found.treated_rows, found.warnings) == (10**8, ())
    with refused("TOO_MANY_UNITS", "200,000,000"):
        of_trial(counted, frequency_weights="users", method="ipw")
    with refused("INVALID_WEIGHT", "row 1"):
        of_trial(counted.assign(users=0.5), frequency_weights="users")


def test_a_row_s_mean_is_not_taken_for_each_unit_s_outcome():
    daily = ramped().groupby(["day", "t"]).y.agg(users="size", y="mean", total="sum").reset_index()
    with refused("INVALID_WEIGHT", "denominator='users'"):
        of_trial(daily, frequency_weights="users", strata=("day",))
    found = of_trial(daily, outcome="total", denominator="users", strata=("day",))
    assert found.std_error > 0.003


def test_whole_sampling_weights_stay_sampling_weights():
    frame = trial().assign(w=lambda f: 100 + f.index % 50)
    found, scaled = (of_trial(one, weights="w") for one in (frame, frame.assign(w=frame.w / 7)))
    assert figures(found) == pytest.approx(figures(scaled))
    assert (reasons(found), reasons(scaled)) == (["WEIGHTS_MAY_BE_COUNTS"], [])
    cells = frame[:40].assign(store=lambda f: f.index // 2, t=lambda f: f.index % 2)
    stores = cells[["store", "t", "w"]].assign(y=cells.y > 21)
    assert "WEIGHTS_ARE_COUNTS" not in reasons(of_trial(stores, weights="w"))
