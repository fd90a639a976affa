"""The errors and warnings of studies that no test of a design's statistics meets."""

import numpy as np
import pandas as pd
import pytest

from causecast_models.effects.arms import ArmsOptions, estimate_arms
from causecast_models.effects.dose import DoseOptions, estimate_dose_response
from causecast_models.effects.instruments import InstrumentOptions, estimate_with_instrument
from causecast_models.effects.survival import SurvivalOptions, estimate_survival
from tests.harness import CONFOUNDED, confounded, refused, table
from tests.models.effects.panel.impacts import impact_of
from tests.models.effects.studies import reasons, study

ROLES = {"treatment": "t", "outcome": "y", "covariates": ("x",)}


def test_a_study_that_rests_on_a_few_rows_says_so():
    assert "FEW_EFFECTIVE_ROWS" in reasons(study(confounded(rows=40), method="ipw"))


def test_an_amount_is_not_arms_and_two_values_are_not_doses():
    frame = confounded()
    with refused("NOT_ARMS", "estimate_dose_response"):
        estimate_arms(table(frame.assign(t=frame.z)), ArmsOptions(**ROLES, control="0"))
    with refused("TOO_FEW_DOSES", "estimate_effect"):
        estimate_dose_response(table(frame), DoseOptions(**ROLES))


def test_scores_that_do_not_settle_are_refused(monkeypatch):
    monkeypatch.setattr("causecast_models.stats.glm.MAX_STEPS", 1)
    with refused("NO_CONVERGENCE"):
        study(confounded(), method="ipw")


def test_an_instrument_that_is_exactly_unrelated_is_refused():
    row = np.arange(400)
    frame = confounded().assign(t=row % 2, offer=row // 2 % 2)
    options = InstrumentOptions(treatment="t", outcome="y", instruments=("offer",), method="2sls")
    with refused("IRRELEVANT_INSTRUMENT"):
        estimate_with_instrument(table(frame), options)


@pytest.mark.parametrize(
    ("rows", "horizon", "reason"), [(4_000, 3.3, "HEAVY_CENSORING"), (120, 1.2, "FEW_AT_RISK")]
)
def test_a_horizon_that_few_rows_reach_is_warned_of(rows, horizon, reason):
    random = np.random.default_rng(0)
    event, leaving = random.exponential([[10 if rows > 1_000 else 1], [1]], (2, rows))
    frame = pd.DataFrame({"t": np.arange(rows) % 2, "time": np.minimum(event, leaving)})
    options = SurvivalOptions(
        treatment="t", time="time", event="died", horizon=horizon, randomized=True, method="ipw"
    )
    assert reason in reasons(estimate_survival(table(frame.assign(died=event < leaving)), options))


def panel(starts, periods=8):
    """Each unit is treated from its start on."""
    unit, time = np.indices((len(starts), periods)).reshape(2, -1)
    random, treated = np.random.default_rng(0), time >= np.asarray(starts)[unit]
    x, y = random.normal(size=len(starts))[unit], treated + random.normal(size=len(unit))
    return pd.DataFrame({"unit": unit, "time": time, "treated": treated, "x": x, "y": y})


def test_a_period_in_which_every_unit_is_treated_is_left_out():
    rows = panel([4] * 15 + [99] * 15)
    rows["treated"] = (rows.treated & (rows.time < 6)) | (rows.time == 7)
    assert "PERIODS_WITHOUT_CONTROLS" in reasons(impact_of(rows, method="imputation"))


def test_a_cohort_too_small_for_a_score_is_adjusted_by_regression():
    rows = panel([3] * 2 + [5] * 40 + [99] * 60)
    found = impact_of(rows, method="did", covariates=("x",), adjustment="dr")
    assert "SMALL_COHORT" in reasons(found)


def test_a_synthetic_control_takes_a_bounded_number_of_donors():
    with refused("TOO_MANY_DONORS", "'did'"):
        impact_of(panel([6] + [99] * 600), method="synthetic")


def test_marked_gaps_and_merged_spellings_are_reported():
    frame = confounded()
    frame = frame.assign(
        x=frame.x.mask(frame.index < 30), group=frame.group.mask(frame.index < 3, "A")
    )
    assert "GAPS_MARKED" in reasons(study(frame, method="ipw", missing="indicator"))
    spelled = table(frame)
    assert spelled.labels("group").names == ("a", "b", "c")
    assert [note.reason for note in spelled.notes] == ["SPELLINGS_MERGED"]


def test_an_evaluation_leaves_out_rows_unlike_those_in_training(cc):
    model = cc.train_effect_model(confounded(), name="to-evaluate", **CONFOUNDED)
    later = confounded(seed=1)
    found = model.evaluate(later.assign(group=later.group.mask(later.index < 40, "new")))
    assert "UNSUPPORTED_ROWS" in reasons(found)
    assert found.rows <= 360
