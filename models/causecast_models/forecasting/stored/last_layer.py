"""The first leads' effects in a model stored in format 1 or 2: one regression for the outcome's
logit and another for its log count, on the terms of `TermScale`. Nothing fits these any more."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv, betaln, expit, xlogy

from causecast_models.arrays import Z_95, Floats
from causecast_models.forecasting.effects.draws import standard_draws
from causecast_models.forecasting.effects.signals import nearby
from causecast_models.forecasting.effects.summary import EffectSummary
from causecast_models.forecasting.effects.terms import TermScale
from causecast_models.forecasting.inputs.task import Task

RISKS = np.linspace(-10, 10, 401)  # The logits at which the link's slope is tabulated.
MAX_DISPERSION = 0.1
"""Overdispersion is the variance of a hidden factor on the rate. It is capped, as a large one
reflects clustered events and not an uncertain risk."""


@dataclass(frozen=True)
class EffectLayer:
    """The posterior, on the link scale."""

    effect: Floats
    by_place: Floats
    spillover: Floats
    covariance: Floats
    place_covariance: Floats
    place_variance: Floats
    spillover_covariance: Floats
    unexplained_variance: float

    def draws(self, terms: Floats, next_door: Floats, normals: Floats) -> tuple[Floats, Floats]:
        """[draw, period, place]: the effect, and the shift when all neighbours are treated."""
        shared, beside, own = np.split(normals, np.cumsum([len(terms), len(next_door)]), 1)
        root = _cholesky(self.covariance)
        loadings = np.linalg.solve(root, self.place_covariance.T)
        left = np.maximum(self.place_variance - np.sum(loadings**2, axis=0), 0)
        own = self.by_place + shared @ loadings + own * np.sqrt(left + self.unexplained_variance)
        slopes = self.spillover + beside @ _cholesky(self.spillover_covariance).T
        effect = np.tensordot(self.effect + shared @ root.T, terms, 1) + own[:, None]
        return effect, np.tensordot(slopes, next_door, 1)


@dataclass(frozen=True)
class LeadEffect:
    """One treatment's effect at one lead."""

    scale: TermScale
    probability: EffectLayer
    count: EffectLayer
    excess: EffectLayer
    """On the count beyond the threshold, where it is reached."""
    same_period_variance: float
    """The variance that the treatment period's other events add to the outcome's logit."""
    dispersion: float
    """Of the negative binomial: the count's variance is mean + dispersion * mean^2."""
    max_link_slope: float

    def respond(
        self,
        task: Task,
        expected: Floats,
        modifiers: Floats,
        propensity: Floats,
        summary: EffectSummary,
        forced: Floats,
        draws: int,
    ) -> tuple[Floats, Floats, Floats]:
        """[draw, logit or log count, arm, period, place]: the links that history gives, and what
        `forced`, [arm, period, place], adds to them. Last is what it adds to the probability for
        the sake of hidden confounding."""
        logit, log_count = np.moveaxis(expected, -1, 0)
        terms, next_door = self.scale.terms(logit, modifiers, task)
        terms = np.insert(terms, 1, 0, axis=0)
        size, places = len(terms) + len(next_door), len(task.places)
        seed = task.options.seed, 5, task.treatment_names.index(summary.treatment)
        normals = standard_draws(1 + size + 2 * places, *seed)[:draws]
        hidden, layer, risk = np.split(normals, [1, 1 + size + places], axis=1)
        hidden = hidden[:, None] / Z_95
        risk = risk[:, None] * np.sqrt(min(self.dispersion, MAX_DISPERSION))
        baseline = logit + risk * logit_slope(logit, task.threshold), log_count + risk

        count_effect, count_spillover = self.count.draws(terms, next_door, layer)
        count_effect = count_effect + hidden * summary.count_allowance
        terms[1] = np.tensordot(self.excess.effect[1:], terms[1:], 1) + self.excess.by_place
        cap = self.max_link_slope * np.sqrt(task.threshold)
        slope = np.minimum(logit_slope(logit, task.threshold, self.dispersion), cap)
        slope /= 1 + self.same_period_variance * expit(logit) * expit(-logit)
        effect, spillover = (slope * one for one in self.probability.draws(terms, next_door, layer))
        withheld = (
            withheld_shift(baseline[0], effect, propensity),
            -np.log1p(propensity * np.expm1(count_effect)),
        )
        both = baseline, withheld, (effect, count_effect), (spillover, count_spillover)
        usual, off, on, beside = (np.stack(pair, axis=1)[:, :, None] for pair in both)
        moved = np.nan_to_num(forced - propensity)
        shifts = np.nan_to_num(off + forced * on) + beside * nearby(task.graph, moved)
        return usual, shifts, hidden[:, None] * summary.confounding_allowance * moved


def withheld_shift(baseline: Floats, effect: Floats, propensity: Floats) -> Floats:
    """The shift at which p0 and p1, mixed by the propensity e, give the usual probability p.

    With the odds ratio r, the untreated odds solve r(1 - p)o^2 + (1 - e + er - p - pr)o = p.
    """
    p, ratio = expit(baseline), np.exp(np.clip(effect, -30, 30))
    a, b = ratio * expit(-baseline), 1 - propensity - p + (propensity - p) * ratio
    root = (abs(b) + np.sqrt(b * b + 4 * a * p)) / 2
    return np.asarray(np.log(np.where(b > 0, p / root, root / a)) - baseline)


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


def _cholesky(covariance: Floats) -> Floats:
    return np.linalg.cholesky(covariance + 1e-10 * np.eye(len(covariance)))
