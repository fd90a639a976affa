import numpy as np
import pandas as pd
import pytest

from causecast import ExperimentPlan
from tests.models.effects.test_planning import past
from tests.models.effects.test_trials import ramped

TRIAL = {"treatment": "t", "outcome": "y", "randomized": True}


def test_a_null_result_says_what_it_could_have_detected(cc):
    study = cc.estimate_effect(ramped(), **TRIAL, strata="day")
    size = f"{100 * study.detectable_effect:.1f} percentage points"
    assert f"could reliably detect only an effect of {size} or more." in study.verdict
    assert "within 14 strata" in study.report()
    arms = cc.estimate_arms(ramped(), **TRIAL, strata="day", control=0)
    assert size in arms.verdict
    assert "detect" not in cc.estimate_effect(ramped(effect=0.1), **TRIAL, strata="day").verdict


def test_a_ratio_and_counts_from_the_command(server, tmp_path):
    rows = {"t": [0, 0, 1, 1], "y": [0, 1, 0, 2], "views": [1, 2, 1, 2], "n": [900, 100] * 2}
    pd.DataFrame(rows).to_csv(file := tmp_path / "counts.csv", index=False)
    flags = "--treatment t --outcome y --randomized --denominator views --frequency-weights n"
    printed = server.run("effect", file, *flags.split()).stdout
    assert f"ATE of t on y / views: {100 / 1_100:.4f}" in printed
    assert "1,000 treated" in printed


def test_a_plan_is_worded_stored_and_reported(cc, server, tmp_path):
    past().to_csv(file := tmp_path / "past.csv", index=False)
    plan = cc.plan_trial(file, outcome="bought", size=10_000, lift=0.1, labels={"bought": "a sale"})
    assert isinstance(plan, ExperimentPlan)
    assert plan.verdict.startswith("An experiment of 10,000 rows, with 50% of them treated, has an")
    assert f"(10% of its usual level), it needs {plan.needed_size:,} rows." in plan.verdict
    assert plan.detectable_lift == pytest.approx(plan.detectable_effect / past().bought.mean())
    assert (np.diff(plan.sizes.detectable_effect) < 0).all()
    assert "<svg" in cc.study(plan.name).report()
    printed = server.run("plan-trial", file, "--outcome", "y", "--covariates", "before").stdout
    assert "The covariates take out 6" in printed
    assert "ExperimentPlan" in server.run("studies", "list").stdout
