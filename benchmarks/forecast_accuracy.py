"""Brier score one day ahead on the real panels, beside the place's rate, a moving average and
LightGBM on the same features. Every day is scored, outages too.

With --validation, the test periods are cut off and the last fifth of the rest takes their place.
Design choices are made on that, never on the default run.
"""

import argparse
import time
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.panels import PANELS, read_panel
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.hindcasts import compare
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import train_forecaster


def lightgbm_forecast(live: LiveForecaster, cut: int) -> np.ndarray:
    """Fitted on the first 85% of the training periods and stopped on the rest."""
    features = live.features
    periods, places = features.outcomes.shape
    own = [features.recent, features.levels, features.rate_logits, features.log_means]
    own = np.concatenate([part.reshape(periods, places, -1) for part in own], axis=-1)
    seasons = np.repeat(features.seasons[:, None], places, axis=1)
    nearby = live.task.graph.average(np.concatenate([features.recent, features.rate_logits], -1))
    inputs = np.concatenate([own, features.treatment_logits, seasons, nearby], axis=-1)

    def rows(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        flat = inputs[start - 1 : stop - 1].reshape(-1, inputs.shape[-1])
        return flat, features.outcomes[start:stop].ravel()

    split = int(0.85 * cut)
    booster = lightgbm.train(
        {"objective": "binary", "num_leaves": 15, "learning_rate": 0.03, "verbose": -1},
        lightgbm.Dataset(*rows(1, split)),
        num_boost_round=2000,
        valid_sets=[lightgbm.Dataset(*rows(split, cut))],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return booster.predict(rows(cut, periods)[0])


def split(log: EventLog, test_from: str, validation: bool) -> tuple[EventLog, int]:
    """The log to use, and its first row that training may not see."""
    cut = log.calendar.parse(test_from, "test_from") - log.first
    if not validation:
        return log, cut
    return log.recounted(log.counts[:cut]), int(0.8 * cut)


def measure(name: str, validation: bool, seed: int) -> dict[str, float]:
    outcome, test_from = PANELS[name]
    log, graph = read_panel(name)
    log, cut = split(log, test_from, validation)
    until = log.calendar.label(log.first + cut - 1)
    started = time.perf_counter()
    model = train_forecaster(log, graph, ForecasterOptions(outcome, train_until=until, seed=seed))
    seconds = time.perf_counter() - started

    live = LiveForecaster(model, log)
    every = np.ones_like(log.confirmed)
    as_recorded = LiveForecaster(model, replace(log, confirmed=every, quiet=every))
    origins = np.arange(cut - 1, live.last)
    rows = compare(as_recorded, origins, list(live.predicted(origins)), cut)
    rows["lightgbm"] = lightgbm_forecast(as_recorded, cut)
    rivals = ["place_rate", "moving_average", "lightgbm"]
    brier = {column: np.mean((rows[column] - rows.outcome) ** 2) for column in rivals}
    ours = np.mean((rows.probability - rows.outcome) ** 2)
    return brier | {"causecast": ours, "ratio": ours / min(brier.values()), "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    results = pd.DataFrame({n: measure(n, arguments.validation, arguments.seed) for n in PANELS}).T
    print(results.round(5).to_string())
    print(f"Geometric mean of the ratios: {np.exp(np.log(results.ratio).mean()):.4f}")


if __name__ == "__main__":
    main()
