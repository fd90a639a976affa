"""Later leads in a model stored in format 2: its equations run forward under several arms, with
the same random numbers in each (Robins's g-formula).

A count's signal, and a treatment that is one period's event, are drawn as normal variables with
the right mean and variance. Paths then move smoothly with the arm and the coefficients, so that a
few give an exact difference. A spell is truly on or off, since its age decides when it ends.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.effects.draws import DRAWS
from causecast_models.forecasting.effects.signals import Signals, with_neighbours
from causecast_models.forecasting.inputs.averages import decay
from causecast_models.forecasting.stored.equations import (
    Equations,
    combine,
    count_variance,
    occurrence_columns,
)
from causecast_models.forecasting.stored.last_layer import LeadEffect
from causecast_models.progress import Progress

FREE = -1
"""In an arm, a treatment that is forced neither off (0) nor on (1)."""
CELLS_PER_BATCH = 500_000
"""Of the lags, which then stay in the processor's cache."""
_ESTIMATE = np.array([0])


@dataclass(frozen=True)
class Spliced:
    """The two models of an intervention that formats 1 and 2 hold."""

    leads: tuple[tuple[LeadEffect, ...], ...]
    """For each treatment. Empty if it was too rare, or stays on and so is simulated."""
    equations: Equations | None
    """None in format 1."""
    natural_course_error: float
    """How far simulations of the training periods typically missed their total, as a log ratio."""


@dataclass(frozen=True)
class Start:
    """Where paths begin: at one origin. Axes end [1, place]."""

    origins: Ints
    """The first period to simulate."""
    lags: Floats
    ages: Ints
    level: Floats
    """Added to the outcome's linear predictor."""

    @classmethod
    def following(cls, equations: Equations, history: Signals, origin: int) -> "Start":
        """With an intercept correction where recent counts clearly differ from the model's: first
        over all places, then at each. The log ratio is shrunk as by James and Stein."""
        periods = np.arange(max(origin - equations.level_window, 1), origin + 1)
        lags, count = history.lags(periods, equations.scaling.usual), equations.counts[0]
        past, periods = lags[..., None, :-1, :], periods[:-1]
        level = np.zeros((1, lags.shape[-1]), np.float32)
        if periods.size:
            columns = equations.scaling.columns(past, history.context(periods, periods)[:, None])
            linear = equations.outcome(_ESTIMATE, history.task.graph, past, columns)[0][0]
            recency = decay(equations.level_half_life, 1.0 * (origin - periods[:, None]))
            weights, counts = history.reported[periods] * recency, history.counts[0, periods]
            limit = equations.level_z
            for axis in (None, 0):
                mean = count.mean(linear + level)
                variance = count_variance(mean, count.saturation, count.dispersion) + 1e-9
                # Residuals are winsorised, so that one burst does not shift the level.
                errors = np.clip((counts - mean) / np.sqrt(variance), -limit, limit)
                z = np.sum(weights * errors, axis) / np.sqrt(np.sum(weights**2, axis) + 1e-9)
                ratio = (np.sum(weights * counts, axis) + 0.5) / (
                    np.sum(weights * mean, axis) + 0.5
                )
                level += np.log(ratio) * np.maximum(1 - (limit / (abs(z) + 1e-9)) ** 2, 0)
        return cls(np.array([origin]), lags[..., -1:, :], history.ages[:, [origin - 1]], level)


