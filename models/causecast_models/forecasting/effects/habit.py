"""How a treatment's dose runs when nothing forces it. A plan is a departure from that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats
from causecast_models.forecasting.effects.adjustment import Adjustment
from causecast_models.forecasting.effects.controls import Regression
from causecast_models.forecasting.effects.course import Course, Nearby
from causecast_models.forecasting.effects.projections import Projections
from causecast_models.forecasting.inputs.averages import decay

PERSISTENCE_Z = 3.0
"""Below so many standard errors, what follows from a dose is taken for noise. A judgement."""


@dataclass(frozen=True)
class Habit:
    usual: Regression
    """Of the dose in each coming period, on `history_columns`."""
    seasons: tuple[int, ...]
    persistence: Floats
    """[period, here or next door]: what follows from a departure of 1. It starts with (1, 0)."""
    fading: float
    """What is left of that after each further period."""
    tilts: Floats
    """[period]: on the logit of the usual chance. A treatment that follows the risk will go where
    the outcome has turned out high, so it acts on more events than its chance alone would say."""

    @classmethod
    def fit(
        cls, adjusted: Adjustment, usual: Regression, seen: Projections, course: Course
    ) -> "Habit":
        """Doses follow earlier doses partly through the outcome. The local projections are too
        noisy to show that part, so they are shrunk toward it, and not toward 0."""
        limits = np.linalg.norm(adjusted.leverage, axis=(1, 2)) * adjusted.residuals[0].std()
        limits *= PERSISTENCE_Z

        def shrunk(prior: Floats) -> Floats:
            return np.vstack([[1, 0], (prior + _garrotte(seen.dose - prior, limits))[1:]])

        outcome = course.first(1).shifts(shrunk(0 * seen.dose)[None], seen.nearby)[0]
        persistence = shrunk(_reaction(adjusted, outcome, seen.nearby)).astype(np.float32)
        fading = float(np.clip(persistence[-1, 0], 0, 1)) ** (1 / (len(persistence) - 1))
        tilts = _tilts(adjusted, usual, course.kernel[0, 0])
        return cls(usual, adjusted.panel.seasons, persistence, fading, tilts)

    def chances(self, columns: Floats, periods: int) -> Floats:
        """`doses`, for a treatment that is on or off. Each event of the outcome counts alike."""
        chances = self.doses(columns, periods).clip(0, 1)
        tilts = self.tilts[np.minimum(np.arange(periods), len(self.tilts) - 1), None]
        return np.asarray(chances + tilts * chances * (1 - chances))

    def doses(self, columns: Floats, periods: int) -> Floats:
        """[origin, period, place]. Past the last fitted period, the last seven's mean stands in."""
        doses = self.usual.predict(columns)
        later = np.repeat(doses[-7:].mean(axis=0, keepdims=True), max(periods - len(doses), 0), 0)
        return np.concatenate([doses, later])[:periods].swapaxes(0, 1).astype(np.float64)

    def departures(self, forced: Floats, nearby: Nearby, periods: int) -> Floats:
        """[..., period, place], for so many periods, from those that are forced, or NaN. A
        forced dose is a surprise only where the earlier ones did not lead to it (McKay and Wolf
        2023).
        """
        doses = np.zeros((*forced.shape[:-2], periods, forced.shape[-1]), np.float32)
        beyond = self.fading ** np.arange(1, periods)[:, None] * self.persistence[-1]
        here, next_door = np.r_[self.persistence, beyond][:periods].T[..., None]
        for period in range(min(forced.shape[-2], periods)):
            surprise = np.nan_to_num(forced[..., period, :] - doses[..., period, :])[..., None, :]
            doses[..., period:, :] += here[: periods - period] * surprise
            doses[..., period:, :] += next_door[: periods - period] * nearby(surprise)
        return doses


def _reaction(adjusted: Adjustment, outcome: Floats, nearby: Nearby) -> Floats:
    """The doses that answer these shifts of the outcome. Both are [period, here or next door]."""
    panel, periods = adjusted.panel, np.arange(len(outcome))
    ages = periods[:, None] - periods - adjusted.treatment.first_lead - 1
    rates = decay(panel.history.task.architecture.lag_half_lives)[:, None, None]
    lags = np.r_[[ages == 0], (ages > 0) * (1 - rates) * rates ** np.maximum(ages - 1, 0)] @ outcome
    here, next_door = np.tensordot(panel.reaction(adjusted.index).T, lags, 1)
    return np.asarray(here + nearby(next_door))


def _tilts(adjusted: Adjustment, usual: Regression, effect: float) -> Floats:
    """From how the doses' surprises went with those in the count that was expected without them."""
    panel, chances = adjusted.panel, usual.predict(adjusted.panel.columns).clip(0, 1)
    later = panel.ahead(len(chances))
    log_means = panel.expected.outcomes[later, :, adjusted.treatment.first_lead, 1]
    log_means -= effect * expit(panel.expected.propensity[later, :, adjusted.index])
    weights = adjusted.weights * np.exp(panel.projection.residuals(log_means))
    excess, variance = (
        np.sum(weights * one, axis=(1, 2))
        for one in (panel.history.doses[adjusted.index, later] - chances, chances * (1 - chances))
    )
    return np.asarray(excess / (variance + 1e-9)).clip(-1, 1)


def _garrotte(values: Floats, limits: Floats) -> Floats:
    """0 within the limits, and nearly whole beyond twice them (after Breiman 1995)."""
    return np.asarray(values * (1 - np.minimum(limits / (abs(values) + 1e-12), 1) ** 4))
