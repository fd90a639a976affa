"""Sample paths: joint draws of every place's coming counts.

Each count keeps its forecast distribution, and a Gaussian copula joins them. Its correlations,
between places and between leads, are those of the latest forecasts' errors.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import norm

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import TooLarge, check_range
from causecast_models.forecasting.components.distribution import Distribution
from causecast_models.forecasting.serving.live import MAX_ROWS, LiveForecaster
from causecast_models.forecasting.stored.counts import CountForecast

# Judgements, not tuned.
MAX_SCORE = 3.0
"""Errors are clipped here, in standard deviations, so that one does not decide a correlation."""
MAX_SHARED = 0.9
MEMORY = 52
"""How many earlier origins' errors give the correlations."""


def paths(
    live: LiveForecaster, n: int = 1000, locations: Sequence[str] = (), seed: int = 0
) -> pd.DataFrame:
    """`n` paths from the last complete period: one row for each path, date and place."""
    places, leads = live.located(locations), np.arange(1, live.task.options.horizon + 1)
    check_range("n", n, 1)
    check_range("seed", seed, 0)
    if (rows := n * len(places) * len(leads)) > MAX_ROWS:
        message = f"That is {rows:,} rows; the limit is {MAX_ROWS:,}."
        raise TooLarge("ANSWER_TOO_LARGE", f"{message} Ask for fewer paths or places.", field="n")
    counts = Sampler(live, np.array([live.last]), n, seed).draw(live.last, places)
    keys = live.keys(live.last + leads, leads, places)
    return pd.DataFrame(
        {
            "path": np.repeat(np.arange(n), len(places) * len(leads)),
            **{name: np.tile(keys[name], n) for name in ("date", "location")},
            "count": live.task.measured(counts.T.ravel()),
        }
    )


class Sampler:
    """Draws from any of a run of origins. Places drawn in separate calls share their paths."""

    def __init__(self, live: LiveForecaster, origins: Ints, n: int, seed: int = 0) -> None:
        self.live, self.n, self.seed, self.horizon = live, n, seed, live.task.options.horizon
        earlier = origins[:, None] - self.horizon - np.arange(MEMORY)
        self.origins = np.union1d(origins, earlier[earlier >= 0])
        # These errors only rank the draws, so they need not be from the log as it was known.
        self.predicted = live.predictions.predicted(self.origins, live.progress)
        if live.log.has_late_reports:
            self.predicted[np.searchsorted(self.origins, origins)] = live.predicted(origins)
        dates = np.minimum(self.origins[:, None] + np.arange(1, self.horizon + 1), live.last)
        counts = np.round(live.task.in_units(live.recorded[dates])).swapaxes(1, 2)
        by_origin = (
            _normal_scores(live.distribution(one), np.nan_to_num(count), ~np.isnan(count))
            for one, count in zip(self.predicted, counts, strict=True)
        )
        self.scores, self.resolved = map(np.stack, zip(*by_origin, strict=True))
        self._shared: dict[int, Floats] = {}

    def forecast(self, origin: int, places: Ints) -> Distribution | CountForecast:
        """[place, lead]"""
        return self.live.distribution(self.predicted[np.searchsorted(self.origins, origin), places])

    def draw(self, origin: int, places: Ints) -> Ints:
        """[place, lead, path]. Each count's draws are its evenly spread quantiles, in the order of
        its latent normal, so even few paths agree with the forecast (Iman and Conover 1982)."""
        order = self._latent(origin, places).argsort(axis=-1)
        levels = (np.arange(self.n) + np.random.default_rng(self.seed).random()) / self.n
        counts = np.empty(order.shape, np.int64)
        np.put_along_axis(counts, order, self.forecast(origin, places).many_quantiles(levels), -1)
        return counts

    def _latent(self, origin: int, places: Ints) -> Floats:
        """[place, lead, path]: the sum of three normal parts, of unit variance in all.

        The first is a random combination of past origins' errors, and so has their correlations.
        Small counts resolve only a share v of their latent variance, which weakens correlations
        by v^2. The second part restores that much of the shock that all places share. The third is
        independent.
        """
        known = slice(*np.searchsorted(self.origins, origin - self.horizon + 1 - np.r_[MEMORY, 0]))
        if origin not in self._shared:
            self._shared[origin] = _shared_loadings(self.scores[known], self.resolved[known])
        loadings, errors = self._shared[origin], self.scores[known][:, places]
        resolved = self.resolved[known][:, places].sum(axis=0) / MEMORY
        errors = errors * np.sqrt(resolved / (np.sum(errors**2, axis=0) + 1e-9))
        restored = (1 - resolved**2) * np.sum(loadings**2, axis=1)

        random = np.random.default_rng([self.seed, origin])
        shock = loadings @ random.standard_normal((self.horizon, self.n))
        latent = np.moveaxis(errors, 0, -1) @ random.standard_normal((len(errors), self.n))
        latent += np.sqrt(1 - resolved**2)[..., None] * shock
        rest = np.sqrt(np.maximum(1 - resolved - restored, 1e-6))
        for row, place in enumerate(places):
            own = np.random.default_rng([self.seed, origin, place + 1])
            latent[row] += rest[row, :, None] * own.standard_normal(shock.shape)
        return np.asarray(latent)


def _normal_scores(
    forecast: Distribution | CountForecast, counts: Floats, seen: Bools
) -> tuple[Floats, Floats]:
    """A count places its latent normal between two limits. Returns that truncated normal's mean,
    and the share of the unit variance that the truncation removes. Both are 0 where unreported."""
    least = norm.cdf(-MAX_SCORE)
    below = np.clip(forecast.cdf(counts - 1), 1e-12, 1 - least)
    upto = np.clip(forecast.cdf(counts), np.maximum(least, below + 1e-7), 1 - 1e-12)
    low, high, mass = ndtri(below), ndtri(upto), upto - below
    mean = (norm.pdf(low) - norm.pdf(high)) / mass
    resolved = mean**2 - (low * norm.pdf(low) - high * norm.pdf(high)) / mass
    return seen * mean, np.where(seen, np.clip(resolved, 0, 1), 0)


def _shared_loadings(scores: Floats, resolved: Floats) -> Floats:
    """[lead, factor]: a square root of the latent covariance between any two different places.

    From [origin, place, lead], by moments: two scores' covariance is that times both shares.
    """

    def across_places(values: Floats) -> Floats:
        sums, rows = values.sum(axis=1), values.reshape(-1, values.shape[-1])
        return np.asarray(sums.T @ sums - rows.T @ rows)

    covariance = across_places(scores) / (across_places(resolved) + 1)
    variances, directions = np.linalg.eigh(covariance)
    loadings = directions * np.sqrt(variances.clip(0))
    excess = np.sum(loadings**2, axis=1, keepdims=True) / MAX_SHARED
    return np.asarray(loadings / np.sqrt(np.maximum(excess, 1)))
