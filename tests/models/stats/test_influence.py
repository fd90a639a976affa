"""The result core against statsmodels and closed forms."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from causecast_models.stats.clusters import Clusters
from causecast_models.stats.influence import Estimates

RANDOM = np.random.default_rng(0)
ARM, GROUP = np.arange(300) % 3, RANDOM.integers(12, size=300)
Y = 3 + 0.2 * ARM + RANDOM.normal(size=12)[GROUP] + RANDOM.normal(size=300)
X = np.c_[np.ones(300), ARM == 1, ARM == 2]
MEANS = Estimates.join([Estimates.mean(n, Y * (i == ARM), i == ARM) for i, n in enumerate("abc")])


def test_contrasts_equal_a_regression_with_robust_errors():
    ours, oracle = MEANS.against("a"), sm.OLS(Y, X).fit(cov_type="HC0")
    assert ours.names == ("b", "c")
    assert_allclose(ours.covariance, oracle.cov_params()[1:, 1:])
    assert_allclose(np.transpose(ours.interval(0.8)), oracle.conf_int(0.2)[1:])
    assert_allclose(ours.p_values, oracle.pvalues[1:])
    assert_allclose(ours.joint_p_value, oracle.wald_test(np.eye(3)[1:], scalar=True).pvalue)


def test_clustering_equals_statsmodels():
    ours = Estimates.mean("y", Y, np.ones(300)).clustered(Clusters.of(2 * GROUP))
    oracle = sm.OLS(Y, X[:, 0]).fit(cov_type="cluster", cov_kwds={"groups": GROUP}, use_t=True)
    assert_allclose(np.transpose(ours.interval(0.9)), oracle.conf_int(0.1))
    assert_allclose(ours.p_values, oracle.pvalues)


def test_equal_clusters_in_arms_give_the_t_test_on_their_means():
    codes = np.arange(300) // 25
    arms, means = (codes < 6, codes >= 6), Y.reshape(12, 25).mean(axis=1)
    ours = Estimates.join([Estimates.mean(str(i), Y * a, a) for i, a in enumerate(arms)])
    ours = ours.against("0").clustered(Clusters.of_arms(codes, np.ones(300), arms))
    assert_allclose(ours.values / ours.std_errors, stats.ttest_ind(means[6:], means[:6]).statistic)
    assert ours.freedom == 5


def test_the_joint_test_on_few_units_is_hotellings():
    from statsmodels.stats.multivariate import test_mvmean

    data = Y.reshape(-1, 3)[:9] - 3
    ours = Estimates.join([Estimates.mean(str(i), c, np.ones(9)) for i, c in enumerate(data.T)])
    ours = ours.clustered(Clusters.of(np.arange(9)))
    assert ours.joint_p_value == pytest.approx(test_mvmean(data).pvalue)


def test_ratios_equal_log_and_logit_regressions():
    y = Y > 3
    risks = Estimates.join(
        [Estimates.mean(n, y * (i == ARM), i == ARM) for i, n in enumerate("abc")]
    )
    for ours, family in (risks.log(), sm.families.Poisson), (risks.logit(), sm.families.Binomial):
        oracle = sm.GLM(y * 1.0, X, family()).fit(cov_type="HC0")
        assert_allclose(np.transpose(ours.against("a").interval(0.95)), oracle.conf_int()[1:], 1e-5)
    assert_allclose(risks.over("a").log().influence, risks.log().against("a").influence, atol=1e-12)


def test_independent_estimates_get_sidaks_band_and_copies_get_their_own():
    apart = Estimates(tuple("abcde"), np.linspace(0.5, 3, 5), np.eye(5))
    assert_allclose(apart.band(0.9), apart.interval(0.9 ** (1 / 5)), atol=0.02)
    assert_allclose(apart.adjusted_p_values, 1 - (1 - apart.p_values) ** 5, atol=0.005)
    copies = MEANS.select("a", "a", "a")
    assert_allclose(copies.band(0.95), copies.interval(0.95), atol=0.003)


def test_a_band_ignores_order_units_and_a_constant():
    contrasts = MEANS.against("a")
    turned = contrasts.linear(["c", "b"], np.array([[0, 1e6], [1, 0]]))
    assert_allclose(turned.band(0.95)[0][::-1] / [1, 1e6], contrasts.band(0.95)[0])
    padded = contrasts.linear(["zero", "b"], np.array([[0.0, 0], [1, 0]]))
    assert padded.band(0.95)[1][0] == 0
    assert padded.adjusted_p_values[0] == 1
    assert padded.joint_p_value == pytest.approx(contrasts.p_values[0])


@pytest.mark.parametrize("complete", [np.inf, 20])
def test_rubins_rules(complete):
    values, errors = np.array([1.0, 1.4, 0.9, 1.3]), np.array([0.3, 0.4, 0.35, 0.3])
    pooled = Estimates.pool(
        [
            Estimates(("a",), v[None], np.full((1, 4), e / 2), complete)
            for v, e in zip(values, errors, strict=True)
        ]
    )
    between = 1.25 * values.var(ddof=1)
    total = np.mean(errors**2) + between
    freedom = 3 * (total / between) ** 2
    if complete == 20:
        freedom = 1 / (1 / freedom + 1 / (21 / 23 * 20 * (1 - between / total)))
    assert_allclose([pooled.values, pooled.std_errors**2], [[1.15], [total]])
    assert_allclose(pooled.freedoms, freedom)


def test_added_variance_reaches_contrasts():
    wider = MEANS.with_variance(np.array([1.0, 2, 0])).against("a")
    assert_allclose(wider.std_errors**2 - MEANS.against("a").std_errors ** 2, [3, 1])
