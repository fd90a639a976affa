"""How the outcome, here and next door, responds to one treatment."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Z_95, Bools, Floats, Ints
from causecast_models.forecasting.effects.averages import supported
from causecast_models.forecasting.effects.terms import for_probability, logit_slope, raw_terms
from causecast_models.forecasting.serving.live import LiveForecaster

NEWTON_STEPS = 4
LARGEST_DISPERSION = 0.1  # A judgement, checked by `benchmarks.what_if_accuracy`.


@dataclass(frozen=True)
class Shifts:
    """On one link scale, [period, place]."""

    baseline: Floats
    """The outcome when nothing is forced."""
    withheld: Floats
    """What forcing the treatment off at a place adds there."""
    effect: Floats
    """What forcing it on adds to that."""
    spillover: Floats
    """What one treated neighbour adds at a place."""


@dataclass(frozen=True)
class Response:
    propensity: Floats
    supported: Bools
    logit: Shifts
    log_count: Shifts
    std_error: Floats
    """Of `logit.effect`."""
    spillover_std_error: Floats
    risk_std_error: Floats
    """Of `logit.baseline`: a place's real risk on the day is not quite what its history shows."""
    allowance: float

    @classmethod
    def of(cls, live: LiveForecaster, treatment: int, periods: Ints, lead: int) -> "Response":
        """The treatment must be one whose effects were estimated."""
        effects, graph = live.model.effects[treatment], live.task.graph
        fitted, expected = effects.leads[lead - 1], live.expected(periods)
        logit, log_count = np.moveaxis(expected.outcomes[:, :, lead].astype(np.float64), -1, 0)
        propensity = effects.propensity(expected.propensity[..., treatment])
        raw = raw_terms(live.task, live.features, periods, logit)
        count_terms, threshold = fitted.scale.terms(raw, live.task), live.task.options.threshold
        terms = for_probability(count_terms, logit, live.task, fitted.dispersion, fitted.excess)
        neighbours = np.maximum(graph.degrees, 1)

        # The layer holds the period's other events fixed. Averaging a logistic curve over them
        # flattens it, by E[p(1 - p)] / (E[p] E[1 - p]), which is about this.
        attenuation = 1 / (1 + fitted.same_period_variance * expit(logit) * expit(-logit))
        effect = attenuation * fitted.probability.mean(terms)
        count_effect = fitted.count.mean(count_terms)
        return cls(
            propensity=propensity,
            supported=supported(propensity) & effects.is_comparable,
            logit=Shifts(
                logit,
                withheld_shift(logit, effect, propensity),
                effect,
                attenuation * fitted.probability.spillover_mean(terms) / neighbours,
            ),
            log_count=Shifts(
                log_count,
                -np.log1p(propensity * np.expm1(count_effect)),
                count_effect,
                fitted.count.spillover_mean(count_terms) / neighbours,
            ),
            std_error=attenuation * np.sqrt(fitted.probability.variance(terms)),
            spillover_std_error=attenuation
            * np.sqrt(fitted.probability.spillover_variance(terms))
            / neighbours,
            risk_std_error=_risk_std_error(logit, threshold, fitted.dispersion),
            allowance=effects.summaries[lead - 1].confounding_allowance,
        )

    def probabilities(self) -> tuple[Floats, Floats]:
        off = self.logit.baseline + self.logit.withheld
        return expit(off), expit(off + self.logit.effect)

    def interval(self) -> tuple[Floats, Floats]:
        """95% limits of p1 - p0. On each side, three errors add in quadrature: the effect's, the
        baseline risk's, and the allowance for same-period confounding."""

        def change(effect_z: float, risk_z: float) -> Floats:
            effect = self.logit.effect + effect_z * self.std_error
            baseline = self.logit.baseline + risk_z * self.risk_std_error
            off = baseline + withheld_shift(baseline, effect, self.propensity)
            return np.asarray(expit(off + effect) - expit(off))

        centre = change(0, 0)
        moves = np.array([[change(z, 0), change(0, z)] for z in (-Z_95, Z_95)]) - centre
        below, above = (
            np.sqrt(np.sum(np.maximum(side, 0).max(axis=0) ** 2, axis=0) + self.allowance**2)
            for side in (-moves, moves)
        )
        return np.maximum(centre - below, -1), np.minimum(centre + above, 1)


def _risk_std_error(logit: Floats, threshold: int, dispersion: float) -> Floats:
    """Overdispersion is the variance of a hidden factor on the rate, here put on the logit scale.

    It is capped, as a large one reflects clustered events rather than an uncertain risk.
    """
    return np.asarray(np.sqrt(min(dispersion, LARGEST_DISPERSION)) * logit_slope(logit, threshold))


def withheld_shift(baseline: Floats, effect: Floats, propensity: Floats) -> Floats:
    """The shift at which p0 and p1, mixed by the propensity, give the usual probability."""
    target, shift = expit(baseline), -propensity * effect
    for _ in range(NEWTON_STEPS):
        p0, p1 = expit(baseline + shift), expit(baseline + shift + effect)
        slope = (1 - propensity) * p0 * (1 - p0) + propensity * p1 * (1 - p1)
        shift = shift - ((1 - propensity) * p0 + propensity * p1 - target) / (slope + 1e-12)
        shift = np.clip(shift, np.minimum(-effect, 0), np.maximum(-effect, 0))
    return np.asarray(shift)
