"""From influences to standard errors and intervals."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Z_95, Floats, Ints
from causecast_models.effects.binary.balance import effective_size
from causecast_models.effects.binary.estimators.core import Estimate, LinearFit
from causecast_models.effects.binary.sample import FEWEST_CLUSTERS, Sample
from causecast_models.errors import Unanswerable

FEW_EVENTS = 10
LEAST_SHOWN = 0.01
FEW_DEGREES = 10
MOST_DOUBTED_ROWS = 5_000


@dataclass(frozen=True)
class Interval:
    estimate: float
    ci_low: float
    ci_high: float


def margin(sample: Sample, influence: Floats, weights: Floats) -> tuple[float, float]:
    """The standard error, and half the 95% interval: Student's, if there are clusters."""
    if sample.clusters is None:
        std_error = float(np.linalg.norm(influence))
        return std_error, Z_95 * std_error

    from scipy.special import stdtrit

    clusters = np.count_nonzero(np.bincount(sample.clusters))
    fewest = min(len(np.unique(sample.clusters[arm])) for arm in sample.arms)
    if fewest < FEWEST_CLUSTERS // 2 or clusters < FEWEST_CLUSTERS:
        raise Unanswerable(
            "TOO_FEW_CLUSTERS",
            f"There are {clusters} clusters, and one arm is in {fewest}. Clustered errors need "
            f"{FEWEST_CLUSTERS}, with each arm in half as many.",
            field="cluster",
        )
    shown, freedom = _weigh_clusters(sample, sample.clusters, weights)
    totals = np.bincount(sample.clusters, influence)
    std_error = float(np.sqrt(np.sum(totals**2 / np.minimum(shown, 1 - 1 / fewest))))
    return std_error, float(stdtrit(np.clip(freedom, 1, fewest - 1), 0.975)) * std_error


def _weigh_clusters(sample: Sample, clusters: Ints, weights: Floats) -> tuple[Floats, float]:
    """How much of each cluster's variance its residuals show, and Satterthwaite's degrees of
    freedom. A large cluster pulls its arm's mean toward itself, and then is most of the error.

    Both take a cluster's level in each arm to vary as much as a row does around it.
    """
    shares = [weights * arm / weights[arm].sum() for arm in sample.arms]
    by_arm = np.array([np.bincount(clusters, one) for one in shares])
    variances = np.sum(by_arm**2, axis=0) + np.bincount(clusters, sum(shares) ** 2)
    shown = 1 - 2 * by_arm + np.sum(by_arm**2, axis=1, keepdims=True)
    freedom = variances.sum() ** 2 / (variances @ variances)
    return np.maximum(shown.min(axis=0), LEAST_SHOWN), float(freedom)


def rare_event_variance(sample: Sample, weights: Floats) -> float:
    """An event is a row whose outcome is not its arm's usual one: a death, or a claim among zeros.

    An arm with none shows no variance, however few its rows. So one with few is given that of
    unseen events, enough for its interval to reach the rule of three.
    """
    variance, is_used = 0.0, weights != 0
    for arm in sample.arms:
        own, outcomes = (values.compress(arm & is_used) for values in (weights, sample.outcome))
        usual = np.partition(outcomes, len(outcomes) // 2)[len(outcomes) // 2]
        rows, share = effective_size(own), np.average(outcomes != usual, weights=own)
        if (share <= 0.5 or sample.is_binary) and rows * min(share, 1 - share) < FEW_EVENTS:
            sizes = sample.outcome[sample.outcome != usual] - usual
            variance += np.mean(sizes**2) * (3 / Z_95 / rows) ** 2
    return variance


def unseen_tail_variance(sample: Sample, weights: Floats) -> float:
    """Likewise, an arm of under half the other's size may by luck lack that one's extremes.

    At its residuals' kurtosis, n rows know their variance to 2 n / (kurtosis - 1) degrees of
    freedom. The fewer those are, the more of the larger arm's variance stands in for theirs.
    """
    small, large = sorted((abs(weights) * arm for arm in sample.arms), key=effective_size)
    rows, other_rows = effective_size(small), effective_size(large)
    if sample.is_binary or not 1 < rows < min(other_rows / 2, MOST_DOUBTED_ROWS):
        return 0
    residuals = sample.outcome - LinearFit.of(sample, large > 0, large, 0 * large).predictions
    own = np.cov(residuals, aweights=small)
    if (variance := np.average(residuals**2, weights=large)) <= own:
        return 0
    excess = np.average((residuals**2 / variance - 1) ** 2, weights=large)
    return float(max(1 - 2 * rows / max(excess, 1e-9) / FEW_DEGREES, 0) * (variance - own) / rows)


def ratios(sample: Sample, estimate: Estimate) -> tuple[Interval | None, Interval | None]:
    """The risk ratio and the marginal odds ratio, by the delta method on their logarithms."""
    (p0, influence0), (p1, influence1) = estimate.control, estimate.treated
    if not (sample.is_binary and min(p0, p1) > 1e-9 and max(p0, p1) < 1 - 1e-9):
        return None, None

    def interval(ratio: float, slope0: float, slope1: float) -> Interval:
        influence = slope1 * influence1 - slope0 * influence0
        factor = np.exp(min(margin(sample, influence, estimate.weights)[1], 100))
        return Interval(ratio, float(ratio / factor), float(ratio * factor))

    odds = p1 / (1 - p1) / (p0 / (1 - p0))
    return interval(p1 / p0, 1 / p0, 1 / p1), interval(odds, 1 / (p0 - p0**2), 1 / (p1 - p1**2))
