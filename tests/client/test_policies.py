"""Acting on an effect model, where the true effect is 2 x."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

from tests.harness import refused


def rows(seed, size=2400):
    random = np.random.default_rng(seed)
    x, z, w = random.normal(size=(3, size))
    t = random.random(size) < expit(0.6 * z)
    return pd.DataFrame(
        {"x": x, "z": z, "w": w, "t": t, "y": z + 2 * x * t + random.normal(size=size)}
    )


def best_value(cost, budget=1):
    cut = max(cost / 2, norm.isf(budget))
    return 2 * norm.pdf(cut) - cost * norm.sf(cut)


@pytest.fixture(scope="module")
def model(cc):
    return cc.train_effect_model(rows(0), treatment="t", outcome="y", covariates=["x", "z", "w"])


def test_the_true_modifier_is_the_only_driver(model):
    first, *others = model.drivers.itertuples()
    assert (first.covariate, first.importance > 0.95, first.p_value < 0.001) == ("x", True, True)
    assert min(one.p_value for one in others) > 0.05
    assert "What the effect varies with" in model.report()


@pytest.mark.parametrize(("cost", "budget"), [(0, 1), (1, 1), (0.5, 0.1)])
@pytest.mark.parametrize("goal", ["increase", "reduce"])
def test_a_rules_value_covers_the_truth(model, cost, budget, goal):
    rule = model.policy(cost, budget, goal)
    assert rule.ci_low - 0.02 < best_value(cost, budget) < rule.ci_high + 0.02
    assert rule.share == pytest.approx(min(norm.sf(cost / 2), budget), abs=0.04)
    assert rule.value > max(rule.value_at_random, rule.value_of_all)


def test_a_rule_picks_the_best_rows_within_its_budget(model):
    new = rows(1, 200)
    chosen = model.policy(budget=0.1).assign(new).treat
    assert chosen.sum() == 20
    assert new.x[chosen].min() > new.x.quantile(0.85)
    with refused("INVALID_OPTION", "share"):
        model.policy(budget=500)


def test_evaluation_sees_an_effect_that_has_gone_and_refuses_training_rows(server, model, tmp_path):
    result = model.evaluate(new := rows(2), cost=1)
    assert result.policy.ci_low < best_value(1) < result.policy.ci_high
    assert result.groups.observed.is_monotonic_increasing
    gone = model.evaluate(new.eval("y = y - 2 * x * t"))
    assert gone.policy.ci_low < 0 < gone.policy.ci_high
    assert gone.warnings[0].reason == "NO_HETEROGENEITY"

    rows(0)[:900].to_csv(file := tmp_path / "rows.csv", index=False)
    with refused("TRAINING_ROWS"):
        model.evaluate(file)
    new.to_csv(file, index=False)
    record = json.loads(server.run("evaluate", model.name, file, "--cost", "1", "--json").stdout)
    assert record["policy"]["value"] == pytest.approx(result.policy.value, abs=1e-3)
    assert "Treating the best" in server.run("policy", model.name, "--cost", "1").stdout
