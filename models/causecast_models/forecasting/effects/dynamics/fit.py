"""Fitting the dynamics: one regression for each type's next period."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import expit, logit

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.effects.draws import posterior_draws
from causecast_models.forecasting.effects.dynamics.equations import (
    CountEquation,
    Equation,
    Equations,
    TreatmentEquation,
    occurrence_columns,
    saturating,
)
from causecast_models.forecasting.effects.dynamics.outcome import (
    EFFECT_SD,
    PLACE_SD,
    STAGE,
    OutcomeFit,
    OutcomeRegression,
)
from causecast_models.forecasting.effects.dynamics.proxy import ProxyTerm
from causecast_models.forecasting.effects.dynamics.rows import CountLikelihood, Rows, single
from causecast_models.forecasting.effects.dynamics.signals import Signals, counted_types
from causecast_models.forecasting.inputs.treatments import stays_on
from causecast_models.progress import Progress, in_threads, portion
from causecast_models.stats.families import LARGEST_LOG_MEAN
from causecast_models.stats.mixed import (
    Group,
    Linearised,
    MixedModel,
    Posterior,
)

# Judgements, not tuned.
PRIOR_SPELLS = 3
"""A spell's chance of ending at each age is shrunk to the overall one by so many spells."""
OCCURRENCE_SD, OCCURRENCE_PLACE_SD, DOSE_SD = 1.0, 0.05, 0.1
PROXY_SHARE = 0.7, 0.3
"""The prior mean and standard deviation of `ProxyTerm`'s share, in another type's equation."""


def fit_equations(history: Signals, progress: Progress) -> Equations:
    rows = Rows.of(history)
    outcome = OutcomeRegression(rows).fit(portion(progress, 0, 0.4))
    progress = portion(progress, 0.4, 1)
    others = in_threads(
        [partial(_fit_count, rows, i, outcome, progress) for i in range(1, len(history.counts))]
    )
    treatments = in_threads(
        [partial(_fit_treatment, rows, i, progress) for i in range(len(history.applied))]
    )
    return Equations(
        scaling=rows.scaling,
        counts=(outcome.equation, *others),
        treatments=tuple(treatments),
        kernels=outcome.kernels,
        occurrence=_fit_occurrence(rows, outcome, progress),
    )


def _fit_count(rows: Rows, index: int, outcome: OutcomeFit, progress: Progress) -> CountEquation:
    """Its coefficients are the shared columns', this period's treatments' and the proxy term's."""
    task, width, proxy = rows.history.task, len(rows.columns), ProxyTerm(rows, *PROXY_SHARE)
    name = task.types[counted_types(task)[index]]
    causes = np.flatnonzero(
        [name in (one, *task.mediators_of(one)) for one in task.treatment_names]
    )
    applied = single(rows.history.applied[:, rows.periods])
    design, ones = np.concatenate([rows.columns, applied, applied[:1]]), np.ones_like(applied[:1])
    likelihood = CountLikelihood(rows.history.counts[index, rows.periods], rows.counted)

    def predict(shared: Floats, by_place: Floats) -> Floats:
        design[-1] = proxy.column(proxy.weights(shared, outcome.signal_effects))
        linear = np.tensordot(single(shared), design, 1) + single(by_place[:, 0])
        return np.asarray(np.minimum(linear + proxy.mean * design[-1], LARGEST_LOG_MEAN))

    def linearise(shared: Floats, by_place: Floats) -> Linearised:
        mean = saturating(predict(shared, by_place), 0)
        return Linearised(design, ones, *likelihood.derivatives(mean, 0))

    groups = [*rows.groups(), *rows.treatment_groups(), Group(width + causes, EFFECT_SD, False)]
    groups.append(Group([-1], proxy.sd, is_learned=False))
    start = rows.start(len(design), rows.intercept, rows.log_means(likelihood.counts))
    posterior = _with_intercepts(groups, PLACE_SD).fit(
        linearise, start, lambda _: progress(STAGE, 0)
    )
    linear = predict(posterior.shared, posterior.by_place)
    shared, by_place = posterior_draws(posterior, task.options.seed, 1, index)
    weights = proxy.weights(posterior.shared, outcome.signal_effects)
    coefficients = proxy.folded(shared[:, :width], shared[:, -1], weights)
    return CountEquation(
        predictor=Equation(single(coefficients), single(by_place[:, 0])),
        same_period=single(shared[:, width:-1]),
        saturation=0.0,
        ceiling=float(linear.max()) + 1,
        dispersion=likelihood.dispersion,
        moments=likelihood.moments(saturating(linear, 0), 0),
    )


