"""Randomised trials, and logarithms as terms."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy.stats import ttest_ind

from tests.harness import confounded, refused
from tests.models.effects.studies import reasons, study


def trial(rows=2_000, share=0.5):
    frame = confounded(rows=rows)
    treated = np.random.default_rng(1).random(rows) < share
    return frame.assign(t=treated * 1, y=20 + frame.y + 2 * (treated - frame.t * 1))


def test_without_covariates_it_is_the_difference_in_means():
    frame = trial()
    with refused("INVALID_OPTION", "randomized=True"):
        study(frame, covariates=())
    found = study(frame, covariates=(), randomized=True)
    control, treated = (frame.y[frame.t == arm] for arm in (0, 1))
    assert found.estimate == pytest.approx(treated.mean() - control.mean())
    welch = ttest_ind(treated, control, equal_var=False).statistic
    assert found.estimate / found.std_error == pytest.approx(welch)
    assert found.lift.estimate == pytest.approx(treated.mean() / control.mean() - 1)
    assert found.lift.ci_low < 2 / control.mean() < found.lift.ci_high
    assert (found.estimand, found.warnings) == ("ate", ())


@pytest.mark.parametrize("outcome", [lambda f: f.y, lambda f: (f.y > 21) * 1])
def test_with_covariates_it_is_lin_s_regression(outcome):
    frame = trial().assign(y=outcome)
    lin = smf.ols("y ~ t * (center(x) + center(z))", frame).fit(cov_type="HC2")
    found = study(frame, covariates=("x", "z"), randomized=True)
    assert found.estimate == pytest.approx(lin.params["t"])
    assert found.std_error == pytest.approx(lin.bse["t"], rel=0.01)


def test_a_trial_keeps_the_rows_with_gaps_in_covariates():
    found = study(trial().assign(x=lambda f: f.x.mask(f.z > 1)), randomized=True)
    assert found.treated_rows + found.control_rows == 2_000
    assert found.ci_low < 2 < found.ci_high


def test_lost_rows_and_confounding_are_noticed():
    lopsided = trial(8_000, 0.47)
    assert reasons(study(lopsided, randomized=True)) == ["SAMPLE_RATIO_MISMATCH"]
    assert reasons(study(lopsided, randomized=True, treated_share=0.47)) == []
    assert "NOT_RANDOMIZED" in reasons(study(confounded(), randomized=True))


def test_a_logarithm_is_the_column_s_own():
    frame = confounded().assign(pay=lambda f: np.exp(f.x), visits=lambda f: np.abs(f.z).round())
    by_hand = frame.assign(square=frame.x**2, shifted=np.log1p(frame.visits))
    expected = study(by_hand, covariates=("x", "square", "shifted"), method="aipw")
    for shifted in ("log(visits + 1)", "log1p(visits)"):
        found = study(frame, covariates=("log(pay)", "log(pay)^2", shifted), method="aipw")
        assert found.estimate == pytest.approx(expected.estimate)
    with refused("INVALID_TERM", "'visits'", "log(visits+1)"):
        study(frame, covariates=("log(visits)",))
