"""From influences to standard errors and intervals."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Z_95, Floats
from causecast_models.effects.balance import effective_size
from causecast_models.effects.estimators.core import Estimate
from causecast_models.effects.sample import FEWEST_CLUSTERS, Sample
from causecast_models.errors import Unanswerable

FEW_EVENTS = 10


@dataclass(frozen=True)
class Interval:
    estimate: float
    ci_low: float
    ci_high: float


def margin(sample: Sample, influence: Floats) -> tuple[float, float]:
    """The standard error, and half the 95% interval: Student's on an arm's clusters, if any."""
    if sample.clusters is None:
        std_error = float(np.linalg.norm(influence))
        return std_error, Z_95 * std_error

    from scipy.special import stdtrit

    totals = np.bincount(sample.clusters, influence)
    clusters = np.count_nonzero(np.bincount(sample.clusters))
    fewest = min(len(np.unique(sample.clusters[arm])) for arm in sample.arms)
    if fewest < FEWEST_CLUSTERS // 2 or clusters < FEWEST_CLUSTERS:
        raise Unanswerable(
            "TOO_FEW_CLUSTERS",
            f"There are {clusters} clusters, and one arm is in {fewest}. Clustered errors need "
            f"{FEWEST_CLUSTERS}, with each arm in half as many.",
            field="cluster",
        )
    std_error = float(np.sqrt(totals @ totals * fewest / (fewest - 1)))
    return std_error, float(stdtrit(fewest - 1, 0.975)) * std_error


def rare_event_variance(sample: Sample, weights: Floats) -> float:
    """An arm with no events shows no variance, however few its rows. So one with few is given
    that of unseen events, enough for its interval to reach the rule of three."""
    variance = 0.0
    for arm in sample.arms if sample.is_binary else ():
        rows, risk = (
            effective_size(weights * arm),
            np.average(sample.outcome[arm], weights=weights[arm]),
        )
        if rows * min(risk, 1 - risk) < FEW_EVENTS:
            variance += (3 / Z_95 / rows) ** 2
    return variance


def ratios(sample: Sample, estimate: Estimate) -> tuple[Interval | None, Interval | None]:
    """The risk ratio and the marginal odds ratio, by the delta method on their logarithms."""
    (p0, influence0), (p1, influence1) = estimate.control, estimate.treated
    if not (sample.is_binary and min(p0, p1) > 1e-9 and max(p0, p1) < 1 - 1e-9):
        return None, None

    def interval(ratio: float, slope0: float, slope1: float) -> Interval:
        factor = np.exp(min(margin(sample, slope1 * influence1 - slope0 * influence0)[1], 100))
        return Interval(ratio, float(ratio / factor), float(ratio * factor))

    odds = p1 / (1 - p1) / (p0 / (1 - p0))
    return interval(p1 / p0, 1 / p0, 1 / p1), interval(odds, 1 / (p0 - p0**2), 1 / (p1 - p1**2))
