"""The default for a yes-or-no treatment on the tables of `confounded`, beside textbook matching.

It gives each one's coverage and error, their widths where the textbook's model is right, and how
well `MISSING_TERMS` tells the textbook's intervals that miss from those that hold.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.confounded import SCORING_SEEDS, World, binary_table
from causecast_models.effects import StudyOptions, estimate_effect
from causecast_models.errors import InvalidInput, Unanswerable
from causecast_models.tables import Table

TABLES = {300: 288, 3_000: 192, 30_000: 24}
"""By rows. Every 48 go through each shape, strength and source once."""


def measure(rows: int, seed: int) -> Iterator[dict[str, object]]:
    (frame, truths), world = binary_table(seed, rows), World.of(seed)
    estimand = str(np.random.default_rng(seed).choice(["att", "ate"]))
    case = {"rows": rows, "seed": seed, "shape": world.shape, "strength": world.strength}
    for method in ("learned", "matching"):
        # Rows are drawn with replacement, so equal covariates do not mean one unit.
        roles = "t", tuple(world.population), "y"
        options = StudyOptions(*roles, method=method, estimand=estimand, independent=True)
        try:
            study = estimate_effect(Table(pa.Table.from_pandas(frame)), options).study
        except (InvalidInput, Unanswerable) as refusal:
            print(f"Seed {seed}, {rows} rows, {method}: {refusal.reason}", flush=True)
            continue
        yield case | {
            "method": method,
            "covers": study.ci_low <= truths[estimand] <= study.ci_high,
            "square": (study.estimate - truths[estimand]) ** 2,
            "width": study.ci_high - study.ci_low,
            "warnings": [note.reason for note in study.warnings],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=list(TABLES))
    parser.add_argument("--first-seed", type=int, default=SCORING_SEEDS)
    arguments = parser.parse_args()
    found = pd.DataFrame(
        result
        for rows in arguments.rows
        for seed in range(TABLES[rows])
        for result in measure(rows, arguments.first_seed + seed)
    )
    for key in ("rows", "shape", "strength"):
        means = found.groupby([key, "method"])[["covers", "square", "width"]].mean()
        print(means.assign(rmse=np.sqrt(means.pop("square"))).unstack().round(3).to_string())
    linear = found[found["shape"] == "linear"]
    widths = linear.pivot_table("width", ["rows", "seed"], "method")
    ratios = (widths.learned / widths.matching).groupby("rows").agg(["mean", "max"])
    print(f"Width over matching's, where its model is right:\n{ratios.round(2)}")
    keys = ["method", "covers"]
    warned = found.explode("warnings").groupby([*keys, "warnings"]).size().unstack(fill_value=0)
    sizes = found.groupby(keys).size()
    print(warned.div(sizes, axis=0).assign(tables=sizes).round(2).to_string())


if __name__ == "__main__":
    main()
