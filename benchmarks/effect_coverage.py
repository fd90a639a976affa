"""How often each named method's default 95% interval covers the true population effect."""

import argparse

import numpy as np
import pandas as pd
import pyarrow as pa

from causecast_models.effects import StudyOptions, estimate_effect
from causecast_models.effects.binary.estimators import ESTIMATORS
from causecast_models.tables import Table

ROWS = 1_000
COVARIATES = ("x0", "x1", "x2", "x3", "group")


def simulate(seed: int, rows: int, variation: float) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A third are treated. The outcome is curved, and its noise differs by arm and by row."""
    random = np.random.default_rng(seed)
    x, group = random.normal(size=(4, rows)), random.integers(0, 3, rows)
    logits = -0.9 + np.array([0.5, -0.4, 0.3, 0]) @ x + 0.4 * (group == 1)
    treated = random.random(rows) < 1 / (1 + np.exp(-logits))
    effects = 1 + variation * (x[0] + 0.5 * x[3])
    noise = random.normal(size=rows) * (1 + 0.3 * treated + 0.2 * np.abs(x[1]))
    outcome = (
        np.array([1, -0.5, 0.5, 1]) @ x + 0.3 * x[3] ** 2 + (group == 1) + treated * effects + noise
    )
    return dict(zip(COVARIATES, [*x, group], strict=True)) | {"t": treated, "y": outcome}, effects


def measure(method: str, estimand: str, variation: float, simulations: int) -> float:
    population, effects = simulate(10**9, 2_000_000, variation)
    truth = effects[population["t"] | (estimand == "ate")].mean()
    options = StudyOptions(
        "t", COVARIATES, "y", categorical=("group",), method=method, estimand=estimand
    )
    tables = (Table(pa.table(simulate(seed, ROWS, variation)[0])) for seed in range(simulations))
    studies = (estimate_effect(table, options).study for table in tables)
    return np.mean([study.ci_low <= truth <= study.ci_high for study in studies])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1_000)
    parser.add_argument(
        "methods", nargs="*", default=[one for one in ESTIMATORS if one != "learned"]
    )
    arguments = parser.parse_args()
    results = {
        method: {
            f"{estimand} {name}": measure(method, estimand, variation, arguments.simulations)
            for estimand in ("att", "ate")
            for name, variation in (("constant", 0), ("varying", 1))
        }
        for method in arguments.methods
    }
    print(pd.DataFrame(results).T.to_string())


if __name__ == "__main__":
    main()
