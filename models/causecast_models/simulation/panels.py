"""Panels of units by periods in which the effect of a treatment is known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from causecast_models.arrays import Bools, Floats


class KnownPanel(NamedTuple):
    rows: pd.DataFrame
    """unit, time, treated, y, and x, which is fixed for each unit."""
    effect: float
    """The true mean effect on the treated unit-periods."""


def level_panel(
    starts: Sequence[int],
    controls: int = 40,
    periods: int = 16,
    *,
    effect: float = 1.0,
    growth: float = 0.0,
    drift: float = 0.0,
    confounding: float = 0.0,
    factor: float = 0.0,
    length: int | None = None,
    seed: int = 0,
) -> KnownPanel:
    """One treated unit for each of `starts`, with noise of variance 1 that persists.

    The effect rises by `growth` a period, and lasts for `length` periods or to the end. Three
    things break parallel trends: treated units `drift` by so much a period; x, which is higher in
    them, has a trend of `confounding`; and units follow a common `factor`, each to its own degree.
    """
    rng = np.random.default_rng(seed)
    lags, treated = _timing(starts, controls, periods, length)
    time, is_treated = np.arange(periods)[:, None], treated.any(axis=0)
    x = np.asarray(rng.normal(size=treated.shape[1]) + 0.5 * is_treated)
    untreated = (
        rng.normal(0, 2, len(x))
        + rng.normal(size=(periods, 1)).cumsum(axis=0)
        + time * (drift * is_treated + confounding * x)
        + factor * rng.normal(size=(periods, 1)).cumsum(axis=0) * rng.normal(size=len(x))
        + _persistent_noise(rng, treated.shape)
    )
    effects = treated * (effect + growth * lags)
    return KnownPanel(_rows(treated, untreated + effects, x), float(effects[treated].mean()))


def count_panel(
    starts: Sequence[int],
    controls: int = 40,
    periods: int = 16,
    *,
    ratio: float = 0.7,
    treated_size: float = 1.0,
    length: int | None = None,
    seed: int = 0,
) -> KnownPanel:
    """Counts near 20 in places of very unequal size, which all double over the panel. Treatment
    multiplies the rate by `ratio`, in places that are `treated_size` times as large."""
    rng = np.random.default_rng(seed)
    _, treated = _timing(starts, controls, periods, length)
    x = rng.normal(size=treated.shape[1]) + np.log(treated_size) * treated.any(axis=0)
    season = np.linspace(0, np.log(2), periods) + rng.normal(0, 0.1, periods)
    rates = 20 * np.exp(x + season[:, None] + 0.1 * _persistent_noise(rng, treated.shape))
    counts = rng.poisson(rates * np.where(treated, ratio, 1))
    return KnownPanel(_rows(treated, counts, x), float((ratio - 1) * rates[treated].mean()))


def shops() -> pd.DataFrame:
    """Two years of 80 shops in 20 towns. A refit, in three waves, adds 2 to a month's sales."""
    rows = level_panel([8] * 12 + [12] * 12 + [16] * 12, 44, 24, effect=2).rows
    return pd.DataFrame(
        {
            "shop": rows["unit"].map("shop-{:02}".format),
            "town": (rows["unit"] // 4).map("town-{:02}".format),
            "month": np.datetime_as_string(np.datetime64("2023-01") + rows["time"].to_numpy()),
            "refitted": rows["treated"],
            "sales": (50 + rows["y"]).round(2),
            "floor_area": (200 + 40 * rows["x"]).round(),
        }
    )


def _timing(
    starts: Sequence[int], controls: int, periods: int, length: int | None
) -> tuple[Floats, Bools]:
    lags = np.arange(periods)[:, None] - np.r_[starts, np.full(controls, periods)]
    return lags, (lags >= 0) & (lags < (length or periods))


def _persistent_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Autoregressive, with a correlation of 0.5 from one period to the next."""
    noise = rng.normal(size=shape)
    for period in range(1, len(noise)):
        noise[period] = 0.5 * noise[period - 1] + np.sqrt(0.75) * noise[period]
    return noise


def _rows(treated: Bools, outcome: Floats, x: Floats) -> pd.DataFrame:
    time, unit = np.indices(treated.shape).reshape(2, -1)
    columns = {"unit": unit, "time": time, "treated": treated.ravel().astype(int)}
    return pd.DataFrame({**columns, "y": outcome.ravel(), "x": x[unit]})
