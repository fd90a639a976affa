"""Weights, amounts, repeated cross-sections, units that leave, and values that are none."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from benchmarks.impact_worlds import cross_sections, panel
from causecast_models.effects.panel import did, placebos
from causecast_models.simulation.panels import count_panel, level_panel
from tests.harness import refused
from tests.models.effects.panel.impacts import covers, impact_of, reasons

GROUPS = {"unit": "", "group": "unit"}
STARTS = np.repeat([5, 9], 20)


def regress(formula, rows, family=None, **fit):
    import statsmodels.formula.api as smf

    return smf.glm(formula, rows, family=family).fit(**fit)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "did", "controls": "not_yet"},
        {"method": "did", "covariates": ("x",), "scale": "proportional"},
        {"method": "imputation"},
        {"method": "counts"},
    ],
)
def test_a_weight_counts_as_so_many_copies_in_one_cluster(options):
    rows = count_panel(STARTS).rows.assign(w=lambda r: 1 + r.unit % 3)
    copies = rows.loc[rows.index.repeat(rows.w)].assign(whole=lambda r: r.unit)
    copies["unit"] = 3 * copies.whole + copies.groupby(level=0).cumcount()
    weighted = impact_of(rows.assign(w=1e4 * rows.w), weights="w", **options)
    expected = impact_of(copies, cluster="whole", **options)
    assert weighted.estimate == pytest.approx(expected.estimate)
    assert weighted.std_error == pytest.approx(expected.std_error, rel=0.01)
    assert weighted.path[-1].cumulative == pytest.approx(weighted.total.estimate)


def test_weights_must_be_positive_and_stay_as_they_began():
    rows = level_panel(STARTS).rows.assign(w=lambda r: 1.0 + r.unit)
    changing = impact_of(rows.assign(w=rows.w + rows.time * rows.treated), weights="w")
    assert "WEIGHTS_CHANGE" in reasons(changing)
    assert changing.estimate == pytest.approx(impact_of(rows, weights="w").estimate)
    with refused("INVALID_WEIGHT"):
        impact_of(rows.assign(w=rows.w - 1), weights="w")


@pytest.mark.parametrize(("base", "sign"), [(0, 1), (7, 1), (7, -1)])
def test_an_amount_that_some_units_keep_gives_the_effect_of_each_unit(base, sign):
    rows = level_panel(STARTS, effect=0).rows
    change = sign * rows.treated * (1 + rows.unit % 4)
    impact = impact_of(rows.assign(treated=base + change, y=rows.y + 2 * change))
    assert impact.method == "did"
    assert abs(impact.estimate - 2) < 2.5 * impact.std_error < 0.25
    assert impact.mean_amount == pytest.approx(2.5 * sign)
    assert impact.total.estimate == pytest.approx(impact.estimate * change.sum())


@pytest.mark.parametrize("kind", ["scores", "revenue"])
def test_an_amount_that_moves_everywhere_equals_a_regression_on_dummies(kind):
    import statsmodels.api as sm

    rows, truth, options = panel(1, 0, kind, leave=True, amount="price")
    impact = impact_of(rows, **options)
    family = sm.families.Poisson() if kind == "revenue" else None
    slope = regress("y ~ treated + C(unit) + C(time)", rows, family).params["treated"]
    assert impact.method == "regression"
    assert impact.estimate == pytest.approx(slope * (rows.y.mean() if family else 1), rel=1e-5)
    assert covers(impact, truth)
    assert covers(impact.backdated, 0)


def test_an_amount_that_answers_the_outcome_fails_its_placebo():
    rows = panel(0, 0, "scores", amount="price")[0]
    earlier = rows.groupby("unit").y.diff().groupby(rows.unit).shift().fillna(0)
    assert "PLACEBO_FAILED" in reasons(impact_of(rows.assign(treated=rows.treated + earlier / 3)))
    with refused("TOO_FEW_CONTROLS", "change differently"):
        impact_of(rows.assign(treated=3 + rows.time % 5))
    with refused("INVALID_OPTION", "an amount"):
        impact_of(level_panel(STARTS).rows, method="regression")


@pytest.mark.parametrize("covariates", [(), ("age",)])
def test_two_groups_equal_the_textbook_regression(covariates):
    rows = cross_sections(0, 1, 1, periods=2)[0]
    impact = impact_of(rows, **GROUPS, covariates=covariates)
    fit = regress(" + ".join(["y ~ treated + unit + time", *covariates]), rows, cov_type="HC1")
    assert impact.estimate == pytest.approx(fit.params["treated"])
    assert impact.std_error == pytest.approx(fit.bse["treated"], rel=0.03)
    assert (impact.inference, reasons(impact)) == ("rows", {"TWO_GROUPS"})


def test_two_groups_with_a_long_past_are_judged_by_it():
    rows = cross_sections(0, 2, 1, periods=60)[0].query("unit > 0")
    impact = impact_of(rows, **GROUPS, covariates=("age",))
    assert (impact.method, impact.control_units, covers(impact, 0.5)) == ("series", 1, True)


def test_two_groups_count_what_their_earlier_periods_show():
    assert impact_of(cross_sections(0, 1, 1, periods=60)[0], **GROUPS).inference == "rows"
    rows = cross_sections(0, 1, 1, periods=16)[0]
    plain = impact_of(rows, **GROUPS)
    shaken = impact_of(rows.assign(y=rows.y + rows.unit * (-1) ** rows.time), **GROUPS)
    assert shaken.std_error == pytest.approx((2 / 7) ** 0.5, rel=0.2)
    assert plain.std_error < shaken.std_error / 3


def test_two_groups_whose_noise_grows_with_their_size_move_in_proportion():
    rng = np.random.default_rng(0)
    unit, time = rng.integers(2, size=(2, 4_000))
    y = (1 + 3 * unit) * (1 + 0.3 * time) * rng.lognormal(3, 0.5, 4_000)
    rows = pd.DataFrame({"unit": unit, "time": time, "treated": unit * time, "y": y})
    found = impact_of(rows, **GROUPS)
    means = rows.groupby(["unit", "time"]).y.mean()
    assert found.estimate == pytest.approx(means[1, 1] - means[1, 0] * means[0, 1] / means[0, 0])
    assert impact_of(rows.assign(y=rows.y > 60), **GROUPS).scale == "additive"


@pytest.mark.parametrize(("periods", "start"), [(2, 1), (4, 2), (20, 12)])
def test_a_code_in_the_base_period_is_refused_however_short_the_panel(periods, start):
    rows = level_panel([start] * 10, 20, periods, effect=3).rows.assign(y=lambda r: r.y + 50)
    rows.loc[(rows.unit == 0) & (rows.time == start - 1), "y"] = -99
    with refused("MISSING_CODES", "'y' is -99"):
        impact_of(rows)


def test_a_warning_is_given_once():
    rows = level_panel(STARTS).rows[1:]
    notes = impact_of(rows, method="did", unbalanced="keep").warnings
    assert [note.reason for note in notes].count("AS_CROSS_SECTIONS") == 1


def test_many_groups_are_a_panel_of_their_means():
    rows = cross_sections(0, 12)[0]
    means = rows.groupby(["unit", "time"], as_index=False).mean()
    expected = impact_of(means, weights="people")
    impact = impact_of(rows, **GROUPS)
    assert (impact.estimate, impact.ci_low) == pytest.approx((expected.estimate, expected.ci_low))
    assert not covers(impact, 0.5)
    assert covers(impact_of(rows, **GROUPS, covariates=("age",)), 0.5)


def test_rows_of_groups_that_are_given_wrongly_are_named():
    rows = cross_sections(0, 3)[0]
    with refused("DUPLICATE_PERIOD", "as group"):
        impact_of(rows)
    with refused("MIXED_CELL", "treated alike"):
        impact_of(rows.assign(treated=np.arange(len(rows)) % 2), **GROUPS)
    with refused("INVALID_OPTION", "cluster"):
        impact_of(rows, group="unit")


@pytest.mark.parametrize("options", [{}, {"controls": "not_yet"}, {"covariates": ("x",)}])
def test_units_that_leave_are_compared_only_with_themselves(options):
    rows = level_panel(STARTS, 60, effect=2).rows
    levels = np.random.default_rng(0).normal(0, 5, 100)[rows.unit]
    rows = rows.assign(y=rows.y + levels)[(rows.time < 11) | (levels > 0) | (rows.unit >= 40)]
    impact = impact_of(rows, unbalanced="keep", **options)
    assert abs(impact.estimate - 2) < 2.5 * impact.std_error < 0.6
    textbook = impact_of(rows, unbalanced="keep", method="did")
    assert textbook.estimate > 2.7
    assert "AS_CROSS_SECTIONS" in reasons(textbook)


def test_an_option_that_changes_the_method_is_named():
    rows = level_panel([10] * 2).rows.assign(pair=lambda r: r.unit // 2)
    assert impact_of(rows).method == "sdid"
    for name, value in {"cluster": "pair", "controls": "not_yet", "covariates": ("x",)}.items():
        impact = impact_of(rows, **{name: value})
        assert impact.method == "did"
        assert f"option {name}" in impact.reason


@pytest.mark.parametrize(
    ("value", "row"), [(-99, 13 * 25), (99, 9 * 25), (-9, 13 * 25), (-99, 330)]
)
def test_one_code_that_decides_the_answer_is_refused(value, row):
    rows = level_panel([10], 24, effect=3).rows.assign(y=lambda r: r.y + 50)
    rows.loc[row, "y"] = value
    with refused("MISSING_CODES", f"'y' is {value} for", f"na_values={{'y': [{value}]}}"):
        impact_of(rows)
    assert covers(impact_of(rows, na_values={"y": [str(value)]}, unbalanced="keep"), 3)
    assert "MISSING_CODES" not in reasons(impact_of(rows, numeric=("y",)))


def test_a_slip_that_decides_the_answer_is_named_but_a_large_effect_is_not():
    rows = level_panel([10], 24).rows.assign(y=lambda r: r.y + 50)
    slipped = rows.assign(y=rows.y.mask(rows.index == 13 * 25, 512))
    assert "EXTREME_VALUE" in reasons(impact_of(slipped))
    for start in (10, 15):
        assert "EXTREME_VALUE" not in reasons(impact_of(level_panel([start], effect=500).rows))


def test_a_scale_that_runs_below_zero_holds_no_code():
    rows = level_panel([13], 24).rows.assign(y=lambda r: (r.y % 6).round())
    assert impact_of(rows.assign(y=rows.y.mask(rows.index == 14 * 25, -2))).treated_units == 1


def test_a_gap_that_is_zero_by_construction_is_no_sign_of_a_trend():
    for seed in range(5):
        rows = count_panel([1] * 4, seed=seed).rows
        impact = impact_of(rows, method="counts")
        assert (impact.by_period[0].estimate, impact.by_period[0].band_high) == (0, 0)
        assert "PRE_TREND" not in reasons(impact)


def test_staggered_units_are_also_lined_up_by_their_starts():
    rows = level_panel(STARTS, effect=0).rows
    impact = impact_of(rows.assign(y=100 * (rows.unit < 20) + 3 * rows.treated + rows.y / 100))
    for one in impact.by_period:
        assert one.observed == pytest.approx(50 + 3 * (one.period >= 0), abs=0.1)


def test_a_long_panel_needs_no_matrix_of_periods_by_periods():
    import tracemalloc

    rows = level_panel([9_000], 11, 12_000).rows
    tracemalloc.start()
    impact = impact_of(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (impact.method, covers(impact, 1)) == ("sdid", True)
    assert peak < 200e6  # One such matrix is 650 MB.


def test_past_the_limits_of_work_a_study_thins_its_placebos_or_is_refused(monkeypatch):
    rows = level_panel([6, 10], 300).rows
    whole = impact_of(rows, method="did")
    monkeypatch.setattr(placebos, "MAX_WORK", 2_500)
    thinned = impact_of(rows, method="did")
    assert 0 < abs(thinned.std_error / whole.std_error - 1) < 0.25
    monkeypatch.setattr(did, "MAX_COMPARED", 1_000)
    with refused("PANEL_TOO_LARGE", "'imputation'"):
        impact_of(rows, method="did")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_small_table_of_any_kind_gets_finite_figures_or_a_refusal():
    import json
    from contextlib import suppress

    from causecast_models.errors import Refusal

    methods = set()
    for seed in range(60):
        rng = np.random.default_rng(seed)
        periods, treated, controls = rng.integers([2, 1, 0], [30, 4, 5])
        rows = level_panel(rng.integers(0, periods, treated), controls, periods).rows
        amounts = [1, 1, 1 + rows.unit, rng.integers(0, 4, len(rows))][seed % 4]
        rows = rows.assign(treated=rows.treated * amounts, w=1 + rows.unit)
        options = {"scale": str(rng.choice(["auto", "proportional"])), "unbalanced": "keep"}
        if seed % 3 == 0:
            rows, options = pd.concat([rows] * 3), options | GROUPS
        elif seed % 5 == 0:
            rows, options = rows[rows.unit == 0], options | {"unit": "", "covariates": ("x",)}
        else:
            options |= [{"weights": "w"}, {"controls": "not_yet"}, {}][seed // 3 % 3]
        rows = rows.assign(y=rng.poisson(rng.choice([0.2, 3, 50]), len(rows)))
        with suppress(Refusal):
            impact = impact_of(rows.sample(frac=rng.choice([1, 0.9]), random_state=0), **options)
            json.dumps(asdict(impact), allow_nan=False)
            methods.add(impact.method)
    assert methods >= {"did", "counts", "imputation", "regression", "series"}
