"""What each part of the served count forecast is worth, on `count_accuracy`'s validation panels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.count_accuracy import BUSY, cases, quantiles_of
from causecast_models.forecasting.components.ensemble import Ensemble
from causecast_models.forecasting.serving.live import LiveForecaster


def only(*members: int) -> dict[str, object]:
    """Rules out the mixtures that use any other of the network, the trend and the flat level."""
    odds = enumerate(Ensemble.mean_prior)
    return {"mean_prior": tuple(one if member in members else -1e9 for member, one in odds)}


VARIANTS = {
    "whole": ({}, {}),
    "no network": (only(1, 2), {}),
    "no trend": (only(0, 2), {}),
    "no flat level": (only(0, 1), {}),
    "network alone": (only(0), {}),
    "flat level alone": (only(2), {}),
    "no widening by lead": ({"drift_margin": 0, "inflation": 1}, {}),
    "no holding back": ({}, {"outlier_z": (300.0, 450.0)}),
}
"""Changes to the ensemble, and to the level filter."""


def main() -> None:
    rows = []
    for case in cases(validation=True):
        model = case.train().model
        for name, (ensemble, level) in VARIANTS.items():
            inputs = replace(model.preprocessor, level=replace(model.preprocessor.level, **level))
            edited = replace(
                model, preprocessor=inputs, ensemble=replace(model.ensemble, **ensemble)
            )
            predicted = LiveForecaster(edited, case.log).predicted(case.origins)
            loss, coverage = case.score(quantiles_of(predicted))
            rows.append(
                (case.name, name, loss, coverage.mean() if case.counts.mean() >= BUSY else np.nan)
            )
    results = pd.DataFrame(rows, columns=["case", "variant", "loss", "coverage"])
    results["ratio"] = results.loss / results.groupby("case").loss.transform("first")
    by_variant = results.groupby("variant", sort=False)
    summary = {
        "loss": by_variant.ratio.agg(lambda ratios: np.exp(np.log(ratios).mean())),
        "worst": by_variant.ratio.max(),
        "coverage": by_variant.coverage.mean(),
    }
    print(pd.DataFrame(summary).round(3).to_string())


if __name__ == "__main__":
    main()
