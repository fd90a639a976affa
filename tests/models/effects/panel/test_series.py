"""One series, with or without control series, and the plan of an experiment over time."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.impact_worlds import lasting, panel, series
from causecast_models.effects.panel import structural
from causecast_models.effects.panel.planning import DESIGN, PlanOptions
from causecast_models.effects.panel.seasons import find_seasons
from causecast_models.simulation.panels import level_panel
from causecast_models.tables import Table
from tests.harness import refused
from tests.models.effects.panel.impacts import covers, impact_of, reasons


def series_impact(rows, **options):
    return impact_of(rows, unit="", **options)


def plan(rows, **options):
    table = Table(pa.Table.from_pandas(rows.drop(columns="treated"), preserve_index=False))
    return DESIGN.estimate(table, PlanOptions(time="time", outcome="y", **options))


def dense(data, point):
    """The same model as a Gaussian process, whose level has a very wide prior."""
    share, damping = structural.SHARES[point[0]], structural.DAMPINGS[point[1]]
    persistence, steps = structural.PERSISTENCES[point[2]], len(data.is_known)
    distances = np.abs(np.subtract.outer(*[np.arange(steps)] * 2))
    sums, x, y = np.tril(np.ones((steps, steps))), data.columns[:, :-1], data.columns[:, -1]
    kernel = 1e4 + sums @ (share * damping**distances) @ sums.T + x * data.variances @ x.T
    kernel += (1 - share) / 2 / (1 - persistence) * persistence**distances
    kernel += structural.WHITE * np.eye(steps)
    known, rest = data.is_known, ~data.is_known
    inverse = np.linalg.inv(kernel[known][:, known])
    gain = kernel[rest][:, known] @ inverse
    noise = y[known] @ inverse @ y[known] / (known.sum() - 2)
    likelihood = (np.linalg.slogdet(inverse)[1] - (known.sum() - 2) * np.log(noise)) / 2
    covariance = kernel[rest][:, rest] - gain @ kernel[known][:, rest]
    return gain @ y[known], noise * covariance.sum(), likelihood


def test_the_banded_fit_equals_a_dense_gaussian_process():
    rng = np.random.default_rng(0)
    is_known = (rng.random(40) < 0.9) & (np.arange(40) < 33)
    data = structural.Regression(rng.normal(size=(40, 3)).cumsum(0), is_known, np.array([2, 0.3]))
    offsets = []
    for point in [(0, 0, 0), (4, 1, 2), (9, 2, 4)]:
        fit = structural.Posterior(data, point)
        means, variance, likelihood = dense(data, point)
        assert sum(fit.predict())[~is_known] == pytest.approx(means, abs=1e-3)
        assert fit.variances(1.0 * ~is_known[:, None]) == pytest.approx(variance, rel=1e-3)
        offsets.append(fit.likelihood - likelihood)
    assert np.ptp(offsets) < 0.01


@pytest.mark.parametrize("settings", [{}, {"controls": 3}, {"kind": "scores", "walk": 0.5}])
def test_intervals_cover_though_errors_last(settings):
    worlds = (series(seed, **settings) for seed in range(12))
    assert sum(covers(series_impact(rows, **given), truth) for rows, truth, given in worlds) >= 10


def test_the_path_is_what_would_have_happened():
    rows, truth, options = series(0, correlation=0, before=120)
    impact = series_impact(rows, **options)
    assert (impact.scale, impact.period_name, len(impact.path)) == ("proportional", "month", 132)
    assert covers(impact.lift, 0.1)
    assert impact.lift.ci_low > 0.03
    without = np.array([one.counterfactual for one in impact.path[120:]])
    assert without == pytest.approx(rows.y[120:] / 1.1, rel=0.15)
    assert impact.path[-1].cumulative == pytest.approx(12 * truth, rel=0.4)


def test_a_control_series_takes_out_what_it_shares():
    rows, _, _ = series(0, correlation=0)
    shock = np.exp(0.1 * np.random.default_rng(1).normal(size=84).cumsum() - 0.3 * rows.treated)
    rows = rows.assign(y=rows.y * shock, control=40 * shock)
    alone, helped = series_impact(rows), series_impact(rows, covariates=("control",))
    assert covers(helped.lift, 0.1)
    assert helped.std_error < alone.std_error / 3


@pytest.mark.parametrize("controls", [1, 6])
def test_a_shock_that_the_past_never_showed_is_no_effect(controls):
    """All rise by 30% as treatment begins, and before that they shared nothing."""
    rng, is_on = np.random.default_rng(0), np.arange(48) >= 40
    sizes = np.r_[1_000, 300 * rng.uniform(0.5, 1, controls)]
    values = sizes * np.exp(0.03 * lasting(rng, (48, len(sizes)), 0.3) + 0.3 * is_on[:, None])
    rows = pd.DataFrame(values, columns=["y", *(names := tuple("abcdef"[:controls]))])
    rows = rows.assign(time=range(48), treated=is_on)
    found = series_impact(rows, covariates=names)
    assert (covers(found, 0), reasons(found)) == (True, {"CONTROLS_SHIFT"})
    long = rows.melt(["time", "treated"], var_name="unit", value_name="value")
    found = impact_of(long.assign(treated=long.treated & (long.unit == "y")), outcome="value")
    assert (found.method, found.scale) == ("series", "proportional")
    assert -0.15 < found.lift.ci_low < 0 < found.lift.ci_high < 0.15


def test_order_units_and_absent_rows_leave_the_seasons_in_place():
    rows, _, _ = series(0, correlation=0)
    whole = series_impact(rows)
    other = series_impact(rows.assign(y=1e3 * rows.y).sample(frac=1, random_state=0))
    assert other.ci_low == pytest.approx(1e3 * whole.ci_low)
    holed = series_impact(rows.drop(index=[5, 6, 7, 40, 66]))
    assert holed.std_error == pytest.approx(whole.std_error, rel=0.3)


def test_seasons_come_from_the_calendar_and_from_the_data():
    time, noise = np.arange(300), lasting(np.random.default_rng(0), 300)
    assert find_seasons(noise, time >= 0, 1) == []
    assert find_seasons(noise.cumsum(), time >= 0, 86_400) == [7]
    assert find_seasons(noise + 2 * (time % 13 == 4), time >= 0, 1) == [13]


def test_last_years_accident_is_not_taken_for_a_season():
    time = pd.date_range("2020-01-06", periods=96, freq="W-MON")
    y = (
        100
        + np.random.default_rng(0).normal(size=96)
        - 20 * ((time >= "2020-10") & (time < "2020-11-10"))
    )
    assert covers(
        series_impact(pd.DataFrame({"time": time, "treated": time >= "2021-10", "y": y})), 0
    )


def test_a_short_past_is_named():
    rows = series(0)[0]
    assert ["SHORT_HISTORY" in reasons(series_impact(rows[n:])) for n in (48, 60)] == [False, True]


def test_one_unit_among_a_few_is_a_series():
    impacts = [impact_of(level_panel([40], 4, 50, effect=3, seed=n).rows) for n in range(10)]
    assert {(one.method, one.control_units) for one in impacts} == {("series", 4)}
    assert sum(covers(one, 3) for one in impacts) >= 9


def test_a_spell_that_ends_is_judged_from_both_sides():
    time = np.arange(200)
    is_on = (time >= 100) & (time < 120)
    y = np.random.default_rng(0).normal(size=200).cumsum() + 15 * is_on
    rows = pd.DataFrame({"time": time, "treated": is_on, "y": y})
    both, one = series_impact(rows), series_impact(rows[:120])
    assert covers(both, 15)
    assert both.std_error < 0.7 * one.std_error


def test_a_past_that_the_model_misses_widens_the_interval():
    """Each run of 10 periods has a level of its own, which short memory takes for little noise."""
    rng, time = np.random.default_rng(0), np.arange(400)
    y = np.repeat(rng.normal(size=40), 10) + 3 * rng.normal(size=400)
    impact = series_impact(pd.DataFrame({"time": time, "treated": time >= 390, "y": y}))
    assert impact.std_error > 0.9 * np.std([one.value for one in impact.placebos])


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda r: r[66:], {}, "TOO_FEW_PERIODS"),
        (lambda r: pd.concat([r, r.assign(y=r.y + 1)]), {}, "DUPLICATE_PERIOD"),
        (lambda r: r.assign(treated=r.treated * (r.index % 2 - 0.5)), {}, "NOT_ONE_SERIES"),
        (lambda r: r.assign(y=r.y - 100), {"scale": "proportional"}, "NOT_A_COUNT"),
        (lambda r: r.assign(y=r.y.mask(r.index == 80, -99)), {}, "MISSING_CODES"),
        (lambda r: r, {"method": "did"}, "INVALID_OPTION"),
    ],
)
def test_series_that_cannot_answer_are_refused(change, options, reason):
    with refused(reason):
        series_impact(change(series(0)[0]), **options)


def test_a_plan_gives_the_effect_that_the_study_would_find_four_times_in_five():
    past = level_panel([0], 59, 30, effect=0, seed=100).rows
    planned = plan(past, unit="unit", treated_units=20, periods=6)
    assert (planned.method, planned.design) == ("did", "with 20 of 60 units treated")
    assert [one.size for one in planned.sizes] == [1, 3, 6]
    effect = planned.detectable_effect
    worlds = (level_panel([30] * 20, 40, 36, effect=effect, seed=seed) for seed in range(60))
    studies = [impact_of(world.rows) for world in worlds]
    assert 40 <= sum(one.ci_low > 0 for one in studies) <= 56
    assert np.mean([one.detectable_effect for one in studies]) == pytest.approx(effect, rel=0.1)


def test_a_plan_is_for_the_units_that_are_named_or_for_one_series():
    rows = panel(0, 1)[0].query("unit > 0")
    by_size = rows.groupby("unit").y.mean().sort_values().index.astype(str)
    small, large = (plan(rows, unit="unit", treated=(one,), periods=4) for one in by_size[[0, -1]])
    assert large.detectable_effect > 30 * small.detectable_effect
    rows = series(0)[0]
    planned = plan(rows[:72], periods=12)
    assert planned.size_unit == "months"
    assert planned.detectable_effect == pytest.approx(
        series_impact(rows).detectable_effect, rel=0.3
    )


def test_a_plan_weights_its_units():
    rows = level_panel([0], 11, effect=0).rows.assign(w=lambda r: 1 + 99 * (r.unit == 0))
    planned = plan(rows, unit="unit", weights="w", treated=("0", "1"), periods=5, method="did")
    assert planned.baseline == pytest.approx(rows.query("unit == 0").y[-5:].mean(), abs=0.2)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"periods": 13, "treated_units": 3}, "TOO_FEW_PERIODS"),
        ({"periods": 4, "treated_units": 40}, "TOO_FEW_CONTROLS"),
        ({"periods": 4, "treated": ("nowhere",)}, "UNKNOWN_UNIT"),
        ({"periods": 4}, "INVALID_OPTION"),
    ],
)
def test_plans_that_cannot_be_rehearsed_are_refused(options, reason):
    with refused(reason):
        plan(panel(0, 1)[0].query("unit > 0"), unit="unit", **options)
