"""Panels, cross-sections and series with a known effect, for `impact_coverage` and the tests.

Sizes vary a hundredfold, there is a season of 12 periods, and errors last. Each gives its rows, the
true mean effect on the treated cells, and the options of the call.
"""

import numpy as np
import pandas as pd


def lasting(rng, shape, correlation=0.7):
    """Autoregressive noise of variance 1, along the first axis."""
    noise = rng.normal(size=shape)
    for period in range(1, len(noise)):
        noise[period] = (
            correlation * noise[period - 1] + (1 - correlation**2) ** 0.5 * noise[period]
        )
    return noise


def season(rng, periods):
    """A wave, a peak in every twelfth period, and a drift."""
    time = np.arange(periods)
    return 0.2 * np.sin(time * np.pi / 6 + rng.uniform(0, 7)) + 0.2 * (time % 12 == 11) + time / 500


def as_rows(treated, outcome, **columns):
    time, unit = np.indices(treated.shape).reshape(2, -1)
    columns = {name: np.broadcast_to(one, treated.shape).ravel() for name, one in columns.items()}
    cells = {"unit": unit, "time": time, "treated": 1 * treated.ravel(), "y": outcome.ravel()}
    return pd.DataFrame(cells | columns)


def panel(
    seed,
    treated,
    kind="revenue",
    leave=False,
    staggered=False,
    amount="",
    weights=False,
    controls=40,
    periods=24,
):
    """`kind` is revenue or counts, which move in proportion, or scores, which move by equal amounts
    with noise that grows with size. An `amount` is a "dose" that stays on, or a "price" that moves
    in every unit. A quarter of the units may `leave`, the large more often."""
    rng, shape = np.random.default_rng(seed), (periods, treated + controls)
    sizes, time = 10 * 100 ** rng.random(shape[1]), np.arange(periods)[:, None]
    starts = periods - np.resize([10, 7, 4] if staggered else [6], treated)
    doses = time >= np.r_[starts, np.full(controls, periods)]
    if amount:
        doses = (
            doses * rng.uniform(0.5, 2, shape[1]) if amount == "dose" else 5 + lasting(rng, shape)
        )
    common, noise = season(rng, periods)[:, None], lasting(rng, shape)
    if kind == "scores":
        spread = 10 * (sizes**-0.5 if weights else 0.03 * sizes**0.5)
        effects, without = 3.0 * doses, 50 + sizes * (not weights) + 60 * common + spread * noise
    else:
        without = sizes * np.exp(common + 0.08 * noise)
        effects = without * (1.1**doses - 1)
    outcome = rng.poisson(without + effects) if kind == "counts" else without + effects
    leaves = rng.random(shape[1]) < leave * np.log10(sizes / 10) / 4
    ends = np.where(leaves, rng.integers(8, periods, shape[1]), periods)
    ends[0] = periods
    is_kept = time < ends
    rows = as_rows(doses, outcome, size=sizes)[is_kept.ravel()]
    truth = np.sum(effects * is_kept) / np.sum(doses * is_kept)
    if amount == "price" and kind != "scores":
        truth = np.log(1.1) * rows.y.mean()
    return rows, truth, {"unit": "unit", "unbalanced": "keep", "weights": "size" * weights}


def cross_sections(seed, treated, controls=20, periods=8):
    """From 5 to 500 new people a period in each group, who grow older in the treated groups. Two
    groups have no shocks of their own, as their interval assumes."""
    rng, shape = np.random.default_rng(seed), (periods, treated + controls)
    is_on = (np.arange(periods)[:, None] >= periods // 2) & (np.arange(shape[1]) < treated)
    shocks = 0.15 * lasting(rng, shape) * (shape[1] > 2)
    means = rng.normal(size=shape[1]) + season(rng, periods)[:, None] + shocks + 0.5 * is_on
    rows = as_rows(is_on, means, people=(5 * 100 ** rng.random(shape[1])).astype(int))
    rows = rows.loc[rows.index.repeat(rows.people)]
    age = rng.normal(size=len(rows)) + 0.5 * rows.treated
    rows = rows.assign(age=age, y=rows.y + 0.5 * age + rng.normal(size=len(rows)))
    return rows, 0.5, {"group": "unit", "covariates": ("age",)}


def series(seed, kind="revenue", correlation=0.7, walk=0.0, controls=0, before=72, after=12):
    """Monthly. Errors are autoregressive, plus a random `walk`. Any control series share a level
    that wanders, at sizes from a tenth to ten times the series' own."""
    rng, periods = np.random.default_rng(seed), before + after
    shared = season(rng, periods) + 0.03 * bool(controls) * rng.normal(size=periods).cumsum()
    errors = 0.05 * (lasting(rng, periods, correlation) + walk * rng.normal(size=periods).cumsum())
    is_on = np.arange(periods) >= before
    without = 100 * (1 + shared + errors if kind == "scores" else np.exp(shared + errors))
    effects = is_on * (10 if kind == "scores" else 0.1 * without)
    outcome = rng.poisson((without + effects) / 10) if kind == "counts" else without + effects
    others = {
        f"x{index}": 10 * 100 ** rng.random() * np.exp(shared + 0.05 * lasting(rng, periods))
        for index in range(controls)
    }
    time = pd.date_range("2010-01-01", periods=periods, freq="MS")
    rows = pd.DataFrame({"time": time, "treated": 1 * is_on, "y": outcome, **others})
    truth = effects[is_on].mean() / (10 if kind == "counts" else 1)
    return rows, truth, {"covariates": tuple(others)}
