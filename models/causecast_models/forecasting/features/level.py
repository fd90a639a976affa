"""Following each place's level: robust to one odd period, and convinced by a second.

A bank of exponentially weighted rates runs at each place, from the last count alone to a long
average. The level is their geometric mean, weighted by how well each has lately predicted the
next count. It is thus a long average where counts are steady, and the latest count in a wave or
after a break. A count far outside the usual noise is held back, and restored if the next agrees.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats

# Chosen on `benchmarks.count_accuracy --validation`, where nearby values score alike. The trend's
# stored coefficients refer to this filter, so a change needs a field in `Architecture`.
HALF_LIVES = np.array([0.01, 0.5, 1, 2, 4, 8, 16, 32, 128])
FORGETTING = 0.5 ** (1 / 16)
"""Of the errors that weigh the bank and measure the noise."""
ODD_FROM, ODD_BY = 3.0, 4.5
"""Between these z-scores a count goes from being believed to being wholly held back."""
CONFIRMED_FROM = 2.0
MAX_SHARED_CHANGE = 0.4
"""A change in the log count up to this is no surprise at one place if most places show it."""
TAIL = 4.0
RESET = HALF_LIVES[:, None] <= 8
"""These rates restart from a confirmed break. The slower ones remember the level before it."""
PRIOR_EVENTS = 0.5
PRIOR_DISPERSION, PRIOR_WEIGHT = 0.3, 0.05


@dataclass(frozen=True)
class Level:
    """Axes are [period, place, ...]. Rates are counts divided by the calendar's factor."""

    rate: Floats
    averages: Floats
    """[..., half-life]: the bank of rates."""
    dispersion: Floats
    """Of the next count around the level."""
    cleaned: Floats
    """The count as it was believed at the time, or the expected one if none was reported."""
    held_back: Floats
    """The log ratio of this period's count to the cleaned one: 0 unless it was odd."""
    restored: Floats
    """How much of the previous period's `held_back` this period confirmed."""


def follow_level(counts: Floats, reported: Bools, factors: Floats) -> Level:
    """All are [period, place]. Row t of the result depends only on rows up to t."""
    bank = _Bank(counts.shape[1])
    rate, dispersion, held_back, restored = np.zeros((4, *counts.shape), np.float32)
    averages = np.empty((*counts.shape, len(HALF_LIVES)), np.float32)
    cleaned = np.empty(counts.shape)
    for period, count in enumerate(counts.astype(np.float64)):
        seen = reported[period]
        cleaned[period], restored[period] = bank.update(count, seen, factors[period])
        held_back[period] = seen * bank.held_log
        rate[period], averages[period], dispersion[period] = bank.rate, bank.rates.T, bank.noise
    return Level(rate, averages, dispersion, cleaned, held_back, restored)


