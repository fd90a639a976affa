"""What any comparison of arms adds to its influences: clusters, and variance that small arms hide.

`weights` are always how much each row counts within its arm.
"""

import numpy as np

from causecast_models.arrays import Z_95, Floats
from causecast_models.effects.outcome_models import LinearFit
from causecast_models.effects.sample import Sample
from causecast_models.errors import Unanswerable
from causecast_models.notes import Note
from causecast_models.stats.clusters import Clusters

# These four are judgements. The tests check the coverage that they lead to.
MIN_CLUSTERS = 10
FEW_EVENTS = 10
FEW_DEGREES_OF_FREEDOM = 10
LARGE_ARM_ROWS = 5_000


def effective_size(weights: Floats, sample: Sample | None = None) -> float:
    """Kish's effective sample size. In a trial's `sample`, a row may stand for several units."""
    each = weights / sample.trial.units if sample and sample.trial else weights
    return float(weights.sum() ** 2 / (weights @ each))


def sample_clusters(sample: Sample, weights: Floats) -> Clusters | None:
    """For `Estimates.clustered`. Too few clusters are refused."""
    if sample.clusters is None:
        return None
    clusters = np.count_nonzero(np.bincount(sample.clusters))
    fewest = min(len(np.unique(sample.clusters[arm])) for arm in sample.arms)
    if fewest < MIN_CLUSTERS // 2 or clusters < MIN_CLUSTERS:
        raise Unanswerable(
            "TOO_FEW_CLUSTERS",
            f"There are {clusters} clusters, and one arm is in {fewest}. Clustered errors need "
            f"{MIN_CLUSTERS}, with each arm in half as many. If the rows do not depend on each "
            "other, leave out cluster and say independent=True.",
            field="cluster",
        )
    return Clusters.of_arms(sample.clusters, weights, sample.arms)


def small_arm_variances(
    sample: Sample, weights: Floats, *, widen: bool = True
) -> tuple[Floats, list[Note]]:
    """[arm]: the variance to add to each arm's mean, and why. Without `widen`, it only warns."""
    rare, few = _rare_event_variances(sample, weights)
    heavy = _heavy_tail_variances(sample, weights)
    extreme = "One arm has extreme outcomes that the other is too small to rule out"
    notes = [
        Note(reason, f"{finding}{'; the interval is widened for that' * widen}.")
        for reason, added, finding in (("FEW_EVENTS", rare, few), ("HEAVY_TAILS", heavy, extreme))
        if added.any()
    ]
    return (rare + heavy) * widen, notes


def _rare_event_variances(sample: Sample, weights: Floats) -> tuple[Floats, str]:
    """An event is an outcome other than its arm's median, such as a death or a claim among zeros.

    An arm with no events has a sample variance of zero, however few its n rows are. So an arm with
    few events gets enough variance for a 95% interval to reach 3 / n events (the rule of three).
    """
    variances, is_used, finding = np.zeros(len(sample.arms)), weights != 0, ""
    for index, arm in enumerate(sample.arms):
        own, outcomes = (values.compress(arm & is_used) for values in (weights, sample.outcome))
        median = np.partition(outcomes, len(outcomes) // 2)[len(outcomes) // 2]
        rows = effective_size(weights * arm, sample)
        share = np.average(outcomes != median, weights=own)
        is_rare = rows * min(share, 1 - share) < FEW_EVENTS
        if is_rare and (share <= 0.5 or sample.has_binary_outcome):
            sizes = sample.outcome[sample.outcome != median] - median
            variances[index] = np.mean(sizes**2) * (3 / Z_95 / rows) ** 2
            count = int(np.sum((outcomes != median) == (share <= 0.5)))
            finding = f"In one arm the rows used have an unusual outcome only {count:,} times"
            if count >= FEW_EVENTS:
                finding = (
                    f"One arm's weights are so uneven that its {count:,} rows with an unusual "
                    f"outcome are worth fewer than {FEW_EVENTS}"
                )
    return variances, finding


def _heavy_tail_variances(sample: Sample, weights: Floats) -> Floats:
    """An arm of under half the largest one's size may by chance lack that one's extreme outcomes.

    A variance from n rows has 2 n / (kurtosis - 1) degrees of freedom, where the kurtosis is that
    of the largest arm's residuals. As those fall from `FEW_DEGREES_OF_FREEDOM` to zero, the small
    arm's variance is raised linearly to the largest arm's.
    """
    by_arm = [abs(weights) * arm for arm in sample.arms]
    sizes = np.array([effective_size(one, sample) for one in by_arm])
    variances = np.zeros(len(by_arm))
    is_small = (sizes > 1) & (sizes < min(sizes.max() / 2, LARGE_ARM_ROWS))
    if sample.has_binary_outcome or not is_small.any():
        return variances
    large = by_arm[sizes.argmax()]
    residuals = sample.outcome - LinearFit.of(sample, large > 0, large, 0 * large).predictions
    variance = np.average(residuals**2, weights=large)
    for index in np.flatnonzero(is_small):
        if (shortfall := variance - np.cov(residuals, aweights=by_arm[index])) > 0:
            excess = np.average((residuals**2 / variance - 1) ** 2, weights=large)
            freedom = 2 * sizes[index] / max(excess, 1e-9)
            share = max(1 - freedom / FEW_DEGREES_OF_FREEDOM, 0)
            variances[index] = share * shortfall / sizes[index]
    return variances
