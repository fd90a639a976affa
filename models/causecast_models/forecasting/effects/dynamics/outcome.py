"""Fitting the outcome's count, the one equation in which treatments' effects are estimated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Z_95, Floats, Ints
from causecast_models.forecasting.effects.averages import time_blocks
from causecast_models.forecasting.effects.draws import posterior_draws, standard_draws
from causecast_models.forecasting.effects.dynamics.equations import (
    CountEquation,
    Equation,
    Kernels,
    kernel_terms,
    saturating,
)
from causecast_models.forecasting.effects.dynamics.proxy import ProxyTerm
from causecast_models.forecasting.effects.dynamics.rows import CountLikelihood, Rows, single
from causecast_models.forecasting.effects.dynamics.signals import counted_types, nearby
from causecast_models.progress import Progress
from causecast_models.stats.clusters import design_effect
from causecast_models.stats.mixed import (
    Group,
    Linearised,
    MixedModel,
    Posterior,
)

# Priors' standard deviations: judgements, checked by `benchmarks.plan_accuracy --development`.
EFFECT_SD, MIN_SD, DRIFT_SD = 1.5, 0.02, 0.03
"""On the link scale."""
PLACE_SD = 3.0
"""So wide that places have fixed effects. If they were shrunk, a treatment that is usual where the
outcome is usual would be confounded with the places' differences (Mundlak 1978)."""
LAG_SHARE, SPILLOVER_SD, MODIFIER_SD, RESPONSE_SD = 0.2, 0.7, 0.1, 0.2
"""As shares of the treatment's own effect."""
FAST_LAGS = 3
"""A treatment's slower averages are held near 0, as they pick up more bias than effect."""
SATURATION_MEAN, SATURATION_SD = -3.0, 2.0
"""On the logit of its share of the most that the busiest place's mean allows."""
PROXY_SHARE = 0.4, 0.25
"""The prior mean and standard deviation of `ProxyTerm`'s share, for the outcome's own past."""
LEVEL_SHARE = 0.25
"""A place's hidden level is taken to be uncertain by this share of the variation that its
history does show."""
DRIFT_SPACING, MAX_DRIFT_TERMS = 28, 48
STAGE = "Learning the dynamics"
_ESTIMATE = np.array([0])


