"""Difference in differences against the diff-diff package and R's did, in the same run.

Needs diff-diff, and Rscript with did on the PATH. Each is timed from a table in memory, in CPU
seconds, and gives the overall effect and the event study with analytic errors. Only ours also
checks its input and gives the band, the cohorts, the path and the trend. Set OMP_NUM_THREADS=1.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from diff_diff import CallawaySantAnna

from causecast_models.effects.panel import ImpactOptions, estimate_impact
from causecast_models.simulation.panels import level_panel
from causecast_models.tables import Table

UNITS, PERIODS, STARTS = 20_000, 10, (3, 5, 7)
ROUNDS = 5
"""The contenders take turns and keep their best, so that one busy moment decides nothing."""

R_DID = """
suppressMessages(library(did))
arguments <- commandArgs(TRUE); rows <- read.csv(arguments[1])
run <- function() {
  cells <- att_gt("y", "time", "unit", "start", xformla = as.formula(arguments[2]), data = rows,
                  base_period = "universal", bstrap = FALSE, cband = FALSE)
  aggte(cells, "dynamic")
  aggte(cells, "simple")$overall.att
}
estimate <- run()
cat(min(replicate(3, sum(system.time(run())[1:2]))), estimate)
"""


def simulate(units: int) -> pd.DataFrame:
    """Three cohorts of a fifth of the units each. The peers count periods from 1."""
    starts = np.repeat(STARTS, units // 5)
    rows = level_panel(starts, units - len(starts), PERIODS, growth=0.2).rows
    first = np.r_[starts + 1, np.zeros(units - len(starts), int)]
    return rows.assign(time=rows.time + 1, start=first[rows.unit])


def ours(rows: pd.DataFrame, covariates: tuple[str, ...]) -> float:
    options = ImpactOptions("unit", "time", "treated", "y", method="did", covariates=covariates)
    return estimate_impact(Table(pa.Table.from_pandas(rows)), options).estimate


def diff_diff(rows: pd.DataFrame, covariates: tuple[str, ...]) -> float:
    estimator = CallawaySantAnna(base_period="universal")
    fitted = estimator.fit(rows, "y", "unit", "time", "start", list(covariates) or None)
    fitted.aggregate("event_study")
    return fitted.overall_att


def in_r(rows: pd.DataFrame, covariates: tuple[str, ...]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(path := Path(folder, "rows.csv"), index=False)
        command = ["Rscript", "-e", R_DID, path, "~" + "+".join(("1", *covariates))]
        seconds, estimate = subprocess.run(command, capture_output=True, check=True).stdout.split()
    return float(seconds), float(estimate)


def timed(run: Callable[[], float]) -> tuple[float, float]:
    started = time.process_time()
    estimate = run()
    return time.process_time() - started, estimate


def main() -> None:
    rows, tenfold = simulate(UNITS), simulate(10 * UNITS)
    for covariates in ((), ("x",)):
        runs = {
            "causecast": partial(ours, rows, covariates),
            "diff-diff": partial(diff_diff, rows, covariates),
            "causecast, ten times the units": partial(ours, tenfold, covariates),
        }
        rounds = [{name: timed(run) for name, run in runs.items()} for _ in range(ROUNDS)]
        best = {name: min(one[name] for one in rounds) for name in runs}
        best["R did"] = in_r(rows, covariates)
        table = pd.DataFrame(best, index=["seconds", "estimate"]).T
        table["ratio"] = table.seconds / table.seconds["causecast"]
        print(f"Covariates: {len(covariates)}", table.round(5).to_string(), sep="\n")


if __name__ == "__main__":
    main()
