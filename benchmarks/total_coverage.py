"""How often the 90% intervals of totals cover, in simulated panels whose places share shocks."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.panels import read_frames
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.totals import totals
from causecast_models.forecasting.train import train_forecaster

PLACES, TRAINING, TEST, HORIZON = 16, 200, 160, 4
MEANS, SHOCKS, MEMORIES = (1, 30, 3_000), (0.1, 0.3), (0, 0.8)


def measure(mean: float, shock: float, memory: float, seed: int) -> dict[str, float]:
    """A shock is common to all places, or to one half, and fades by `memory` each period."""
    random, periods = np.random.default_rng(seed), TRAINING + TEST
    shared = (
        random.normal(size=(periods, 1))
        + np.repeat(random.normal(size=(periods, 2)), PLACES // 2, 1) / 2
    )
    logs = lfilter([shock * np.sqrt(1 - memory**2)], [1, -memory], shared, axis=0)
    logs += 0.1 * random.normal(size=logs.shape) + 0.5 * random.normal(size=PLACES)
    counts = random.poisson(mean * np.exp(logs))
    day, place = np.indices(counts.shape).reshape(2, -1)
    dates = pd.date_range("2020-01-01", periods=periods).strftime("%Y-%m-%d")
    rows = {
        "date": dates[day],
        "location": place + 100,
        "event_type": "case",
        "count": counts.ravel(),
    }
    log, graph = read_frames(pd.DataFrame(rows), None)
    options = ForecasterOptions("case", horizon=HORIZON, train_until=dates[TRAINING - 1])
    live, covered = LiveForecaster(train_forecaster(log, graph, options), log), {}
    for name, size in (("all", PLACES), ("region", PLACES // 4)):
        for window in (1, HORIZON):
            found = totals(
                live, {name: live.task.places[:size]}, window, dates[TRAINING + HORIZON], dates[-1]
            )
            true = pd.Series(counts[:, :size].sum(axis=1), dates).rolling(window).sum()[found.date]
            covered[f"{name}, {window}"] = np.mean(
                (found.q5.to_numpy() <= true) & (true <= found.q95.to_numpy())
            )
    return covered


def main() -> None:
    cases = pd.MultiIndex.from_product([MEANS, SHOCKS, MEMORIES], names=["mean", "shock", "memory"])
    results = pd.DataFrame([measure(*case, seed) for seed, case in enumerate(cases)], cases)
    print(results.round(3).to_string(), results.mean().round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