class OutcomeRegression:
    """Its coefficients are each treatment's kernel and spillover, each one's modifiers, the shared
    columns, a drift over time that all places share, the proxy term and the saturation."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.graph = rows, rows.history.task.graph
        self.likelihood = CountLikelihood(rows.history.counts[0, rows.periods], rows.counted)
        self.proxy = ProxyTerm(rows, *PROXY_SHARE)
        self.treatments = rows.scaling.treatments(rows.lags)
        self.modifiers = rows.scaling.modifiers(rows.lags)
        self.largest_saturation = min(1, 1 / np.exp(rows.log_means(self.likelihood.counts).max()))

        count, drift = len(self.treatments), _drift_terms(len(rows.periods))
        kernel = len(self._kernel_terms[0][0])
        sizes = count * (kernel + 1), count * len(self.modifiers), len(rows.columns)
        ends = np.cumsum([*sizes, len(drift)])
        main, modifiers, self.at_columns, self.at_drift, _ = np.split(np.arange(ends[-1]), ends)
        self.at_weights, self.at_spillover = np.split(main.reshape(count, -1), [-1], axis=1)
        self.at_modifiers = modifiers.reshape(count, -1)
        self.design = np.zeros((ends[-1] + 2, *rows.counted.shape), np.float32)
        self.design[self.at_columns], self.design[self.at_drift] = rows.columns, drift[..., None]

    def fit(self, progress: Progress) -> "OutcomeFit":
        rows, count = self.rows, len(self.treatments)
        means = rows.log_means(self.likelihood.counts)
        shared, by_place = rows.start(len(self.design), self.at_columns[rows.intercept], means)
        start = shared, np.pad(by_place, ((0, 0), (0, count)))
        responses = (Group([1 + index], RESPONSE_SD) for index in range(count))
        model = MixedModel(
            list(self._groups()), [Group([0], PLACE_SD, is_learned=False), *responses]
        )
        posterior = model.fit(self._linearise, start, lambda _: progress(STAGE, 0))
        linear, doses, _ = self._predict(posterior.shared, posterior.by_place)
        saturation = self._saturation(posterior.shared)

        shared, by_place = posterior_draws(posterior.given(-1), rows.history.task.options.seed, 0)
        self._widen(shared, posterior)
        # Forecasts have the drift's mean. `Start.following` finds where it stands now.
        shared[:, self.at_columns[rows.intercept]] += shared[:, self.at_drift].mean(axis=1)
        history = np.tensordot(posterior.shared[self.at_columns], rows.columns, 1)
        hidden = standard_draws(len(means), rows.history.task.options.seed, 0, 1)
        level = LEVEL_SHARE * history.std(axis=0) * hidden
        effects = self._signal_effects(posterior.shared)
        weights = self.proxy.weights(posterior.shared[self.at_columns], effects)
        coefficients = self.proxy.folded(shared[:, self.at_columns], shared[:, -2], weights)
        equation = CountEquation(
            predictor=Equation(single(coefficients), single(by_place[:, 0] + level)),
            same_period=single(np.zeros((len(shared), count))),
            saturation=saturation,
            ceiling=float(linear.max()) + 1,
            dispersion=self.likelihood.dispersion,
            moments=self.likelihood.moments(saturating(linear, saturation), saturation),
        )
        return OutcomeFit(equation, self._kernels(shared, by_place), linear, doses[:, 0], effects)

    def _groups(self) -> Iterator[Group]:
        rows, first = self.rows, self.at_columns[0]
        yield from rows.groups(first)
        yield Group(self.at_drift, DRIFT_SD)
        yield Group([-2], self.proxy.sd, is_learned=False)
        yield Group([-1], SATURATION_SD, is_learned=False)
        for index, kernel in enumerate(self.at_weights):
            yield Group(kernel[:1], EFFECT_SD, is_learned=False)
            yield Group(kernel[1:FAST_LAGS], MIN_SD, share=LAG_SHARE, of=kernel)
            yield Group(kernel[FAST_LAGS : len(rows.lags)], MIN_SD / 2, is_learned=False)
            yield Group(kernel[len(rows.lags) :], MIN_SD, share=LAG_SHARE, of=kernel)
            yield Group(self.at_spillover[index], SPILLOVER_SD, is_learned=False)
            yield Group(self.at_modifiers[index], MODIFIER_SD)
            # Next door, an effect follows nearly the course that it takes at its own place.
            beside = first + rows.lag_columns[:, 1, len(rows.scaling.usual) + index]
            yield Group(beside, MIN_SD / 10, is_learned=False)

    def _kernels(self, shared: Floats, by_place: Floats) -> Kernels:
        at = self.at_weights, self.at_spillover[:, 0], self.at_modifiers
        weights, spillover, modifiers = (single(shared[:, one]) for one in at)
        return Kernels(weights, spillover, modifiers, single(by_place[:, 1:]))

    def _saturation(self, shared: Floats) -> float:
        return float(self.largest_saturation * expit(SATURATION_MEAN + shared[-1]))

    def _signal_effects(self, shared: Floats) -> Floats:
        """[here or next door, treatment]: a steady dose times the signal's slope in the linear
        predictor. For a Poisson count that is near its chance of being positive."""
        means = np.exp(self.rows.log_means(self.likelihood.counts))
        slopes = -np.expm1(-means) * (1 - self._saturation(shared) * means)
        steady = shared[self.at_weights].sum(axis=1) * np.average(slopes, weights=slopes)
        return np.stack([steady, steady * shared[self.at_spillover[:, 0]]])

    def _predict(self, shared: Floats, by_place: Floats) -> tuple[Floats, Floats, Floats]:
        kernels = self._kernels(shared[None], by_place.T[None])
        doses, factors = kernels.effects(_ESTIMATE, self.treatments, self.modifiers)
        linear = kernels.total(_ESTIMATE, self.graph, doses, factors)[0] + single(by_place[:, 0])
        weights = self.proxy.weights(shared[self.at_columns], self._signal_effects(shared))
        self.design[-2] = self.proxy.column(weights)
        fixed = slice(self.at_columns[0], -1)
        linear += np.tensordot(single(shared[fixed]), self.design[fixed], 1)
        return linear + self.proxy.mean * self.design[-2], doses, factors

    def _linearise(self, shared: Floats, by_place: Floats) -> Linearised:
        linear, doses, factors = self._predict(shared, by_place)
        for index, (terms, beside) in enumerate(self._kernel_terms):
            spillover = single(shared[self.at_spillover[index]])
            self.design[self.at_weights[index]] = terms * factors[index] + spillover * beside
            self.design[self.at_spillover[index]] = nearby(self.graph, doses[index])
            self.design[self.at_modifiers[index]] = self.modifiers[:, 0] * doses[index]
        saturation = self._saturation(shared)
        mean = saturating(np.minimum(linear, 25), saturation)
        slope = saturation * (1 - saturation / self.largest_saturation)
        self.design[-1] = -slope * mean / np.maximum(1 - saturation * mean, 1e-3)
        loadings = np.concatenate([np.ones_like(doses[0]), doses[:, 0]])
        return Linearised(self.design, loadings, *self.likelihood.derivatives(mean, saturation))

    @cached_property
    def _kernel_terms(self) -> list[tuple[Floats, Floats]]:
        own = (kernel_terms(lags[:, 0]) for lags in self.treatments)
        return [(terms, nearby(self.graph, terms)) for terms in own]

    def _widen(self, draws: Floats, posterior: Posterior) -> None:
        """Widen the draws in place, for the design effect and for hidden confounding."""
        model = self._linearise(posterior.shared, posterior.by_place)
        blocks = time_blocks(len(self.rows.periods))
        hidden = standard_draws(len(self.at_weights), self.rows.history.task.options.seed, 0, 2)
        for index, kernel in enumerate(self.at_weights):
            at = np.r_[kernel, self.at_spillover[index]]
            inflation = _design_effect_of_sum(model, posterior, kernel, blocks)
            draws[:, at] += (np.sqrt(inflation) - 1) * (draws[:, at] - draws[0, at])
            bias = _removed_bias(posterior, kernel, self._same_period(index))
            draws[:, kernel[0]] += bias / Z_95 * hidden[:, index]

    def _same_period(self, treatment: int) -> Ints:
        """The columns that adjust for the other events of a treatment's own period."""
        task = self.rows.history.task
        names = [task.types[index] for index in counted_types(task)]
        name = task.treatment_names[treatment]
        kept = ~np.isin(names, [name, *task.mediators_of(name)])
        return self.at_columns[self.rows.lag_columns[0, :, np.flatnonzero(kept)].ravel()]


