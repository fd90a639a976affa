"""The panel methods against independent calculations, and their indifference to presentation."""

import json
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from causecast_models.errors import Refusal
from causecast_models.simulation.panels import count_panel, level_panel
from causecast_models.stats.simplex import simplex_weights
from tests.harness import refused
from tests.models.effects.panel.impacts import impact_of, reasons

METHODS = ("did", "synthetic", "sdid", "counts", "imputation")
SMALL_PANELS = 20


def figures(impact, scale=1):
    bands = [one.band_high for one in impact.by_period]
    totals = [one.cumulative_low for one in impact.path if one.treated_units]
    return scale * np.array([impact.estimate, impact.ci_low, *bands, *totals])


@pytest.fixture(scope="module")
def rows():
    return count_panel([6, 6, 6, 9], controls=12, periods=12).rows


@pytest.mark.parametrize("method", METHODS)
def test_order_labels_and_units_change_nothing(rows, method):
    other = rows.sample(frac=1, random_state=0)
    other = other.assign(unit="place " + (other.unit * 7 % 16).astype(str), y=other.y * 1e3)
    expected = figures(impact_of(rows, method=method), 1e3)
    assert figures(impact_of(other, method=method)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: t + 1995,
        lambda t: str(t + 5),
        lambda t: pd.Timestamp(2020, t + 1, 1),
        lambda t: f"13/{t + 1:02}/2020",
        lambda t: pd.Timestamp(2020, t + 1, 1).strftime("%b %Y"),
        lambda t: f"{2020 + t // 4}Q{t % 4 + 1}",
        lambda t: f"Week {t + 1}",
        lambda t: f"FY{2010 + t}",
        lambda t: f"{1995 + t}-{(96 + t) % 100:02}",
        lambda t: f"{2010 + t}/{2011 + t}",
        lambda t: f"Jan-{(95 + t) % 100:02}",
        lambda t: 202007 + t + 88 * (t > 5),
        lambda t: 202547 + t + 47 * (t > 6),
        lambda t: f"{(t + 6) % 12 + 1:02}.{2021 + (t > 5)}",
        lambda t: int(f"{(t + 6) % 12 + 1}{2021 + (t > 5)}"),
        lambda t: f"FY{(95 + t) % 100:02}",
        lambda t: f"Q{t % 4 + 1} {2020 + t // 4}",
        lambda t: f"{2020 + t // 2}H{t % 2 + 1}",
        lambda t: 2020 + t / 4,
        lambda t: t - 5,
        lambda t: f"t{t}",
    ],
)
def test_times_are_read_in_order_however_they_are_written(rows, spell):
    impact = impact_of(rows.assign(time=rows.time.map(spell)), method="did")
    assert impact.estimate == pytest.approx(impact_of(rows, method="did").estimate)
    assert "UNEVEN_PERIODS" not in reasons(impact)


def test_times_may_come_in_parts(rows):
    parts = rows.assign(year=2020 + rows.time // 4, quarter=rows.time % 4 + 1).drop(columns="time")
    assert figures(impact_of(parts, time="year,quarter")) == pytest.approx(figures(impact_of(rows)))


def test_a_skipped_period_is_noted(rows):
    assert "UNEVEN_PERIODS" in reasons(impact_of(rows[rows.time != 3]))


def test_copied_rows_count_once_and_conflicting_ones_are_refused(rows):
    impact = impact_of(pd.concat([rows, rows[:30]]))
    assert impact.estimate == pytest.approx(impact_of(rows).estimate)
    assert "REPEATED_ROWS" in reasons(impact)
    with refused("DUPLICATE_PERIOD", "Rows 3 and 193", "cluster"):
        impact_of(pd.concat([rows, rows[2:3].assign(y=1_000)]))


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda r: r.assign(treated=0), {}, "NO_TREATED"),
        (lambda r: r.assign(treated=r.unit < 4), {}, "NO_PERIOD_BEFORE"),
        (lambda r: r.assign(treated=r.time > 5), {}, "TOO_FEW_CONTROLS"),
        (lambda r: r.assign(treated=r.time > 5), {"method": "did"}, "TOO_FEW_CONTROLS"),
        (lambda r: r.assign(treated=r.treated + 1), {}, "NOT_BINARY"),
        (lambda r: r.assign(y=3), {}, "CONSTANT_OUTCOME"),
        (lambda r: r.assign(y=r.y - 10), {"method": "counts"}, "NOT_A_COUNT"),
        (lambda r: r[r.time > 3], {"method": "sdid"}, "TOO_FEW_PERIODS"),
        (lambda r: r, {"cluster": "time"}, "CLUSTER_CHANGES"),
        (lambda r: r.assign(x=r.unit < 4), {"covariates": ("x",)}, "NO_OVERLAP"),
        (lambda r: r, {"covariates": ("y",)}, "INVALID_OPTION"),
        (lambda r: r, {"covariates": ("x",), "method": "sdid"}, "INVALID_OPTION"),
        (lambda r: r, {"missing": "impute"}, "INVALID_OPTION"),
        (lambda r: r, {"time": "unit"}, "INVALID_OPTION"),
        (lambda r: r[:0], {}, "EMPTY_TABLE"),
    ],
)
def test_panels_that_cannot_answer_are_refused(rows, change, options, reason):
    with refused(reason):
        impact_of(change(rows), **options)


