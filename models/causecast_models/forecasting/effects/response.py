"""How the outcome responds to one period of one treatment, from the last layer's posterior."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Z_95, Floats, Ints
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.effects.draws import standard_draws
from causecast_models.forecasting.effects.dynamics.signals import nearby
from causecast_models.forecasting.effects.dynamics.simulate import FREE
from causecast_models.forecasting.effects.last_layer import EffectLayer
from causecast_models.forecasting.effects.summary import EffectSummary
from causecast_models.forecasting.effects.terms import TermScale, for_probability, logit_slope
from causecast_models.forecasting.inputs.task import Task

MAX_DISPERSION = 0.1
"""Overdispersion is the variance of a hidden factor on the rate. It is capped, as a large one
reflects clustered events and not an uncertain risk. Checked by `benchmarks.what_if_accuracy`."""


@dataclass(frozen=True)
class Response:
    """Axes are [draw, logit or log count, period, place]."""

    graph: PlaceGraph
    propensity: Floats
    """[period, place]"""
    baseline: Floats
    """The outcome when nothing is forced."""
    withheld: Floats
    """What forcing the treatment off at a place adds there."""
    effect: Floats
    """What forcing it on adds to that."""
    spillover: Floats
    """What a place gains when all of its neighbours are treated."""
    hidden: Floats
    """[draw, 1, 1]: the allowance for hidden confounding, as a change in probability."""

    def shifts(self, forced: Ints) -> tuple[Floats, Floats]:
        """What forcing the treatment at some places, [place], adds everywhere: to the links, and
        to the probability for the sake of hidden confounding."""
        moved = (forced != FREE) * (forced - self.propensity)
        own = (forced != FREE) * (self.withheld + forced * self.effect)
        return own + self.spillover * nearby(self.graph, moved), self.hidden * moved

    def alone(self) -> tuple[Floats, Floats]:
        """`shifts` for each place by itself: its own outcomes, [draw, 2, arm, period, place], and
        the summed change next door."""
        own = [
            outcomes(self.baseline + self.withheld + arm * self.effect, self.hidden * moved)
            for arm, moved in enumerate((-self.propensity, 1 - self.propensity))
        ]
        senders, receivers = self.graph.links
        shift = self.spillover[..., receivers] / self.graph.degrees[receivers]
        off = self.baseline[..., receivers] - self.propensity[:, senders] * shift
        changes = outcomes(off + shift, 0) - outcomes(off, 0)
        return np.stack(own, axis=2), self.graph.sum_by_sender(changes)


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

    def respond(
        self,
        task: Task,
        raw: Floats,
        expected: Floats,
        propensity: Floats,
        summary: EffectSummary,
        draws: int,
    ) -> Response:
        """From `raw_terms`, and the logit and log mean that history gives, [period, place, 2]. The
        first of the draws is the estimate."""
        logit, log_count = np.moveaxis(expected, -1, 0)
        count_terms = self.scale.terms(raw, task)
        terms = for_probability(count_terms, logit, task, self.dispersion, self.excess)

        size, places = len(self.count.effect) + len(self.count.spillover), len(task.places)
        seed = task.options.seed, 5, task.treatment_names.index(summary.treatment)
        normals = standard_draws(1 + size + 2 * places, *seed)[:draws]
        hidden, layer, risk = np.split(normals, [1, 1 + size + places], axis=1)
        hidden, risk = hidden[:, None] / Z_95, risk[:, None]
        # A place's real risk on the day is not quite what its history shows.
        risk = risk * np.sqrt(min(self.dispersion, MAX_DISPERSION))
        baseline = logit + risk * logit_slope(logit, task.threshold), log_count + risk

        # The layer holds the period's other events fixed. Averaging a logistic curve over them
        # flattens it, by E[p(1 - p)] / (E[p] E[1 - p]), which is about this.
        attenuation = 1 / (1 + self.same_period_variance * expit(logit) * expit(-logit))
        effect, spillover = (attenuation * one for one in self.probability.draws(terms, layer))
        count_effect, count_spillover = self.count.draws(count_terms, layer)
        count_effect = count_effect + hidden * summary.count_allowance
        withheld = (
            withheld_shift(baseline[0], effect, propensity),
            -np.log1p(propensity * np.expm1(count_effect)),
        )
        both = baseline, withheld, (effect, count_effect), (spillover, count_spillover)
        usual, off, on, beside = (np.stack(pair, axis=1) for pair in both)
        allowance = hidden * summary.confounding_allowance
        return Response(task.graph, propensity, usual, off, on, beside, allowance)


def outcomes(links: Floats, hidden: Floats | float) -> Floats:
    """From a logit and a log count on axis 1, to a chance and a count."""
    return np.stack([expit(links[:, 0]) + hidden, np.exp(links[:, 1])], axis=1)


def withheld_shift(baseline: Floats, effect: Floats, propensity: Floats) -> Floats:
    """The shift at which p0 and p1, mixed by the propensity e, give the usual probability p.

    With the odds ratio r, the untreated odds solve r(1 - p)o^2 + (1 - e + er - p - pr)o = p.
    """
    p, ratio = expit(baseline), np.exp(np.clip(effect, -30, 30))
    a, b = ratio * expit(-baseline), 1 - propensity - p + (propensity - p) * ratio
    root = (abs(b) + np.sqrt(b * b + 4 * a * p)) / 2
    return np.asarray(np.log(np.where(b > 0, p / root, root / a)) - baseline)
