"""What-if answers against the known truth of simulated_unrest, on its supported rows."""

import argparse

import pandas as pd

from benchmarks.panels import DATA, read_panel
from benchmarks.stage_one import fit_stage_one
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.what_if import what_if


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    truth = pd.read_csv(DATA / "events" / "simulated_unrest" / "truth.csv.gz")
    treatments = dict.fromkeys(truth.treatment, "occurs")
    options = ForecasterOptions(
        "unrest", treatments, train_until="2023-04-19", seed=parser.parse_args().seed
    )
    live = fit_stage_one(*read_panel("simulated_unrest"), options)

    results = {}
    for summary in live.model.summaries:
        rows = what_if(live, summary.treatment, start="2023-04-20").merge(
            truth[truth.treatment == summary.treatment],
            on=["treatment_date", "location"],
            suffixes=("", "_true"),
        )
        supported = rows.supported.mean()
        rows = rows[rows.supported]
        true = rows.p1_true - rows.p0_true
        results[summary.treatment] = {
            "supported": supported,
            "naive": summary.naive,
            "effect": rows.effect.mean(),
            "true": true.mean(),
            "root_pehe": ((rows.effect - true) ** 2).mean() ** 0.5,
            "spillover": rows.spillover.mean(),
            "true_spillover": rows.spillover_true.mean(),
            "coverage": true.between(rows.ci_low, rows.ci_high).mean(),
            "width": (rows.ci_high - rows.ci_low).mean(),
        }
    print(pd.DataFrame(results).T.round(4).to_string())


if __name__ == "__main__":
    main()
