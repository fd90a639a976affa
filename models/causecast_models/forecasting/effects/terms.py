"""The terms by which an effect may vary, from history alone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv, betaln, expit, xlogy

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.effects.last_layer import EffectLayer, Terms
from causecast_models.forecasting.inputs.scales import MIN_VARIANCE
from causecast_models.forecasting.inputs.task import Task

RISKS = np.linspace(-10, 10, 401)  # The logits at which the link's slope is tabulated.


@dataclass(frozen=True)
class TermScale:
    """Centres terms on the rows that inform the effect, so that its constant is their average."""

    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, raw: Floats, weights: Floats) -> "TermScale":
        shares = weights / weights.sum()
        mean = np.array([np.vdot(shares, term) for term in np.moveaxis(raw, -1, 0)])
        variance = [np.vdot(shares, (raw[..., at] - one) ** 2) for at, one in enumerate(mean)]
        return cls(mean, np.sqrt(np.maximum(variance, MIN_VARIANCE)))

    def terms(self, raw: Floats, task: Task) -> Terms:
        """In the precision of `raw`. Each term is contiguous, as a design's columns must be."""
        degrees, limit = task.graph.degrees, task.architecture.max_modifier_z
        effect = np.empty((3 + len(self.mean), *raw.shape[:-1]), raw.dtype)
        for at, row in enumerate([2, *range(4, len(effect))]):
            np.clip((raw[..., at] - self.mean[at]) / self.sd[at], -limit, limit, out=effect[row])
        effect[0], effect[1], effect[3] = 1, 0, (effect[2] ** 2 - 1) / 2
        # With the last term, spillover may follow the number of treated neighbours or their share.
        spillover = effect[[0, 2, 0]]
        spillover[2] = (degrees / max(degrees.mean(), 1) - 1) * 3
        return Terms(np.moveaxis(effect, 0, -1), np.moveaxis(spillover, 0, -1), effect[0])


def for_probability(
    terms: Terms, risk: Floats, task: Task, dispersion: float, excess: EffectLayer
) -> Terms:
    """Add what the counts say about an effect on the probability.

    A treatment that multiplies the rate moves the logit further where the risk or the threshold is
    high, so all terms are multiplied by that slope. The effect on counts in excess of the threshold
    becomes a term, as it is independent evidence of where the effect is large.
    """
    effect, threshold = terms.effect.copy(order="K"), task.threshold
    effect[..., 1] = excess.predict(terms) - excess.effect[0]
    cap = task.architecture.max_link_slope * np.sqrt(threshold)
    return Terms(effect, terms.spillover, np.minimum(logit_slope(risk, threshold, dispersion), cap))


def logit_slope(risk: Floats, threshold: int, dispersion: float = 0) -> Floats:
    """How far the outcome's logit moves with the logarithm of the mean count."""
    return np.interp(risk, RISKS, _slopes(threshold, max(dispersion, 1e-6)))


@lru_cache(256)
def _slopes(threshold: int, dispersion: float) -> Floats:
    """With shape r and q = mean / (mean + r), P(count >= k) is the incomplete beta I_q(k, r),
    whose slope in the log mean is q^k (1 - q)^r / B(k, r)."""
    shape, chances = 1 / dispersion, expit(RISKS)
    q, rest = betaincinv(threshold, shape, chances), betaincinv(shape, threshold, 1 - chances)
    slope = np.exp(xlogy(threshold, q) + xlogy(shape, rest) - betaln(threshold, shape))
    return np.asarray(slope / (chances * (1 - chances)))


def modifiers_of(task: Task, features: Features, periods: Ints) -> Floats:
    """[period, place, term]: each type's level before these periods, and the covariates."""
    origins = periods - 1
    covariates = features.covariates[origins].sum(axis=-1)
    for index in task.known_ahead_columns:
        covariates[..., index] = features.covariates[periods, :, index].sum(axis=-1)
    return np.concatenate([features.levels[..., 1][origins], covariates], axis=-1)


def raw_terms(risk: Floats, modifiers: Floats) -> Floats:
    return np.concatenate([risk[..., None], modifiers], axis=-1)
