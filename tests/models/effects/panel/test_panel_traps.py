"""What the usual libraries get wrong about panels."""

import numpy as np
import pytest

from benchmarks.impact_coverage import trial
from causecast_models.simulation.panels import count_panel, level_panel
from tests.harness import refused
from tests.models.effects.panel.impacts import covers, impact_of, reasons

STAGGERED = np.repeat([3, 7, 11], 30)


def test_growing_effects_do_not_bias_the_default_as_they_do_fixed_effects():
    rows, truth = level_panel(STAGGERED, controls=20, growth=0.5, seed=1)
    grid = {name: rows.pivot(index="time", columns="unit", values=name) for name in rows}
    treated = grid["treated"] - grid["treated"].mean()
    treated = treated.sub(treated.mean(axis=1), axis=0).to_numpy()
    fixed_effects = np.sum(treated * grid["y"].to_numpy()) / np.sum(treated**2)
    impact = impact_of(rows)
    assert impact.method == "did"
    assert covers(impact, truth)
    assert not covers(impact, fixed_effects)


@pytest.mark.parametrize(("design", "treated"), [("did", 1), ("did", 2), ("did", 3), ("counts", 1)])
def test_intervals_cover_with_few_treated_units(design, treated):
    # R's analytic intervals cover 27%, 68% and 80%. Of 100 sound ones, under 88 do once in 700.
    assert sum(trial(design, treated, seed)[0] for seed in range(100)) >= 88


def test_three_treated_units_get_the_exact_t_interval():
    from scipy import stats

    rows = level_panel([10] * 3, controls=2_000).rows
    grid = rows.pivot(index="time", columns="unit", values="y")
    changes = grid.loc[10:].mean() - grid.loc[9]
    welch = stats.ttest_ind(changes[:3], changes[3:], equal_var=False)
    impact = impact_of(rows, method="did")
    assert impact.estimate / impact.std_error == pytest.approx(welch.statistic)
    assert impact.p_value == pytest.approx(welch.pvalue, rel=0.03)


def test_the_base_period_is_the_same_throughout():
    rows = level_panel([8] * 500, controls=500, drift=0.5, effect=0).rows
    leads = {one.period: one.estimate for one in impact_of(rows).by_period}
    assert leads[-1] == 0
    assert leads[-7] == pytest.approx(-3, abs=0.3)


def test_gaps_are_refused_with_the_ways_out():
    rows, truth = level_panel(STAGGERED)
    holed = rows.sample(frac=0.98, random_state=0)
    with refused("GAPS_IN_PANEL", "unbalanced='keep'", "unbalanced='drop'"):
        impact_of(holed)
    dropped, kept = impact_of(holed, unbalanced="drop"), impact_of(holed, unbalanced="keep")
    assert "UNITS_WITH_GAPS" in reasons(dropped)
    assert dropped.treated_units < kept.treated_units == len(STAGGERED)
    assert kept.method == "imputation"
    assert covers(dropped, truth)
    assert covers(kept, truth)


@pytest.mark.parametrize("controls", ["never", "not_yet"])
def test_with_nobody_left_untreated_the_last_cohort_is_the_control(controls):
    impact = impact_of(level_panel(STAGGERED, controls=0).rows, controls=controls)
    assert "LAST_COHORT_AS_CONTROL" in reasons(impact)
    assert (impact.treated_units, impact.control_units, impact.periods) == (60, 30, 11)
    assert covers(impact, 1)


@pytest.mark.parametrize("method", ["did", "imputation"])
@pytest.mark.parametrize("starts", [[10], [10] * 6])
def test_copies_of_a_state_add_nothing_once_clustered(method, starts):
    states = level_panel(starts, controls=15).rows
    counties = states.loc[states.index.repeat(5)].assign(state=lambda rows: rows.unit)
    counties["unit"] = 5 * counties.state + np.arange(len(counties)) % 5
    whole = impact_of(states, method=method)
    clustered = impact_of(counties, method=method, cluster="state")
    assert (clustered.ci_low, clustered.ci_high) == pytest.approx((whole.ci_low, whole.ci_high))
    assert impact_of(counties, method=method).std_error < 0.6 * whole.std_error


def test_units_treated_for_getting_worse_are_flagged_first():
    impact = impact_of(level_panel([10] * 30, drift=0.25, effect=0).rows)
    assert impact.ci_low > 0
    assert impact.warnings[0].reason == "PRE_TREND"
    assert covers(impact.pre_trend, 0.25)
    assert 0 < impact.breakdown_trend < impact.pre_trend.ci_high


def test_the_breakdown_trend_brings_the_interval_to_zero():
    rows = level_panel([10] * 30, effect=2).rows
    drift = impact_of(rows).breakdown_trend * rows.treated * (rows.time - 9)
    assert impact_of(rows.assign(y=rows.y - drift)).ci_low == pytest.approx(0, abs=1e-9)


