"""The result core: named estimates, with each independent unit's influence on each.

An estimate's error is, to first order, the sum of its units' influences. So variances, contrasts,
ratios, clustering and simultaneous bands all follow from that one matrix, whatever the design.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.stats.clusters import Clusters
from causecast_models.stats.encoding import sum_by

DRAWS = 50_000
"""The simulated level of a 95% band then has a standard error of 0.1 points."""
UNITS_PER_BLOCK = 1_024
"""With 100 estimates a block is 0.8 MB, which stays in the processor's cache."""


@dataclass(frozen=True)
class Estimates:
    names: tuple[str, ...]
    values: Floats
    influence: Floats
    """[estimate, unit], scaled so that the covariance is influence @ influence.T. For a mean of n
    rows it is (y - mean) / n. Units are rows until `clustered`, `with_variance` or `pool`."""
    freedom: Floats | float = math.inf
    """The degrees of freedom of Student's t, for all estimates or for each."""

    @classmethod
    def of(cls, parts: Mapping[str, tuple[float, Floats]]) -> "Estimates":
        """From each name's value and influence."""
        values, influences = zip(*parts.values(), strict=True)
        return cls(tuple(parts), np.array(values, float), np.array(influences))

    @classmethod
    def mean(cls, name: str, terms: Floats, weights: Floats | Bools) -> "Estimates":
        """sum(terms) / sum(weights), where each unit's term already carries its weight."""
        value = terms.sum() / weights.sum()
        return cls.of({name: (value, (terms - value * weights) / weights.sum())})

    @classmethod
    def join(cls, parts: Sequence["Estimates"]) -> "Estimates":
        """Estimates from the same units, such as those of several outcomes, as one vector."""
        return cls(
            tuple(name for part in parts for name in part.names),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.influence for part in parts]),
            np.concatenate([part.freedoms for part in parts]),
        )

    @classmethod
    def pool(cls, imputations: Sequence["Estimates"]) -> "Estimates":
        """Rubin's rules for m imputations: the covariance is W + (1 + 1/m) B, from within and
        between them. The degrees of freedom are those of Barnard and Rubin (1999). Take contrasts
        and cluster first, since each contrast has degrees of freedom of its own."""
        if len(imputations) == 1:
            return imputations[0]
        count, values = len(imputations), np.array([one.values for one in imputations])
        between = (values - values.mean(axis=0)).T * math.sqrt((1 + 1 / count) / (count - 1))
        within = [_root(one.covariance / count) for one in imputations]
        influence = np.hstack([*within, between])
        missing = np.sum(between**2, axis=1) / (np.sum(influence**2, axis=1) + 1e-300)
        complete = np.min([one.freedoms for one in imputations], axis=0)
        observed = complete * (1 - 2 / (complete + 3)) * np.maximum(1 - missing, 1e-12)
        with np.errstate(divide="ignore"):
            freedom = 1 / (missing**2 / (count - 1) + 1 / observed)
        return cls(imputations[0].names, values.mean(axis=0), influence, freedom)

    def transform(self, names: Sequence[str], values: Floats, jacobian: Floats) -> "Estimates":
        """The delta method, for smooth functions with these values and derivatives, [new, old]."""
        freedom = np.where(jacobian != 0, self.freedoms, math.inf).min(axis=1)
        return Estimates(tuple(names), values, jacobian @ self.influence, freedom)

    def linear(self, names: Sequence[str], weights: Floats) -> "Estimates":
        """Linear combinations, [new, old]: contrasts, averages, running totals."""
        return self.transform(names, weights @ self.values, weights)

    def condensed(self, names: Sequence[str], weights: Floats) -> "Estimates":
        """As `linear`, but the influences shrink to a root of their covariance. Cluster first.

        A variance that rests on a few units is itself unsure. So each combination gets at most
        Satterthwaite's degrees of freedom, 2 sum(u^2)^2 / sum((u^2 - mean(u^2))^2) for influences
        u, which is about n for the mean of n normal rows.
        """
        root = weights @ _root(self.covariance)
        scaled = weights / (np.linalg.norm(root, axis=1, keepdims=True) + 1e-150)
        units, fourth = self.influence.shape[1], np.zeros(len(names))
        for start in range(0, units, UNITS_PER_BLOCK):
            squares = np.square(scaled @ self.influence[:, start : start + UNITS_PER_BLOCK])
            fourth += np.einsum("ij,ij->i", squares, squares)
        given = np.where(weights != 0, self.freedoms, math.inf).min(axis=1)
        freedom = np.minimum(given, 2 / np.maximum(fourth - 1 / units, 1e-12))
        return Estimates(tuple(names), weights @ self.values, root, freedom)

    def select(self, *names: str) -> "Estimates":
        return self.linear(names, np.eye(len(self.names))[[self.names.index(n) for n in names]])

    def against(self, reference: str) -> "Estimates":
        """Each other estimate less this one."""
        unit, index = np.eye(len(self.names)), self.names.index(reference)
        names = self.names[:index] + self.names[index + 1 :]
        return self.linear(names, np.delete(unit - unit[index], index, axis=0))

    def over(self, denominator: str) -> "Estimates":
        """Each other estimate divided by this one. For risks, prefer `log().against(...)`."""
        unit, index = np.eye(len(self.names)), self.names.index(denominator)
        ratios = self.values / self.values[index]
        jacobian = (unit - np.outer(ratios, unit[index])) / self.values[index]
        others = np.delete(np.arange(len(unit)), index)
        return self.transform([self.names[i] for i in others], ratios[others], jacobian[others])

    def log(self) -> "Estimates":
        return self.transform(self.names, np.log(self.values), np.diag(1 / self.values))

    def logit(self) -> "Estimates":
        risks = self.values
        slopes = 1 / (risks * (1 - risks))
        return self.transform(self.names, np.log(risks / (1 - risks)), np.diag(slopes))

    def clustered(self, clusters: Clusters | None) -> "Estimates":
        """With clusters for units, if there are any."""
        if clusters is None:
            return self
        totals = sum_by(clusters.codes, self.influence) * np.sqrt(clusters.inflation)
        return replace(self, influence=totals, freedom=clusters.freedom)

    def with_variance(self, variances: Floats | float) -> "Estimates":
        """Adds to each estimate an independent error that no row shows. Cluster first."""
        added = np.eye(len(self.names)) * np.sqrt(variances)
        return replace(self, influence=np.hstack([self.influence, added]))

    def compact(self) -> "Estimates":
        """The same estimates and covariance, without a figure for each unit. Cluster first."""
        return replace(self, influence=_root(self.covariance))

    @property
    def freedoms(self) -> Floats:
        return np.broadcast_to(np.asarray(self.freedom, float), len(self.names))

    @property
    def covariance(self) -> Floats:
        return np.asarray(self.influence @ self.influence.T)

    @cached_property
    def std_errors(self) -> Floats:
        return np.asarray(np.linalg.norm(self.influence, axis=1))

    def margins(self, level: float) -> Floats:
        """Half the width of each estimate's own interval."""
        return self.std_errors * [critical_value(level, one) for one in self.freedoms]

    def interval(self, level: float) -> tuple[Floats, Floats]:
        margins = self.margins(level)
        return self.values - margins, self.values + margins

    def band(self, level: float) -> tuple[Floats, Floats]:
        """Intervals that hold all together: the sup-t band (Montiel Olea and Plagborg-Moller
        2019), kept between the pointwise intervals and Bonferroni's."""
        alpha = p_value(float(np.quantile(self._largest_errors, level)))
        return self.interval(1 - float(np.clip(alpha, (1 - level) / len(self.names), 1 - level)))

    @property
    def p_values(self) -> Floats:
        """Two-sided, against zero."""
        return np.array(list(map(p_value, self._statistics, self.freedoms)))

    @property
    def adjusted_p_values(self) -> Floats:
        """Single-step max-t (Westfall and Young 1993): below 1 - level where `band` excludes 0."""
        own = self.p_values
        as_normal = [-NormalDist().inv_cdf(max(one / 2, 1e-300)) for one in own]
        beyond = [np.count_nonzero(self._largest_errors >= one) / DRAWS for one in as_normal]
        return np.clip(beyond, own, len(own) * own)

    @property
    def joint_p_value(self) -> float:
        """Wald's test that all are zero. With finite degrees of freedom it is Hotelling's, which
        allows for the noise in the covariance, and is 1 if there are too few to test."""
        from scipy.special import chdtrc, fdtrc

        variances, axes = np.linalg.eigh(self._correlation)
        kept, freedom = variances > 1e-10, self.freedoms.min()
        if not 0 < (rank := int(kept.sum())) < freedom + 1:
            return 1.0
        wald = np.sum((self._statistics @ axes[:, kept]) ** 2 / variances[kept])
        if math.isinf(freedom):
            return float(chdtrc(rank, wald))
        return float(fdtrc(rank, freedom - rank + 1, wald * (freedom - rank + 1) / freedom / rank))

    @property
    def _statistics(self) -> Floats:
        return np.asarray(self.values / (self.std_errors + 1e-150))

    @property
    def _correlation(self) -> Floats:
        return np.asarray(self.covariance / (np.outer(self.std_errors, self.std_errors) + 1e-300))

    @cached_property
    def _largest_errors(self) -> Floats:
        """Draws of max |Z| for normal errors. The estimates are first put in order of their t
        statistics, so that their given order and units do not change the draws."""
        order = np.argsort(np.abs(self._statistics))
        signs = np.where(self.values[order] < 0, -1, 1)
        root = _root(self._correlation[order][:, order] * np.outer(signs, signs))
        draws = root @ _normal_draws(len(order)).T
        return np.asarray(np.abs(draws, out=draws).max(axis=0))


@lru_cache(maxsize=1)
def _normal_draws(count: int) -> Floats:
    return np.random.default_rng(0).standard_normal((DRAWS, count))


def _root(covariance: Floats) -> Floats:
    """R with R R' = covariance, from the symmetric square root of the correlations."""
    scales = np.sqrt(np.diag(covariance))[:, None] + 1e-150
    variances, axes = np.linalg.eigh(covariance / (scales * scales.T))
    return np.asarray(scales * (axes * np.sqrt(np.where(variances > 1e-12, variances, 0)) @ axes.T))


def critical_value(level: float, freedom: float = math.inf) -> float:
    """Half the width of an interval, in standard errors."""
    if math.isinf(freedom):
        return NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtrit  # A plain study need not wait for scipy to load.

    return float(stdtrit(freedom, (1 + level) / 2))


def p_value(statistic: float, freedom: float = math.inf) -> float:
    """Two-sided, for an estimate over its standard error."""
    if math.isinf(freedom):
        return math.erfc(abs(statistic) / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(statistic)))
