"""The default on the 77 sets of the ACIC 2016 competition, beside its entries.

Errors and widths are in standard deviations of the outcome. The sets (Dorie and others 2019) are
for scoring alone: no setting is chosen on them. It also shows how well the warnings tell the
intervals that miss from those that hold.
"""

import argparse
import time

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.panels import DATA
from causecast_models.effects import StudyOptions, estimate_effect
from causecast_models.tables import Table

FOLDER = DATA / "effects" / "acic2016_competition"


def answers(method: str) -> pd.DataFrame:
    covariates = pd.read_csv(DATA / "effects" / "acic2016" / "x.csv.gz")
    options, found = StudyOptions("z", tuple(covariates), "y", method=method), []
    for number, rows in pd.read_csv(FOLDER / "outcomes.csv.gz").groupby("set"):
        frame = covariates.assign(z=rows.z.to_numpy(), y=rows.y.to_numpy())
        started = time.process_time()
        study = estimate_effect(Table(pa.Table.from_pandas(frame)), options).study
        seconds, reasons = time.process_time() - started, [one.reason for one in study.warnings]
        found.append((number, study.estimate, study.ci_low, study.ci_high, seconds, reasons))
    columns = ["set", "estimate", "low", "high", "seconds", "warnings"]
    return pd.DataFrame(found, columns=columns).assign(method="causecast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="")
    entries = [answers(parser.parse_args().method), pd.read_csv(FOLDER / "entries.csv.gz")]
    rows = pd.concat(entries).merge(pd.read_csv(FOLDER / "truth.csv"), on="set")
    rows["square"] = ((rows.estimate - rows.satt) / rows.sd_y) ** 2
    rows["covers"] = (rows.low <= rows.satt) & (rows.satt <= rows.high)
    rows["width"] = (rows.high - rows.low) / rows.sd_y
    means = rows.groupby("method")[["square", "covers", "width"]].mean().sort_values("square")
    means.insert(0, "rmse", np.sqrt(means.pop("square")))
    print(means[(np.arange(len(means)) < 6) | (means.index == "causecast")].round(4).to_string())
    ours = rows[rows.method == "causecast"]
    print(f"CPU seconds a set: {ours.seconds.mean():.2f}, and at most {ours.seconds.max():.2f}")
    warned = ours.explode("warnings").groupby(["warnings", "covers"]).size().unstack(fill_value=0)
    print(f"Warnings, by whether the interval covers ({ours.covers.sum()} do):\n{warned}")


if __name__ == "__main__":
    main()
