"""Simulated tables of people, for the demo's studies, graphs and networks."""

import numpy as np
import pandas as pd
from scipy.special import expit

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


def loans() -> pd.DataFrame:
    """For graphs and networks. `reminders` follow from `arrears`, so they predict it too well."""
    random = np.random.default_rng(1)
    age, schooling, rate, *noise = random.normal(size=(7, PEOPLE))
    income = 40 + 5 * age + 8 * schooling + 6 * noise[0]
    debt = 12 + 0.3 * income - 2 * age - 2 * rate + 3 * noise[1]
    arrears = 30 + 1.2 * debt - 0.7 * income + 5 * rate + 3 * noise[2]
    causes = pd.DataFrame({"age": 42 + 7 * age, "schooling": 13 + 2 * schooling, "rate": 5 + rate})
    reminders = 0.2 * arrears + 0.6 * noise[3]
    return causes.assign(income=income, debt=debt, arrears=arrears, reminders=reminders).round(1)
