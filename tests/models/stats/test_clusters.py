import numpy as np
import pytest
import statsmodels.api as sm

from causecast_models.stats.clusters import design_effect, mean_cluster_size, moulton_factor


def test_the_design_effect_is_the_ratio_of_statsmodels_two_sandwiches():
    random = np.random.default_rng(0)
    codes = random.integers(40, size=900)
    x, y = random.normal(size=(2, 900)) + random.normal(size=(2, 40))[:, codes]
    model = sm.OLS(y, sm.add_constant(x))
    plain = model.fit(cov_type="HC0")
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": codes, "use_correction": False})
    scores = (x - x.mean()) * plain.resid
    assert design_effect(scores, codes) == pytest.approx((clustered.bse / plain.bse)[1] ** 2)
    assert design_effect(np.c_[scores, scores], codes) == pytest.approx(
        design_effect(scores, codes)
    )
    assert design_effect(scores, codes, independent=1e9) == 1


def test_moultons_factor_is_the_design_effect_of_its_correlation():
    random = np.random.default_rng(0)
    codes = np.repeat(np.arange(20_000), random.integers(1, 12, 20_000))
    scores = random.normal(size=len(codes)) * 3**0.5 + random.normal(size=20_000)[codes]
    assert moulton_factor(codes, 0.25) == pytest.approx(design_effect(scores, codes), rel=0.03)
    assert mean_cluster_size(np.array([0, 0, 0, -1, -1, 4])) == (3 * 3 + 3) / 6
