"""Root PEHE and interval coverage of the default effect model on IHDP and ACIC 2016.

With --validation the test rows are left out, and a seventh of the others takes their place.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.panels import DATA
from causecast_models.effects.binary.options import Columns
from causecast_models.effects.individual.train import train_effect_model
from causecast_models.tables import Table


def ihdp() -> Iterator[pd.DataFrame]:
    covariates = pd.read_csv(DATA / "effects" / "ihdp" / "covariates.csv")
    for _, rows in pd.read_csv(DATA / "effects" / "ihdp" / "replications.csv.gz").groupby("rep"):
        yield rows.merge(covariates, on="row")


def acic() -> Iterator[pd.DataFrame]:
    covariates = pd.read_csv(DATA / "effects" / "acic2016" / "x.csv.gz")
    for number in range(1, 6):
        rows = pd.read_csv(DATA / "effects" / "acic2016" / f"zymu_{number}.csv.gz")
        yield rows.assign(t=rows.z, y=rows.y1.where(rows.z == 1, rows.y0)).join(covariates)


def measure(rows: pd.DataFrame, validation: bool) -> dict[str, float]:
    if validation:
        rows = rows[rows.test == 0].assign(test=lambda f: np.arange(len(f)) % 7 == 0)
    covariates = [name for name in rows if name.startswith("x")]
    training, test = rows[rows.test == 0], rows[rows.test == 1]
    started = time.perf_counter()
    model = train_effect_model(
        Table(pa.table(training[["t", "y", *covariates]])), Columns("t", tuple(covariates), "y")
    )
    seconds = time.perf_counter() - started
    found = model.predict(Table(pa.table(test[covariates])), extrapolate=True).to_pandas()
    true = (test.mu1 - test.mu0).to_numpy()
    return {
        "root_pehe": np.sqrt(np.mean((found.effect - true) ** 2)),
        "coverage": np.mean((found.ci_low <= true) & (true <= found.ci_high)),
        "width": np.mean(found.ci_high - found.ci_low),
        "supported": found.supported.mean(),
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("sets", nargs="*", default=["ihdp", "acic"])
    arguments = parser.parse_args()
    for name in arguments.sets:
        results = pd.DataFrame(
            measure(rows, arguments.validation) for rows in {"ihdp": ihdp, "acic": acic}[name]()
        )
        print(f"{name}, mean of {len(results)}\n{results.mean().round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