def _fit_treatment(rows: Rows, index: int, progress: Progress) -> TreatmentEquation:
    history = rows.history
    applied, ages = history.applied[index, rows.periods], history.ages[index, rows.periods - 1]

    groups, seed = [*rows.groups(), *rows.treatment_groups(index)], history.task.options.seed

    def fit(counted: Bools, offset: Floats) -> Posterior:
        return _fit_logistic(rows.columns, applied, counted, offset, groups, PLACE_SD, progress)

    is_state = stays_on(history.applied[index, : history.task.train_periods])
    running = rows.counted & (ages > 0) & is_state
    off = rows.counted & ~running
    overall = logit((applied[off].sum() + 0.5) / (off.sum() + 1))
    start = _equation(fit(off, overall), seed, 2, index, offset=overall)
    if not is_state:
        return TreatmentEquation(start, None, np.zeros(0, np.float32))
    by_age = _stay_by_age(ages[running], applied[running])
    stay = fit(running, by_age[np.minimum(ages, len(by_age) - 1)])
    return TreatmentEquation(start, _equation(stay, seed, 3, index), by_age)


def _stay_by_age(ages: Ints, stayed: Bools) -> Floats:
    """A life table's log odds of going on, at each age up to the longest spell's."""
    size = ages.max(initial=0) + 1
    overall = (stayed.sum() + 0.5) / (len(stayed) + 1)
    going_on = np.bincount(ages, stayed, size) + PRIOR_SPELLS * overall
    return single(logit(going_on / (np.bincount(ages, minlength=size) + PRIOR_SPELLS)))


def _fit_occurrence(rows: Rows, outcome: OutcomeFit, progress: Progress) -> Equation:
    task = rows.history.task
    design = occurrence_columns(outcome.equation, task.threshold, outcome.linear, outcome.doses)
    occurred = rows.history.counts[0, rows.periods] >= task.threshold
    doses = [Group([column], DOSE_SD) for column in range(3, len(design))]
    groups = [Group(np.arange(3), OCCURRENCE_SD, is_learned=False), *doses]
    posterior = _fit_logistic(
        design, occurred, rows.counted, design[0], groups, OCCURRENCE_PLACE_SD, progress
    )
    return _equation(posterior, task.options.seed, 4)


def _fit_logistic(
    design: Floats,
    target: Bools,
    counted: Bools,
    offset: Floats,
    groups: Sequence[Group],
    place_sd: float,
    progress: Progress,
) -> Posterior:
    ones = np.ones_like(design[:1])

    def linearise(shared: Floats, by_place: Floats) -> Linearised:
        chance = expit(np.tensordot(single(shared), design, 1) + by_place[:, 0] + offset)
        return Linearised(
            design, ones, counted * (target - chance), counted * chance * (1 - chance)
        )

    start = np.zeros(len(design)), np.zeros((target.shape[1], 1))
    return _with_intercepts(groups, place_sd).fit(linearise, start, lambda _: progress(STAGE, 0))


def _with_intercepts(groups: Sequence[Group], place_sd: float) -> MixedModel:
    return MixedModel(groups, [Group([0], place_sd, is_learned=False)])


def _equation(posterior: Posterior, *seed: int, offset: float = 0) -> Equation:
    shared, by_place = posterior_draws(posterior, *seed)
    return Equation(single(shared), single(by_place[:, 0] + offset))
