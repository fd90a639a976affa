"""Studies of the tables that people really have."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

from tests.harness import confounded, refused
from tests.models.effects.studies import findings, matched, reasons, study


def with_gaps(seed=0, rows=400):
    """The confounder x is missing more often where the outcome is high."""
    frame = confounded(seed, rows)
    is_gap = np.random.default_rng([1, seed]).random(rows) < expit(0.6 * frame.y - 1.9)
    return frame.assign(x=frame.x.mask(is_gap))


def test_a_code_is_named_and_then_read_as_a_gap():
    frame = confounded()
    coded = frame.assign(x=frame.x.mask(frame.index < 12, 999))
    with refused("MISSING_CODES", "'x' is 999 in 12 of 400", "na_values={'x': [999]}", "'x': []"):
        study(coded)
    with refused("MISSING_VALUES", "missing='impute'"):
        study(coded, na_values={"x": ["999"]})
    dropped = study(coded, na_values={"x": ["999"]}, missing="drop")
    assert dropped.estimate == pytest.approx(study(frame[12:]).estimate)
    assert study(coded, na_values={"x": []}).treated_rows == frame.t.sum()


def test_numbered_hospitals_are_read_as_categories_unless_they_are_called_numeric():
    random = np.random.default_rng(0)
    hospital, levels = random.integers(12, size=2_000), random.normal(size=12)
    treated = random.random(2_000) < expit(levels[hospital])
    y = 2 * levels[hospital] + random.normal(size=2_000)
    frame, roles = pd.DataFrame({"h": hospital, "t": treated, "y": y}), {"covariates": ("h",)}
    found = study(frame, **roles)
    assert found.estimate == pytest.approx(study(frame, **roles, categorical=("h",)).estimate)
    assert found.ci_low < 0 < found.ci_high
    assert "READ_AS_CATEGORY" in reasons(found)
    assert study(frame, **roles, numeric=("h",), method="ipw").ci_low > 0.5


@pytest.mark.parametrize("has_id", [True, False])
def test_repeated_visits_get_the_clustered_interval(has_id):
    patients = confounded(rows=200).assign(patient=range(200))
    visits = patients.loc[patients.index.repeat(8)].sample(frac=1, random_state=0)
    visits["y"] += np.random.default_rng(1).normal(size=1_600) / 2
    found = study(visits if has_id else visits.drop(columns="patient"))
    assert (found.clusters, reasons(found)[-1]) == (200, "REPEATED_UNITS")
    assert found.std_error == pytest.approx(study(visits, cluster="patient").std_error)
    assert matched(visits, independent=True).std_error < matched(visits).std_error
    with refused("INVALID_OPTION", "independent=True"):
        study(visits, variance="known_score")


def test_dropped_rows_are_compared_with_those_kept():
    frame = with_gaps()
    found, is_gap = study(frame, missing="drop"), frame.x.isna()
    first = found.dropped[0]
    assert (first.column, first.dropped, first.kept) == pytest.approx(
        ("y", frame.y[is_gap].mean(), frame.y[~is_gap].mean())
    )
    assert "most in the mean of 'y'" in found.warnings[-1].message


def test_imputation_covers_the_effect_that_dropping_and_marking_miss():
    def covered(missing):
        results = [study(with_gaps(n, 600), method="aipw", missing=missing) for n in range(12)]
        return np.mean([one.estimate for one in results]), np.mean([r.std_error for r in results])

    (imputed, error), (marked, _) = covered("impute"), covered("indicator")
    assert abs(imputed - 2) < 0.7 * error < abs(marked - 2)


@pytest.mark.parametrize("method", ["matching", "regression"])
def test_imputations_ignore_order_units_and_labels(method):
    frame = with_gaps().assign(group=lambda f: f.group.mask(f.index % 7 == 0))
    changed = frame.sample(frac=1, random_state=0).assign(
        x=lambda f: 5 - 1_000 * f.x, group=lambda f: f.group.map({"a": "z", "b": "m", "c": "e"})
    )
    one = study(frame, method=method, missing="impute")
    other = study(changed, method=method, missing="impute", covariates=("group", "z", "x"))
    assert (other.estimate, other.std_error) == pytest.approx((one.estimate, one.std_error))


def test_an_imputed_study_pools_its_rows_subgroups_and_checks():
    frame = with_gaps().assign(y=lambda f: f.y.mask(f.index < 4))
    found = findings(
        frame, method="matching", missing="impute", by="group", trim=0.03, checks=("placebo",)
    )
    result, rows = found.study, found.parts["rows"].to_pandas()
    assert (result.imputations, result.dropped_rows, len(result.subgroups)) == (20, 4, 3)
    assert {"GAPS_IMPUTED", "ROWS_DROPPED"} <= set(reasons(result))
    outcomes = frame.y.to_numpy()[rows.row - 1]
    means = [np.average(outcomes, weights=rows.weight * (rows.treated == t)) for t in (0, 1)]
    assert means[1] - means[0] == pytest.approx(result.estimate, rel=0.01)
    assert found.parts["matches"]["share"].to_numpy().sum() == pytest.approx(
        result.treated_rows, abs=1
    )


def test_a_rare_event_gets_the_logistic_model_s_answer():
    random = np.random.default_rng(0)
    x = random.normal(size=4_000)
    treated, y = random.random((2, 4_000)) < expit([1.5 * x - 1, 2 * x - 4])
    frame = pd.DataFrame({"x": x, "t": treated, "y": y * 1})
    untreated = smf.logit("y ~ x", frame[~treated]).fit(disp=False).predict(frame[treated])
    found = study(frame, covariates=("x",), method="regression")
    assert found.estimate == pytest.approx(y[treated].mean() - untreated.mean(), abs=5e-4)
    assert found.ci_low < 0 < found.ci_high
    assert study(frame, covariates=("x",), method="regression", outcome_model="linear").ci_low > 0


def test_an_outcome_of_two_words_needs_its_event_named():
    frame = confounded()
    worded = frame.assign(y=np.where(frame.y > 1, ">140", "<140"))
    with refused("NOT_BINARY", "event_level"):
        study(worded)
    expected = study(frame.assign(y=frame.y > 1))
    assert study(worded, event_level=">140").risk_ratio == expected.risk_ratio
    with refused("UNKNOWN_LEVEL", "'<140'"):
        study(worded, event_level="high")


def test_few_events_counts_the_events_truly():
    random = np.random.default_rng(0)
    x = random.normal(size=1_500)
    treated, y = random.random((2, 1_500)) < [expit(2.5 * x), np.full(1_500, 0.08)]
    found = study(pd.DataFrame({"x": x, "t": treated, "y": y}), covariates=("x",), method="ipw")
    (message,) = (note.message for note in found.warnings if note.reason == "FEW_EVENTS")
    assert f"its {y[~treated].sum()} rows with an unusual outcome are worth fewer" in message


@pytest.mark.parametrize("categorical", [("state", "year"), ("state",)])
def test_fixed_effects_point_to_the_panel_methods(categorical):
    state, year = np.divmod(np.arange(300), 10)
    y = np.random.default_rng(0).normal(size=300)
    frame = pd.DataFrame({"state": state, "year": year, "t": year > state % 15 + 2, "y": y})
    with refused("NO_OVERLAP", "estimate_impact(table, unit='state', time='year'"):
        study(frame, covariates=("year", "state"), categorical=categorical)
    with refused("NO_OVERLAP", "cluster='state'"):
        study(frame.assign(t=state < 12), covariates=("year", "state"), categorical=categorical)


@pytest.mark.parametrize("cluster", ["", "site"])
def test_the_interval_at_one_less_the_p_value_just_reaches_zero(cluster):
    frame = confounded().assign(
        y=lambda f: (f.index % 23 == 0) * (f.t | (f.index < 30)), site=np.arange(400) % 12
    )
    found = study(frame, cluster=cluster, method="ipw")
    assert "FEW_EVENTS" in reasons(found)
    edge = study(frame, cluster=cluster, method="ipw", level=1 - found.p_value)
    assert min(abs(edge.ci_low), abs(edge.ci_high)) < 1e-6 * found.std_error
