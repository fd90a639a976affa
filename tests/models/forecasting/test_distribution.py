"""The learned distribution of a count, against brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtri

from causecast_models.forecasting.components.distribution import SCORES, Distribution


def masses(logit, positive, centre, spread, skew, threshold):
    """Of each count, from evenly spread draws. The outer pieces run straight on."""
    knots = centre + spread * (SCORES + skew * abs(SCORES))
    scores = ndtri((np.arange(200_000) + 0.5) / 200_000)
    counts = np.round(np.exp(centre + spread * (scores + skew * abs(scores)))).clip(1).astype(int)
    mass = expit(positive) * np.bincount(counts, minlength=threshold + 1) / len(counts)
    mass[0] = expit(-positive)
    is_resolved = mass[threshold:].sum() > 0.02
    mass[:threshold] *= expit(-logit) / mass[:threshold].sum()
    mass[threshold:] *= expit(logit) / max(mass[threshold:].sum(), 1e-9)
    return Distribution.of(np.r_[logit, positive, knots], threshold), mass, is_resolved


@given(
    st.floats(-4, 4),
    st.floats(-3, 3),
    st.floats(-0.2, 5),
    st.floats(0.2, 0.8),
    st.floats(-0.4, 0.4),
    st.sampled_from([1, 1, 2, 5]),
)
def test_the_mean_and_the_quantiles_are_those_of_one_distribution(a, b, centre, spread, skew, k):
    forecast, mass, is_resolved = masses(a, b, centre, spread, skew, k)
    assert 1 - forecast.cdf(np.array(k - 1)) == pytest.approx(expit(a))
    if is_resolved:
        assert forecast.mean() == pytest.approx(mass @ np.arange(len(mass)), rel=0.01)
        assert forecast.cdf(np.arange(len(mass))) == pytest.approx(mass.cumsum(), abs=1e-3)
        levels = np.array([0.051, 0.502, 0.949])
        quantiles = forecast.quantiles(levels)
        assert (forecast.cdf(quantiles) >= levels - 1e-6).all()
        assert (forecast.cdf(quantiles - 1) <= levels + 1e-6).all()


@pytest.mark.parametrize("threshold", [1, 50, 51, 10**7])
def test_a_count_that_never_varies_has_no_spread(threshold):
    logit = 30 if threshold <= 50 else -30
    forecast = Distribution.of(np.r_[logit, 30, np.full(len(SCORES), np.log(50))], threshold)
    assert forecast.quantiles([0.01, 0.99]).tolist() == [50, 50]
    assert forecast.mean() == pytest.approx(50, rel=0.011)
