"""Writes the demo's simulated files into a folder, for a client that cannot import the models."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from causecast_models.forecasting.simulator import TREATMENTS, City, Mechanism

DAYS = 1_200
PEOPLE = 3_000


def job_training() -> pd.DataFrame:
    """A course that raises earnings, taken mostly by people who would earn little anyway."""
    random = np.random.default_rng(0)
    age, educ = random.integers(18, 56, PEOPLE), random.integers(8, 18, PEOPLE)
    region = random.choice(["north", "south", "west"], PEOPLE)
    earned = random.gamma(2, 120 * educ + 40 * age) * (random.random(PEOPLE) < 0.8)
    need = (35 - age) / 25 + (12 - educ) / 8 - earned / 12_000 + 0.5 * (earned == 0)
    course = random.random(PEOPLE) < expit(need - 0.6 + 0.4 * (region == "south"))
    effect = 1_500 + 100 * (12 - educ)
    earnings = 0.6 * earned + 350 * educ + 60 * age + random.normal(0, 2_500, PEOPLE)
    return pd.DataFrame(
        {
            "course": course.astype(int),
            "age": age,
            "educ": educ,
            "region": region,
            "earned": earned.round(),
            "earnings": (earnings + course * effect).round(),
            "true_effect": effect,
        }
    )


def main() -> None:
    folder = Path(sys.argv[1])
    city = City(Mechanism(periods=DAYS))
    days = np.arange(0, DAYS, 10)
    truth = {name: city.truth(name, days, draws=10).effect.mean() for name in TREATMENTS}
    tables = {
        "events": city.events,
        "edges": city.edges,
        "true_effects": pd.DataFrame(truth.items(), columns=["treatment", "effect"]),
        "training": job_training(),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
