"""The smallest detectable effect, before a trial and beside a result."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import TTestIndPower
from statsmodels.stats.proportion import power_proportions_2indep

from causecast_models.effects.planning import PlanningOptions, plan_trial
from tests.harness import refused, table
from tests.models.effects.studies import reasons, study


def past(rows=4_000):
    random, site = np.random.default_rng(0), np.arange(rows) % 200
    before, views = random.normal(size=rows), random.poisson(5, rows)
    y = 10 + 2 * before + random.normal(size=200)[site] + random.normal(size=rows)
    clicks = random.binomial(views, random.beta(2, 8, rows))
    columns = {"y": y, "before": before, "site": site, "views": views, "clicks": clicks}
    return pd.DataFrame(columns | {"bought": 1 * (random.random(rows) < 0.05)})


def plan(frame, **options):
    return plan_trial(table(frame), PlanningOptions(**{"outcome": "y"} | options))


def test_it_is_the_t_test_s_power():
    frame = past()
    found = plan(frame, size=300, treated_share=1 / 3, power=0.9, lift=0.05)
    power = TTestIndPower().power
    assert power(found.detectable_effect / frame.y.std(), 100, 0.05, 2) == pytest.approx(0.9, 1e-3)
    wanted = 0.05 * frame.y.mean() / frame.y.std()
    assert power(wanted, found.needed_size / 3, 0.05, 2) == pytest.approx(0.9, 1e-3)


def test_a_rare_event_s_variance_grows_with_the_effect():
    frame = past()
    found = plan(frame, outcome="bought", size=2_000)
    theirs = power_proportions_2indep(found.detectable_effect, frame.bought.mean(), 1_000)
    assert theirs.power == pytest.approx(0.8, abs=0.005)
    counted = frame.value_counts(["bought"]).reset_index(name="users")
    same = plan(counted, outcome="bought", frequency_weights="users", size=2_000)
    assert same.detectable_effect == pytest.approx(found.detectable_effect)


@pytest.mark.parametrize(
    "options",
    [
        {"covariates": ("before",)},
        {"covariates": ("before",), "cluster": "site"},
        {"outcome": "clicks", "denominator": "views"},
    ],
)
def test_the_plan_foresees_the_trial_s_own_figure(options):
    frame = past().assign(t=lambda f: f.site % 2)
    roles = {"covariates": (), "independent": "cluster" not in options} | options
    trial = study(frame, randomized=True, **roles)
    assert trial.detectable_effect == pytest.approx(2.8 * trial.std_error, rel=0.02)
    assert plan(frame, **options).detectable_effect == pytest.approx(
        trial.detectable_effect, rel=0.04
    )


def test_what_cannot_be_planned_is_named():
    frame = past()
    assert reasons(plan(frame.assign(y=np.exp(frame.y)))) == ["SPREAD_UNSURE"]
    with refused("INVALID_OPTION", "2 points is 0.02"):
        plan(frame, outcome="bought", effect=2)
    with refused("TOO_FEW_ROWS", "clusters"):
        plan(frame.assign(site=frame.site % 4), cluster="site")
