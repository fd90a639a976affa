"""Each place's level, by an adaptive filter that down-weights an outlier until the next count
confirms it.

A bank of exponentially weighted rates runs at each place, from the last count alone to a long
average. The level is their geometric mean, weighted by how well each has lately predicted the
next count. It is thus a long average where counts are steady, and the latest count in a wave or
after a break.
"""

from dataclasses import dataclass, field

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.forecasting.components.dispersion import (
    Dispersion,
    half_deviance,
    robust,
    z_score,
)
from causecast_models.forecasting.inputs.averages import MovingAverages, accumulate, decay


@dataclass(frozen=True)
class Level:
    """Axes are [period, place, ...]. Rates are counts divided by the calendar's factor."""

    rate: Floats
    averages: Floats
    """[..., half-life]: the bank of rates."""
    dispersion: Floats
    """Of the next count around the level."""
    cleaned: Floats
    """The count after down-weighting an outlier, or the expected one if none was reported."""
    held_back: Floats
    """The log ratio of this period's count to the cleaned one: 0 unless it was an outlier."""
    restored: Floats
    """How much of the previous period's `held_back` this period confirmed."""


@dataclass(frozen=True)
class LevelFilter:
    """It learns as it runs, so there is nothing to fit beforehand. The defaults were chosen on
    `benchmarks.count_accuracy --validation`, where nearby values score alike."""

    half_lives: tuple[float, ...] = (0.01, 0.5, 1, 2, 4, 8, 16, 32, 128)
    error_half_life: float = 16
    """Of the errors that weigh the bank and measure the dispersion."""
    outlier_z: tuple[float, float] = (3.0, 4.5)
    """Between these z-scores a count goes from its full weight to none."""
    confirming_z: float = 2.0
    """The next count begins to confirm an outlier here, and does so wholly at 1 more."""
    max_shared_change: float = 0.4
    """A change in the log count up to this is no outlier at one place if most places show it."""
    tail: float = 4.0
    max_reset_half_life: float = 8
    """Rates up to this restart from a confirmed break. Slower ones remember the earlier level."""
    prior_events: float = 0.5
    dispersion: Dispersion = field(default_factory=Dispersion)

    def predict(
        self, counts: Floats, reported: Bools, factors: Floats, state: "LevelState | None" = None
    ) -> Level:
        """All are [period, place]. Row t of the result depends only on rows up to t. A `state`
        that has taken in earlier periods carries on from them."""
        state = state or LevelState(self, counts.shape[1])
        rate, dispersion, held_back, restored = np.zeros((4, *counts.shape), np.float32)
        averages = np.empty((*counts.shape, len(self.half_lives)), np.float32)
        cleaned = np.empty(counts.shape)
        for period, (count, seen) in enumerate(zip(counts, reported, strict=True)):
            cleaned[period], restored[period] = state.update(count, seen, factors[period])
            held_back[period], dispersion[period] = seen * state.held_log, state.dispersion
            rate[period], averages[period] = state.rate, state.rates.T
        return Level(rate, averages, dispersion, cleaned, held_back, restored)


class LevelState:
    """Axes are [half-life, place] or [place]. It stands still without a report."""

    def __init__(self, settings: LevelFilter, places: int) -> None:
        self.settings, self.bank = settings, MovingAverages(settings.half_lives, (places,))
        self.rates: Floats = np.full_like(self.bank.total, settings.prior_events)
        self.prior, self.rate, self.loss = self.rates, self.rates[0], np.zeros_like(self.rates)
        self.moments = MovingAverages([settings.error_half_life], (places,))
        self.dispersion: Floats = np.full(places, settings.dispersion.prior)
        self.outlier, self.held, self.held_log = np.zeros((3, places))
        """How far the last count was an outlier, from -1 to 1, and what was held back of it."""

    def update(self, count: Floats, seen: Bools, factor: Floats) -> tuple[Floats, Floats]:
        """Take one period's counts, and return `Level.cleaned` and `Level.restored`."""
        settings, bank = self.settings, self.bank
        expected, has_past = self.rate * factor, seen & (bank.weight[-1] > 0)
        usual = expected * np.exp(self._shared_change(count[has_past], expected[has_past]))
        z, (low, high) = has_past * z_score(count, usual, self.dispersion), settings.outlier_z

        confirmed = (self.outlier * z > 0) * _ramp(abs(z) - settings.confirming_z)
        outlier = _ramp((abs(z) - low) / (high - low))
        held_log = outlier * (1 - confirmed * abs(self.outlier)) * np.log((count + 1) / (usual + 1))
        cleaned = np.where(seen, count + (count + 1) * np.expm1(-held_log), expected).clip(0)
        if (restored := confirmed * self.held_log).any():
            self._restart(confirmed)

        errors = robust(half_deviance(cleaned, self.rates * factor, self.dispersion), settings.tail)
        accumulate(self.loss, has_past * errors, decay(settings.error_half_life), seen)
        weights, terms = settings.dispersion.moments(z, expected, self.dispersion)
        self.moments.add(has_past * terms, seen, has_past * weights)
        self.dispersion = settings.dispersion.estimate(self.moments.total, self.moments.weight)[0]
        bank.add(cleaned, seen, factor)
        self.held = np.where(seen, count - cleaned, self.held)
        self.held_log = np.where(seen, held_log, self.held_log)
        self.outlier = np.where(seen, np.sign(z) * outlier, self.outlier)

        overall = (bank.total[-1] + settings.prior_events) / np.maximum(bank.weight[-1], 1)
        slower = np.vstack([np.where(has_past, self.rates[1:], overall), overall])
        self.prior = np.where(seen, slower, self.prior)
        self.rates = self._posterior_rates()
        weights = np.exp(self.loss.min(axis=0) - self.loss)
        self.rate = np.exp((weights * np.log(self.rates)).sum(axis=0) / weights.sum(axis=0))
        return cleaned, restored

    def _shared_change(self, counts: Floats, expected: Floats) -> float:
        """The places' median log ratio of count to expectation, up to a limit."""
        changes = np.sort(np.log((counts + 5) / (expected + 5)))
        limit = self.settings.max_shared_change
        middle = [(len(changes) - 1) // 2, len(changes) // 2]
        return min(max(float(changes[middle].mean()), -limit), limit) if len(changes) else 0

    def _restart(self, confirmed: Floats) -> None:
        """Give back what was held back, and move the fast rates to the fastest."""
        bank, settings = self.bank, self.settings
        bank.total = (bank.total + confirmed * self.held).clip(0)
        is_fast = np.array(settings.half_lives)[:, None] <= settings.max_reset_half_life
        for sums in (bank.total, bank.weight):
            sums += is_fast * confirmed * abs(self.outlier) * (sums[0] - sums)  # noqa: PLW2901
        self.rates = self._posterior_rates()

    def _posterior_rates(self) -> Floats:
        """Each is a gamma posterior mean, with the next slower rate as its prior mean."""
        events = self.settings.prior_events
        return np.asarray((self.bank.total + events) / (self.bank.weight + events / self.prior))


def _ramp(values: Floats) -> Floats:
    return np.asarray(np.minimum(np.maximum(values, 0), 1))
