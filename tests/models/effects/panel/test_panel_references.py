"""Against R's did and synthdid, and the exact solutions of the synthetic programs."""

import json

import pandas as pd
import pytest

from tests.models.effects.panel.impacts import impact_of, reasons

COUNTIES = {"unit": "county", "time": "year", "outcome": "lemp"}
STATES = {"unit": "state", "time": "year", "outcome": "packs"}
CASES = (
    *("never", "not_yet", "never_dr", "not_yet_dr", "never_reg", "never_ipw"),
    *("never_universal", "not_yet_universal", "never_dr_universal", "not_yet_dr_universal"),
    *("never_anticipation_1", "never_by_state", "no_never_treated"),
    *("gaps_units_dropped", "gaps_units_kept"),
)


@pytest.fixture(scope="module")
def reference(data):
    return json.loads((data / "designs" / "reference.json").read_text())


@pytest.fixture(scope="module")
def counties(data):
    return pd.read_csv(data / "designs" / "mpdta.csv")


@pytest.fixture(scope="module")
def states(data):
    return pd.read_csv(data / "designs" / "prop99.csv")


@pytest.mark.parametrize("name", CASES)
def test_difference_in_differences_equals_r(reference, counties, name):
    case = reference["staggered_did"]["answers"]["cases"][name]
    given, rows = case["options"], counties
    if name == "no_never_treated":
        rows = rows[rows.first_treat > 0]
    if name.startswith("gaps"):
        rows = rows[(rows.year != 2005) | (rows.county % 7 != 0)]
    impact = impact_of(
        rows,
        **COUNTIES,
        method="did",
        controls={"nevertreated": "never", "notyettreated": "not_yet"}[given["control_group"]],
        covariates=tuple(given["covariates"]),
        adjustment=given["est_method"].replace("reg", "regression"),
        base_period=given["base_period"],
        anticipation=given["anticipation"],
        cluster=given["cluster"] or "",
        unbalanced="keep" if given["allow_unbalanced_panel"] else "drop",
        variance="analytic",
    )
    assert (impact.estimate, impact.std_error) == pytest.approx(
        tuple(case["simple"].values()), abs=1e-7
    )
    ours = {
        "event_study": {one.period: one for one in impact.by_period},
        "group": {int(one.cohort): one for one in impact.by_cohort},
        "calendar": {int(one.time): one for one in impact.path if one.treated_units},
    }
    for family, found in ours.items():
        parts = case[family]["parts"]
        for at, estimate, error in zip(parts["at"], parts["estimate"], parts["se"], strict=True):
            assert (found[at].estimate, found[at].std_error) == pytest.approx(
                (estimate, error or 0), abs=1e-7
            )


def test_defaults_give_the_published_figures(counties):
    impact = impact_of(counties, **COUNTIES)
    assert impact.method == "did"
    assert (impact.estimate, impact.std_error) == pytest.approx((-0.039951, 0.012034), abs=5e-7)


def test_a_cohort_of_one_state_gets_a_wider_error_than_rs(counties):
    ours, rs = (
        impact_of(counties, **COUNTIES, cluster="state", variance=variance).by_cohort[0]
        for variance in ("corrected", "analytic")
    )
    assert ours.std_error > 2 * rs.std_error


@pytest.mark.parametrize(("method", "name"), [("sdid", "sdid"), ("synthetic", "sc")])
def test_synthetic_estimates_equal_the_exact_solution(reference, states, method, name):
    exact = reference["synthetic_control"]["answers"]["exact"][name]
    impact = impact_of(states, **STATES, method=method)
    assert (impact.estimate, impact.std_error, impact.placebo_p_value) == pytest.approx(
        (exact["estimate"], exact["placebo_se"], exact["placebo_p"]), rel=1e-6
    )
    for kind in ("unit_weights", "time_weights"):
        weights = {one.label: one.value for one in getattr(impact, kind)}
        assert weights == pytest.approx(exact.get(kind, {}), abs=1e-6)


def test_california_gets_synthetic_difference_in_differences(reference, states):
    assert impact_of(states, **STATES).method == "sdid"
    plain = impact_of(states, **STATES, method="did")
    assert plain.inference == "placebo"
    assert "PRE_TREND" not in reasons(impact_of(states, **STATES))
