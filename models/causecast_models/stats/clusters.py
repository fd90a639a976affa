"""Clusters of dependent rows, with the small-sample corrections that their errors need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints

MIN_RESIDUAL_SHARE = 0.01
"""Bounds the correction where one cluster is nearly a whole arm. A judgement, not tuned."""


@dataclass(frozen=True)
class Clusters:
    codes: Ints
    """[row], from 0. Some codes may be unused."""
    inflation: Floats | float
    """The factor on each cluster's squared influence."""
    freedom: float
    """The degrees of freedom of Student's t."""

    @classmethod
    def of(cls, codes: Ints) -> "Clusters":
        """The usual correction for G clusters (CR1): G / (G - 1), with G - 1 degrees of freedom."""
        count = int(np.count_nonzero(np.bincount(codes)))
        return cls(codes, count / (count - 1), count - 1)

    @classmethod
    def of_arms(cls, codes: Ints, weights: Floats, arms: Sequence[Bools]) -> "Clusters":
        """For comparing the weighted means of arms, where clusters differ in size or are few.

        A cluster with the share s of an arm's weight pulls the arm's mean toward itself, so its
        residual shows only 1 - 2 s + sum(s^2) of its variance. That is undone, after Bell and
        McCaffrey (2002). The degrees of freedom are Satterthwaite's, if a cluster's level in each
        arm varies as much as a row does around it. Neither is less cautious than `of` would be
        for the arm with the fewest clusters.
        """
        fewest = min(np.count_nonzero(np.bincount(codes[arm])) for arm in arms)
        shares = [weights * arm / weights[arm].sum() for arm in arms]
        by_arm = np.array([np.bincount(codes, one) for one in shares])
        variances = np.sum(by_arm**2, axis=0) + np.bincount(codes, sum(shares) ** 2)
        shown = np.min(1 - 2 * by_arm + np.sum(by_arm**2, axis=1, keepdims=True), axis=0)
        freedom = np.clip(variances.sum() ** 2 / (variances @ variances), 1, fewest - 1)
        return cls(codes, 1 / np.clip(shown, MIN_RESIDUAL_SHARE, 1 - 1 / fewest), float(freedom))


def design_effect(scores: Floats, codes: Ints, independent: float | None = None) -> float:
    """The factor, at least 1, by which clusters raise the variance of a sum of scores.

    `scores` are [row] or [row, column], with mean zero; several columns' variances are added up.
    `independent` is the variance if rows were independent: by default, their sum of squares.
    """
    totals = (np.bincount(codes, column) for column in scores.reshape(len(scores), -1).T)
    independent = float(np.vdot(scores, scores)) if independent is None else independent
    return max(float(sum(one @ one for one in totals)) / (independent + 1e-300), 1.0)


def moulton_factor(codes: Ints, correlation: Floats | float) -> Floats:
    """The design effect 1 + (m - 1) r that an intraclass correlation r of the scores implies. For
    a slope, r is the product of its two variables' correlations (Moulton 1986)."""
    return np.asarray(1 + (mean_cluster_size(codes) - 1) * correlation)


def mean_cluster_size(codes: Ints) -> float:
    """m: the size of a random row's cluster, on average. A row of code -1 stands alone."""
    sizes = np.bincount(codes + 1)[1:]
    return float(1 + sizes @ (sizes - 1) / max(len(codes), 1))