def test_covariates_remove_trends_that_they_explain():
    rows = level_panel([10] * 200, controls=300, confounding=0.5).rows
    assert not covers(impact_of(rows), 1)
    assert covers(impact_of(rows, covariates=("x",)), 1)


def curved_trends():
    """Units whose covariate is far from 0 are treated more often, and rise faster."""
    x = np.random.default_rng(0).normal(size=600)
    is_treated = np.random.default_rng(1).logistic(size=600) < np.abs(x) * 2 - 2.5
    rows = level_panel(np.resize([6, 10], is_treated.sum()), controls=(~is_treated).sum()).rows
    x = np.r_[x[is_treated], x[~is_treated]][rows.unit]
    return rows.assign(x=x, y=rows.y + 0.3 * np.abs(x) * rows.time)


@pytest.mark.parametrize("controls", ["never", "not_yet"])
def test_the_default_learns_curved_trends_that_a_named_method_only_names(controls):
    rows, options = curved_trends(), {"covariates": ("x",), "controls": controls}
    default, textbook = impact_of(rows, **options), impact_of(rows, method="did", **options)
    assert abs(default.estimate - 1) < 3 * default.std_error < textbook.ci_low - 1
    assert abs(default.pre_trend.estimate) < 3 * default.pre_trend.std_error
    assert "MISSING_TERMS" in reasons(textbook) - reasons(default)
    assert impact_of(rows, adjustment="dr", **options).estimate == textbook.estimate


def test_order_units_and_labels_change_nothing_that_is_learned():
    rows = curved_trends().assign(kind=lambda r: np.array(list("abc"))[r.unit % 3])
    other = rows.sample(frac=1, random_state=0).replace({"kind": {"a": "z"}})
    other = other.assign(unit=other.unit * 7 % 601, x=5 - 1e3 * other.x, y=100 * other.y)
    one, two = (impact_of(frame, covariates=("x", "kind")) for frame in (rows, other))
    assert (two.estimate, two.ci_low) == pytest.approx((100 * one.estimate, 100 * one.ci_low))


def test_a_level_that_no_control_has_is_refused_only_if_it_is_common():
    rows = level_panel([10] * 100, controls=100).rows
    found = [impact_of(rows.assign(odd=rows.unit < n), covariates=("odd",)) for n in (2, 10)]
    assert ["POOR_OVERLAP" in reasons(one) for one in found] == [False, True]
    with refused("NO_OVERLAP", "unlike"):
        impact_of(rows.assign(odd=rows.unit < 40), covariates=("odd",))


def test_large_places_with_a_common_growth_rate_get_the_count_model():
    rows, truth = count_panel([8] * 20, treated_size=5)
    impact = impact_of(rows)
    assert (impact.method, covers(impact, truth)) == ("counts", True)
    assert not covers(impact_of(rows, method="did"), truth)


def test_whole_numbers_that_move_by_equal_amounts_are_no_counts():
    rows = level_panel([8] * 20).rows
    scores = (rows.y + 10 * (rows.unit % 9) + 2 * rows.time + 20).round()
    assert impact_of(rows.assign(y=scores)).method == "did"


def test_spells_that_end_are_imputed():
    rows, truth = level_panel(STAGGERED, length=3)
    impact = impact_of(rows)
    assert (impact.method, covers(impact, truth)) == ("imputation", True)
    with refused("TREATMENT_ENDS", "'imputation'"):
        impact_of(rows, method="did")


def test_an_effect_that_comes_late_is_flagged_and_can_be_counted():
    rows, truth = count_panel(STAGGERED + 1, length=2, ratio=0.5)
    rows["treated"] = rows.groupby("unit").treated.shift(-1, fill_value=0)
    assert "CARRYOVER" in reasons(impact_of(rows))
    assert covers(impact_of(rows, carryover=1), truth)


def test_a_synthetic_control_that_cannot_reach_the_unit_says_so():
    rows = level_panel([10], effect=0).rows
    rows.loc[rows.unit == 0, "y"] += 30
    assert "POOR_FIT" in reasons(impact_of(rows, method="synthetic"))
    assert covers(impact_of(rows), 0)


def test_a_backdated_treatment_exposes_a_drift():
    rows = level_panel([12] * 20, drift=0.5, effect=0).rows
    assert "PLACEBO_FAILED" in reasons(impact_of(rows, method="imputation"))
    assert covers(impact_of(level_panel([12] * 20, effect=5).rows, method="sdid").backdated, 0)


def test_an_outcome_that_vanishes_keeps_an_interval():
    impact = impact_of(count_panel([10] * 5, ratio=0).rows)
    assert impact.estimate == pytest.approx(-impact.counterfactual_mean)
    assert impact.ci_low < impact.estimate < impact.ci_high < 0
