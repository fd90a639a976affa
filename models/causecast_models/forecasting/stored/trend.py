"""The trend forecast: a regression of each lead's count on recent growth, here and everywhere.

    log E[count at t + h] = log(level at t) + log(calendar factor at t + h) + x_t . beta_h

Every term of x is a log ratio of two rates, so a wave larger than any in training is no new case.
The terms saturate and the coefficients are shrunk to zero, which damps trends.
"""

from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.components.dispersion import Dispersion, half_deviance
from causecast_models.forecasting.components.level import Level

# Judgements that bound the work.
WARM_UP = 4
STEPS, MAX_STEP = 8, 3.0
MAX_ROWS = 60_000


@dataclass(frozen=True)
class Growth:
    """What the trend forecast and the forecasting network know about how the level is moving."""

    level: Level
    factors: Floats
    """[period, place]: the calendar's. It runs past the last period."""
    seasons: Floats
    """[period, feature]: the time of year, if training had enough years."""

    def flat(self, origins: Ints, leads: Ints) -> Floats:
        """[origin, place, lead]: the log mean if the level stays where it is."""
        factors = self.factors[origins[:, None] + leads].swapaxes(1, 2)
        return np.asarray(np.log(self.level.rate[origins][..., None] * factors))


@dataclass(frozen=True)
class Trend:
    """The defaults were chosen on `benchmarks.count_accuracy --validation`."""

    coefficients: Floats | None = None
    """[column, lead], from lead 1."""
    compared: tuple[int, ...] = (0, 2, 4, 6, 8)
    """The rates of the level's bank that are compared with the level."""
    lags: tuple[int, ...] = (0, 1, 2, 4)
    saturation: float = 2.0
    season_scale: float = 0.5
    constant: float = 0.3
    """The intercept's column. As with `season_scale`, a smaller column is shrunk more."""
    half_busy: float = 20.0
    """The rate at which a place counts as half busy."""
    prior_sd: float = 0.3
    intraclass_correlation: float = 0.2
    """Of errors across busy places."""
    extra_dispersion: float = 0.05
    """Added when fitting, so that a close fit to a few waves is not overtrusted."""
    tail: float = 3.0

    def fit(self, growth: Growth, counts: Floats, reported: Bools, leads: int) -> "Trend":
        """From the periods of `counts`. A row weighs as the root of its level over its place's
        mean level, because errors at the top of a wave cost the most."""
        periods, places = counts.shape
        origins = np.arange(WARM_UP, periods - 1)
        size = min(len(origins), max(MAX_ROWS // places, 16))
        origins = origins[np.linspace(0, len(origins) - 1, size).astype(int)]
        design, rates = self.design(growth, origins).astype(np.float64), growth.level.rate[origins]
        weights, busy = np.sqrt(rates / rates.mean(axis=0)), float(self._busyness(rates).mean())
        weights /= weights.mean() * (1 + self.intraclass_correlation * (places - 1) * busy)
        offsets, coefficients = growth.flat(origins, np.arange(1, leads + 1)), []
        for lead in range(1, leads + 1):
            dates = np.minimum(origins + lead, periods - 1)
            rows = reported[dates] & (origins + lead < periods)[:, None]
            parts = design, counts[dates], offsets[..., lead - 1], weights
            coefficients.append(self._regress(*(part[rows] for part in parts)))
        return replace(self, coefficients=np.stack(coefficients, axis=-1).astype(np.float32))

    def predict(self, growth: Growth, origins: Ints) -> Floats:
        """[origin, place, lead]: the log mean."""
        assert self.coefficients is not None
        flat = growth.flat(origins, np.arange(1, self.coefficients.shape[1] + 1))
        return np.asarray(flat + self.design(growth, origins) @ self.coefficients)

    @property
    def shared_terms(self) -> int:
        return len(self.compared) + len(self.lags)

    @property
    def own_terms(self) -> int:
        return self.shared_terms + 3

    def terms(self, level: Level, origins: Ints) -> Floats:
        """[origin, place, term]: the place's own, then those of all places' total."""
        rate, averages = level.rate[origins], level.averages[origins][..., self.compared]
        earlier = np.maximum(origins[:, None] - self.lags, 0)
        own = self._log_ratios(rate, averages, level.averages[..., 1][earlier])
        shared = self._log_ratios(
            rate.sum(axis=1, keepdims=True),
            averages.sum(axis=1, keepdims=True),
            level.averages[..., 0][earlier].sum(axis=2, keepdims=True),
        )
        odd = [2 * level.held_back[origins], level.restored[origins], level.restored[earlier[:, 1]]]
        return np.concatenate([own, np.stack(odd, axis=-1), np.broadcast_to(shared, own.shape)], -1)

    def design(self, growth: Growth, origins: Ints) -> Floats:
        """[origin, place, 2 * column]: the terms, the season and a constant; then the same times
        how busy the place is, since small counts show their growth less clearly."""
        terms, seasons = self.terms(growth.level, origins), growth.seasons[origins]
        common = np.pad(
            self.season_scale * seasons, ((0, 0), (0, 1)), constant_values=self.constant
        )
        columns = np.concatenate([terms, np.repeat(common[:, None], terms.shape[1], axis=1)], -1)
        busy = self._busyness(growth.level.rate[origins])[..., None]
        return np.concatenate([columns, columns * (busy - 0.5)], axis=-1)

    def _busyness(self, rates: Floats) -> Floats:
        return rates / (rates + self.half_busy)

    def _log_ratios(self, rate: Floats, averages: Floats, lagged: Floats) -> Floats:
        """Slower and faster averages against the level, growth over three spans, and the squared
        height above the usual, since the higher a wave is the sooner it turns."""
        gaps = np.log(averages / rate[..., None])
        growth = np.log(lagged[:, :-1] / lagged[:, 1:]).swapaxes(1, 2)
        terms = self.saturation * np.tanh(np.concatenate([gaps, growth], -1) / self.saturation)
        height = np.minimum(terms[..., 3:4], 0) ** 2 / 2
        return np.concatenate([terms, height], axis=-1)

    def _regress(self, design: Floats, counts: Floats, offset: Floats, weights: Floats) -> Floats:
        """Negative binomial ridge regression by reweighted least squares. Each step also estimates
        the dispersion anew, and weighs down busy rows that fit badly, as Student's t would."""
        coefficients, dispersion = np.zeros(design.shape[1]), Dispersion.prior
        penalty = np.eye(design.shape[1]) / self.prior_sd**2
        for _ in range(STEPS):
            means = np.exp(offset + design @ coefficients)
            dispersion = Dispersion().update(counts, means, dispersion)
            misfit = 1 + half_deviance(counts, means, dispersion) / self.tail
            working = weights / (1 + (dispersion + self.extra_dispersion) * means)
            working /= misfit ** (means / (means + 5))
            information = design.T @ (design * (working * means)[:, None]) + penalty
            score = design.T @ (working * (counts - means)) - penalty @ coefficients
            step = np.linalg.solve(information, score)
            coefficients += step / max(np.abs(design @ step).max(initial=0) / MAX_STEP, 1)
        return coefficients
