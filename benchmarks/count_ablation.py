"""What each part of the served count forecast is worth, on `count_accuracy`'s validation panels."""

from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.count_accuracy import BUSY, cases, quantiles_of
from causecast_models.forecasting import ensemble
from causecast_models.forecasting.features import level
from causecast_models.forecasting.serving.live import LiveForecaster


def only(*members: int) -> dict[str, object]:
    """Rules out the mixtures that use any other of the network, the trend and the flat level."""
    others = np.delete(ensemble.MIXTURES, members, axis=1).any(axis=1)
    return {"MEAN_PRIOR": np.where(others, -np.inf, ensemble.MEAN_PRIOR)}


VARIANTS = {
    "whole": (ensemble, only(0, 1, 2)),
    "no network": (ensemble, only(1, 2)),
    "no trend": (ensemble, only(0, 2)),
    "no flat level": (ensemble, only(0, 1)),
    "network alone": (ensemble, only(0)),
    "flat level alone": (ensemble, only(2)),
    "no widening by lead": (ensemble, {"DRIFT_MARGIN": 0, "INFLATION": 1}),
    "no holding back": (level, {"ODD_FROM": 300.0, "ODD_BY": 450.0}),
}


def main() -> None:
    rows = []
    for case in cases(validation=True):
        trained = case.train()
        for name, (module, values) in VARIANTS.items():
            with patch.multiple(module, **values):
                predicted = LiveForecaster(trained.model, case.log).predicted(case.origins)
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
