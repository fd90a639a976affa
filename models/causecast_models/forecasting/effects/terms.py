"""The terms by which an effect may vary, from history alone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv, betaln, expit, xlogy

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.effects.last_layer import EffectLayer, Terms
from causecast_models.forecasting.inputs.task import Task

RISKS = np.linspace(-10, 10, 401)  # The logits at which the link's slope is tabulated.


@dataclass(frozen=True)
class TermScale:
    """Centres terms on the rows that inform the effect, so that its constant is their average."""

    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, raw: Floats, weights: Floats) -> "TermScale":
        rows, shares = raw.reshape(-1, raw.shape[-1]), weights.ravel() / weights.sum()
        mean = shares @ rows
        return cls(mean, np.sqrt(np.maximum(shares @ (rows - mean) ** 2, 0.04)))

    def terms(self, raw: Floats, task: Task) -> Terms:
        degrees, limit = task.graph.degrees, task.architecture.max_modifier_z
        scores = np.clip((raw - self.mean) / self.sd, -limit, limit)
        risk = scores[..., :1]
        constant = np.ones_like(risk)
        # With this term, spillover may follow the number of treated neighbours or their share.
        degree = constant * (degrees / max(degrees.mean(), 1) - 1)[:, None] * 3
        effect = np.c_[constant, 0 * constant, risk, (risk**2 - 1) / 2, scores[..., 1:]]
        return Terms(effect, np.c_[constant, risk, degree], constant[..., 0])


def for_probability(
    terms: Terms, risk: Floats, task: Task, dispersion: float, excess: EffectLayer
) -> Terms:
    """Add what the counts say about an effect on the probability.

    A treatment that multiplies the rate moves the logit further where the risk or the threshold is
    high, so all terms are multiplied by that slope. The effect on counts in excess of the threshold
    becomes a term, as it is independent evidence of where the effect is large.
    """
    effect, threshold = terms.effect.copy(), task.options.threshold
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


def raw_terms(task: Task, features: Features, periods: Ints, risk: Floats) -> Floats:
    """[period, place, term]: the risk, each type's recent level, and the covariates."""
    origins = periods - 1
    covariates = features.covariates[origins].sum(axis=-1)
    for index in task.known_ahead_columns:
        covariates[..., index] = features.covariates[periods, :, index].sum(axis=-1)
    levels = features.levels[..., 1][origins]
    return np.concatenate([risk[..., None], levels, covariates], axis=-1)