@dataclass(frozen=True)
class Simulator:
    """`arms` are [1, arm, period, treatment, place], and all is free after their last
    period. Outcomes are [path or draw, chance or count, arm, lead, place], from lead 1."""

    equations: Equations
    history: Signals
    start: Start
    progress: Progress

    def estimate(self, arms: Ints, leads: int, paths: int = DRAWS) -> Floats:
        """The mean over paths at the posterior mode, as the only draw."""
        outcomes = self.paths(arms, leads, np.zeros(paths, int))
        return np.asarray(outcomes.mean(axis=0, keepdims=True))

    def draws(self, arms: Ints, leads: int) -> Floats:
        """The estimate, then the estimate moved by as much as each posterior draw moves one path.

        Common random numbers cancel a path's noise, so the draws show only parameter uncertainty.
        """
        at_mode = self.paths(arms, leads, np.zeros(DRAWS, int))
        estimate = at_mode.mean(axis=0, keepdims=True)
        drawn = self.paths(arms, leads, np.arange(1, DRAWS + 1))
        drawn[:, 0] += estimate[:, 0] - at_mode[:, 0]
        drawn[:, 1] *= estimate[:, 1] / at_mode[:, 1]
        return np.concatenate([estimate, drawn])

    def paths(self, arms: Ints, leads: int, draws: Ints) -> Floats:
        """One path for each of these draws of the coefficients."""
        size = max(CELLS_PER_BATCH // (self.start.lags[..., 0, :].size * arms.shape[1]), 1)
        batches = np.split(np.arange(len(draws)), range(size, len(draws), size))
        return np.concatenate([self._run(arms, leads, paths, draws[paths]) for paths in batches])

    def _run(self, arms: Ints, leads: int, paths: Ints, draws: Ints) -> Floats:
        model, task, start = self.equations, self.history.task, self.start
        arms, own = arms[0 * paths], 0 * paths
        lags, ages = start.lags[..., own, None, :], start.ages[:, own, None]
        origins, level = start.origins[own], start.level[own, None]
        noise = _noise(task.options.seed, paths, (leads, *lags.shape[2:3], lags.shape[-1]))
        outcomes = np.empty((len(paths), 2, arms.shape[1], leads, lags.shape[-1]), np.float32)
        for step in range(leads + 1):
            self.progress("Simulating", step / (leads + 1))
            context = self.history.context(origins + step, origins)[:, :, None]
            columns = model.scaling.columns(lags, context)
            linear, doses = model.outcome(draws, task.graph, lags, columns)
            mean = model.counts[0].mean(linear := linear + level)
            if step:
                terms = occurrence_columns(model.counts[0], task.threshold, linear, doses)
                outcomes[:, 0, :, step - 1] = expit(
                    terms[0] + model.occurrence.linear(draws, terms)
                )
                outcomes[:, 1, :, step - 1] = mean
            if step < leads:
                forced = (
                    arms[:, :, step] if step < arms.shape[2] else np.full_like(arms[:, :, 0], FREE)
                )
                signals = self._signals(draws, columns, ages, mean, forced, noise[step])
                ages = (ages + 1) * (signals[len(model.counts) :] > 0.5)
                if not step:  # Until now, the arms were alike.
                    lags = np.repeat(lags, arms.shape[1], axis=-2)
                self.history.advance(lags, with_neighbours(task.graph, signals))
        return outcomes

    def _signals(
        self, draws: Ints, columns: Floats, ages: Ints, mean: Floats, forced: Ints, noise: Floats
    ) -> Floats:
        """[signal, path, arm, place]: one period's, given the outcome's mean."""
        model, counted = self.equations, len(self.equations.counts)
        signals = np.empty((len(noise), *forced[:, :, 0].shape), np.float32)
        for index, equation in enumerate(model.treatments):
            chance, z = equation.chance(draws, columns, ages[index]), noise[counted + index]
            if equation.stay is None:
                free = chance + np.sqrt(chance * (1 - chance)) * z
            else:
                free = ndtr(z) < chance
            signals[counted + index] = np.where(
                forced[:, :, index] == FREE, free, forced[:, :, index]
            )
        for index, count in enumerate(model.counts):
            if index:
                linear = count.predictor.linear(draws, columns)
                mean = count.mean(linear + combine(count.same_period[draws], signals[counted:]))
            signals[index] = count.signal(mean, noise[index]) - model.scaling.usual[index]
        return signals


def _noise(seed: int, paths: Ints, shape: tuple[int, ...]) -> Floats:
    """[step, signal, path, 1, place], in antithetic pairs of paths. A path's first steps are the
    same however far it is followed, and whichever others run beside it."""
    pairs = {
        pair: np.random.default_rng([seed, pair]).standard_normal(shape, np.float32)
        for pair in set((paths // 2).tolist())
    }
    return np.stack([pairs[path // 2] * (-1) ** path for path in paths.tolist()], 2)[..., None, :]
