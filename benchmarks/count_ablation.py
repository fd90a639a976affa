"""What each part of the count forecast is worth, on `count_accuracy`'s validation panels.

Without the network, all that is left to forecast with is the best of the four baselines, chosen
with hindsight for each panel. The release's rules, which the network replaced, are in
`count_accuracy --validation`.
"""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.count_accuracy import Case, cases
from causecast_models.forecasting import train
from causecast_models.forecasting.baselines import Baselines
from causecast_models.forecasting.serving.live import LiveForecaster


def losses(case: Case) -> dict[str, float]:
    whole = case.train()
    base = whole.model.base

    def edited(**changes: object) -> LiveForecaster:
        return LiveForecaster(replace(whole.model, base=replace(base, **changes)), case.log)

    with patch.object(train, "_needs_stage_two", return_value=True):
        variants = {
            "whole": whole,
            "not fine-tuned": edited(tuned_head={}),
            "fine-tuned with no trust radius": edited(trust_radius=1e9),
            "shown no seasons": edited(seasons=(0, 0)),
            "with stage 2": case.train(),
        }
    found = {name: case.score(case.quantiles(live))[0].mean() for name, live in variants.items()}
    baselines = Baselines(case.counts, case.cut, 1, base.seasons).predict(case.origins, 4)
    simple = min(case.score(one[..., 2:])[0].mean() for one in baselines.values())
    return found | {"without the network": simple}


def main() -> None:
    results = pd.DataFrame({case.name: losses(case) for case in cases(validation=True)})
    ratios = results / results.loc["whole"]
    summary = {"loss": np.exp(np.log(ratios).mean(axis=1)), "worst": ratios.max(axis=1)}
    print(pd.DataFrame(summary).round(3).to_string())


if __name__ == "__main__":
    main()