def test_codes_for_a_missing_outcome_leave_gaps(rows):
    coded = rows.assign(y=rows.y.mask(rows.index % 31 == 0, -99))
    expected = impact_of(rows[rows.index % 31 != 0], unbalanced="keep")
    with refused("GAPS_IN_PANEL"):
        impact_of(coded, na_values={"y": ["-99"]})
    for missing in ("refuse", "drop"):
        impact = impact_of(coded, na_values={"y": ["-99"]}, unbalanced="keep", missing=missing)
        assert impact.estimate == pytest.approx(expected.estimate)


def test_units_treated_from_the_start_are_left_out(rows):
    always = rows[rows.unit == 0].assign(unit=99, treated=1)
    for method in ("did", "counts"):
        impact = impact_of(pd.concat([rows, always]), method=method)
        assert "ALWAYS_TREATED" in reasons(impact)
        assert impact.estimate == pytest.approx(impact_of(rows, method=method).estimate)


@pytest.mark.parametrize("method", ["counts", "imputation"])
@pytest.mark.parametrize("periods", [8, 30])
def test_imputation_equals_a_regression_on_dummies(method, periods):
    import statsmodels.api as sm

    rows = count_panel([3, 4, 5, 5], 10, periods, length=2).rows.sample(frac=0.9, random_state=1)
    dummies = pd.get_dummies(rows[["unit", "time"]].astype(str), dtype=float).iloc[:, 1:]
    family = sm.families.Poisson() if method == "counts" else sm.families.Gaussian()
    untreated = rows.treated == 0
    fitted = sm.GLM(rows.y[untreated], dummies[untreated], family).fit().predict(dummies)
    impact = impact_of(rows, method=method, unbalanced="keep")
    assert impact.estimate == pytest.approx((rows.y - fitted)[~untreated].mean())


@pytest.mark.parametrize("method", METHODS)
def test_the_tables_add_up_to_the_estimate(rows, method):
    impact = impact_of(rows, method=method, level=0.9)
    after = [one for one in impact.by_period if one.period >= 0]
    total = pytest.approx(impact.estimate * rows.treated.sum())
    assert sum(one.estimate * one.units for one in after) == total
    assert sum(4 * (one.observed - one.counterfactual) for one in impact.path[6:]) == total
    assert impact.path[-1].cumulative == total
    assert impact.path[-1].cumulative_low == pytest.approx(impact.total.ci_low)
    assert all(one.band_low < one.ci_low < one.ci_high < one.band_high for one in after)
    assert impact_of(rows, method=method, level=1 - impact.p_value).ci_high == pytest.approx(
        0, abs=1e-6
    )


def test_a_long_panel_is_summarised_in_spans():
    impact = impact_of(level_panel([500, 600, 700], 8, 1_000).rows, method="did")
    assert len(impact.path) == 334
    assert impact.path[-1].cumulative == pytest.approx(impact.total.estimate)


@pytest.mark.parametrize("ridge", [1e-12, 0.1, 50])
@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_synthetic_weights_meet_the_conditions_for_an_optimum(shape, ridge):
    rng = np.random.default_rng(0)
    matrix, target = rng.normal(size=shape), rng.normal(size=shape[0])
    weights = simplex_weights(matrix, target, ridge)
    gradient = matrix.T @ (matrix @ weights - target) + ridge * weights
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert gradient[weights > 0] == pytest.approx(gradient.min(), abs=1e-8)


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_small_panel_gets_finite_figures_or_a_refusal(method):
    answered = 0
    for seed in range(SMALL_PANELS):
        rng = np.random.default_rng(seed)
        periods, treated, controls = rng.integers([2, 1, 0], [12, 6, 8])
        length = None if method in ("did", "synthetic", "sdid") else rng.choice([None, 1, 3])
        rows = level_panel(rng.integers(0, periods, treated), controls, periods, length=length).rows
        rows = rows.assign(y=rng.poisson(rng.choice([0.1, 2, 50]), len(rows)), pair=rows.unit // 2)
        options = {
            "cluster": str(rng.choice(["", "pair"])),
            "anticipation": int(rng.random() < 0.2),
            "carryover": int(rng.random() < 0.2),
            "unbalanced": str(rng.choice(["keep", "drop"])),
        }
        with suppress(Refusal):
            rows = rows.sample(frac=rng.choice([1, 1, 0.9]), random_state=seed)
            json.dumps(asdict(impact_of(rows, method=method, **options)), allow_nan=False)
            answered += 1
    assert answered
