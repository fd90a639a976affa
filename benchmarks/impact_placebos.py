"""How often a made-up start is significant, on real series that had no intervention then.

Each case draws a unit and a start. The unit is studied alone, with the others as control series,
and among them as a panel. It needs the data folder, which CAUSECAST_DATA names.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from causecast_models.effects.panel import ImpactOptions, estimate_impact
from causecast_models.tables import Table


def cases(data):
    """Each table as [period, unit], with the least and most history and the treatment's length."""

    def events(name):
        rows = pd.read_csv(data / "events" / name / "events.csv.gz", parse_dates=["date"])
        return rows.pivot_table(index="date", columns="location", values=rows.columns[-1])

    states = pd.read_csv(data / "designs" / "prop99.csv").query("state != 'California'")
    hours = events("pedestrians").asfreq("h")
    return {
        "aus_retail": (events("aus_retail"), (60, 216), 12),
        "pedestrians, daily": (hours.resample("D").sum(min_count=23), (120, 700), 28),
        "pedestrians, hourly": (hours, (1_000, 1_000), 168),
        "prop99": (states.pivot(index="year", columns="state", values="packs"), (12, 23), 8),
    }


def made_up(wide, history, length, design, rng):
    """One study, of a stretch in which every unit is nearly always observed."""
    while True:
        before = int(rng.integers(history[0], history[1] + 1))
        first = rng.integers(len(wide) - before - length + 1)
        window = wide[first : first + before + length]
        window = window.loc[:, window.notna().mean() > 0.9].dropna()
        is_on = window.index >= wide.index[first + before]
        if window.shape[1] > 2 and is_on.sum() > length / 2:
            break
    window = window.iloc[:, rng.permutation(window.shape[1])]
    window.columns = names = ["y", *(f"x{one}" for one in range(1, window.shape[1]))]
    rows, options = window.assign(time=window.index, treated=is_on), {}
    if design == "panel":
        rows = rows.melt(["time", "treated"], var_name="unit").rename(columns={"value": "y"})
        rows, options = rows.assign(treated=rows.treated & (rows.unit == "y")), {"unit": "unit"}
    elif design == "with controls":
        options = {"covariates": tuple(names[1:])}
    table = Table(pa.Table.from_pandas(rows, preserve_index=False))
    return estimate_impact(
        table, ImpactOptions(time="time", treatment="treated", outcome="y", **options)
    )


def score(name, case, starts, designs=("alone", "with controls", "panel")):
    # Among a handful of units, the default takes the others as control series anyway.
    for design in designs[: 2 if case[0].shape[1] < 10 else 3]:
        found = [made_up(*case, design, np.random.default_rng(seed)) for seed in range(starts)]
        significant = np.mean([one.p_value < 0.05 for one in found])
        margin = np.median(
            [(one.ci_high - one.estimate) / one.counterfactual_mean for one in found]
        )
        print(
            f"{name:22}{design:15}{significant:6.1%} significant, margin {margin:.1%}", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=100)
    parser.add_argument("tables", nargs="*")
    arguments = parser.parse_args()
    for name, case in cases(Path(os.environ.get("CAUSECAST_DATA", "../shared/data"))).items():
        if name in arguments.tables or not arguments.tables:
            score(name, case, arguments.starts)


if __name__ == "__main__":
    main()