class _Bank:
    """The filter's state, [half-life, place] or [place]. It stands still without a report."""

    def __init__(self, places: int) -> None:
        self.decay = 0.5 ** (1 / HALF_LIVES[:, None])
        self.events, self.exposure, self.loss = np.zeros((3, len(HALF_LIVES), places))
        self.rates: Floats = np.full_like(self.events, PRIOR_EVENTS)
        self.prior = self.rates
        self.rate, self.noise = self.rates[0], np.full(places, PRIOR_DISPERSION)
        self.excess, self.information = np.zeros((2, places))
        self.oddness, self.held, self.held_log = np.zeros((3, places))

    def update(self, count: Floats, seen: Bools, factor: Floats) -> tuple[Floats, Floats]:
        """Take one period's counts, and return `Level.cleaned` and `Level.restored`."""
        expected, has_past = self.rate * factor, seen & (self.exposure[-1] > 0)
        changes = np.sort(np.log((count + 5) / (expected + 5))[has_past])
        median = changes[[(len(changes) - 1) // 2, len(changes) // 2]].mean() if len(changes) else 0
        usual = expected * np.exp(min(max(median, -MAX_SHARED_CHANGE), MAX_SHARED_CHANGE))
        z = has_past * z_score(count, usual, self.noise)

        confirmed = (self.oddness * z > 0) * _ramp(abs(z) - CONFIRMED_FROM)
        oddness = _ramp((abs(z) - ODD_FROM) / (ODD_BY - ODD_FROM))
        held_log = oddness * (1 - confirmed * abs(self.oddness)) * np.log((count + 1) / (usual + 1))
        cleaned = np.where(seen, count + (count + 1) * np.expm1(-held_log), expected).clip(0)
        restored = confirmed * self.held_log
        if restored.any():
            self.events = (self.events + confirmed * self.held).clip(0)
            reset = RESET * confirmed * abs(self.oddness)
            self.events += reset * (self.events[0] - self.events)
            self.exposure += reset * (self.exposure[0] - self.exposure)
            self.rates = self._posterior_rates()

        forgetting, decay = np.where(seen, FORGETTING, 1), np.where(seen, self.decay, 1)
        errors = robust(half_deviance(cleaned, self.rates * factor, self.noise), TAIL)
        self.loss = forgetting * self.loss + has_past * errors
        information, excess = dispersion_moments(z, expected, self.noise)
        self.excess = forgetting * self.excess + has_past * excess
        self.information = forgetting * self.information + has_past * information
        self.noise = dispersion_from(self.excess, self.information)
        self.events = decay * self.events + seen * cleaned
        self.exposure = decay * self.exposure + seen * factor
        self.held = np.where(seen, count - cleaned, self.held)
        self.held_log = np.where(seen, held_log, self.held_log)
        self.oddness = np.where(seen, np.sign(z) * oddness, self.oddness)

        overall = (self.events[-1] + PRIOR_EVENTS) / np.maximum(self.exposure[-1], 1)
        slower = np.vstack([np.where(has_past, self.rates[1:], overall), overall])
        self.prior = np.where(seen, slower, self.prior)
        self.rates = self._posterior_rates()
        weights = np.exp(self.loss.min(axis=0) - self.loss)
        self.rate = np.exp((weights * np.log(self.rates)).sum(axis=0) / weights.sum(axis=0))
        return cleaned, restored

    def _posterior_rates(self) -> Floats:
        """Each is a gamma posterior mean, with the next slower rate as its prior mean."""
        return (self.events + PRIOR_EVENTS) / (self.exposure + PRIOR_EVENTS / self.prior)


def z_score(counts: Floats, means: Floats, dispersion: Floats | float) -> Floats:
    """The residual on the scale that gives a negative binomial unit variance (Anscombe 1948)."""
    observed, expected = (np.arcsinh(np.sqrt(dispersion * (x + 3 / 8))) for x in (counts, means))
    return np.asarray(2 * (observed - expected) / np.sqrt(dispersion))


def half_deviance(counts: Floats, means: Floats, dispersion: Floats | float) -> Floats:
    """The negative binomial's loss in log likelihood from forecasting `means`, not `counts`."""
    shape = 1 / dispersion
    own = counts * np.log(np.maximum(counts, 1e-9) / means)
    return np.asarray(own - (counts + shape) * np.log1p((counts - means) / (means + shape)))


def robust(loss: Floats, tail: float) -> Floats:
    """Past `tail`, a loss grows only as its log, as under Student's t."""
    return np.asarray(tail * np.log1p(loss / tail))


def dispersion_moments(
    z: Floats, means: Floats, dispersion: Floats | float
) -> tuple[Floats, Floats]:
    """Each row's weight, and its weighted estimate of the dispersion. Small counts tell little."""
    weights = (means / (means + 10)) ** 2
    return weights, weights * (
        np.minimum(z * z, ODD_FROM**2) * (1 / means + dispersion) - 1 / means
    )


def dispersion_from(excess: Floats, information: Floats) -> Floats:
    """From the sums of `dispersion_moments`."""
    estimate = (excess + PRIOR_WEIGHT * PRIOR_DISPERSION) / (information + PRIOR_WEIGHT)
    return np.asarray(np.minimum(np.maximum(estimate, 1e-4), 3))


def _ramp(values: Floats) -> Floats:
    return np.asarray(np.minimum(np.maximum(values, 0), 1))