@dataclass(frozen=True)
class OutcomeFit:
    equation: CountEquation
    kernels: Kernels
    linear: Floats
    doses: Floats
    """Both at the training rows."""
    signal_effects: Floats


def _drift_terms(periods: int) -> Floats:
    """[term, period]: a linear B-spline basis on evenly spaced knots."""
    knots = int(np.clip(periods // DRIFT_SPACING + 1, 2, MAX_DRIFT_TERMS))
    return np.maximum(1 - abs(np.linspace(0, knots - 1, periods) - np.arange(knots)[:, None]), 0)


def _design_effect_of_sum(
    model: Linearised, posterior: Posterior, summed: Ints, blocks: Ints
) -> float:
    """The design effect of these coefficients' sum, with blocks of time for clusters."""
    direction = posterior.covariance[summed].sum(axis=0)
    leverage = model.combine(direction, -posterior.coupling @ direction)
    independent = float(np.sum(model.information * leverage**2))
    return design_effect(np.sum(model.score * leverage, axis=1), blocks, independent)


def _removed_bias(posterior: Posterior, summed: Ints, dropped: Ints) -> float:
    """How far these coefficients' sum would move without the `dropped` columns, beyond chance.

    Hidden confounding is taken to be as large (Altonji, Elder and Taber 2005).
    """
    cross = posterior.covariance[summed].sum(axis=0)[dropped]
    slopes = np.linalg.solve(posterior.covariance[np.ix_(dropped, dropped)], cross)
    return float(np.sqrt(max((slopes @ posterior.shared[dropped]) ** 2 - slopes @ cross, 0)))
