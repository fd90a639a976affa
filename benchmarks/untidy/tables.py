"""Simulated tables: each kind of flaw, and clean tables that could be taken for flawed ones."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

REFUSALS = ("MISSING_CODES", "OUTCOME_AS_COVARIATE", "MAY_BE_CATEGORIES")


@dataclass(frozen=True)
class Flawed:
    frame: pd.DataFrame
    column: str
    """What a refusal must name."""
    naive: dict
    """The options that read the table as it stands."""
    right: dict
    """The options that read it rightly."""
    unused: tuple[str, ...] = field(default=())


def size(random, least=300, most=5_000):
    return int(np.exp(random.uniform(np.log(least), np.log(most))))


def score(values):
    ranks = pd.Series(values).rank().to_numpy()
    return (ranks - ranks.mean()) / ranks.std()


def study_of(random, columns, to_treatment=0.0, to_outcome=0.0):
    """Adds a treatment with an effect of 1, confounded by every column, and an outcome."""
    frame = pd.DataFrame(columns)
    x = ((frame - frame.mean()) / frame.std().replace(0, 1)).clip(-4, 4).to_numpy()
    signs = random.choice([-1, 1], (2, x.shape[1]))
    slopes = random.uniform(0.3, 1, (2, x.shape[1])) * signs / np.sqrt(x.shape[1])
    treated = random.random(len(x)) < expit(random.uniform(-1, 0) + x @ slopes[0] + to_treatment)
    outcome = 10 + treated + 3 * x @ slopes[1] + to_outcome + random.normal(size=len(x))
    return frame.assign(t=treated * 1, y=outcome.round(2))


def people(random, rows):
    return {
        "age": random.normal(50, random.uniform(6, 14), rows).clip(18, 90).round(),
        "bmi": random.normal(27, 4, rows).round(1),
    }


def _with_codes(random, column, codes, columns=None):
    rows = size(random)
    frame = study_of(random, people(random, rows) | (columns(rows) if columns else {}))
    chosen = codes[random.integers(len(codes))]
    hit = random.random(rows) < np.exp(random.uniform(np.log(0.005), np.log(0.25)))
    frame.loc[hit, column] = random.choice(chosen, hit.sum())
    right = {"na_values": {column: list(map(str, chosen))}, "missing": "drop"}
    return Flawed(frame, column, {"na_values": {column: []}}, right)


def coded_age(random):
    codes = [[999], [9999], [-99], [-999], [-9], [-1], [888], [997, 998, 999], [999, -9], [99999]]
    return _with_codes(random, "age", codes)


def coded_outcome(random):
    return _with_codes(random, "y", [[99], [999], [-99], [-999], [9999], [99.9], [-9], [98, 99]])


def zero_for_a_measurement(random):
    return _with_codes(random, "bmi", [[0]])


def coded_rating(random):
    codes = [[9], [99], [-9], [8, 9], [77, 99], [-7, -8, -9], [999]]
    return _with_codes(random, "rating", codes, lambda n: {"rating": random.integers(1, 6, n)})


def coded_income(random):
    def income(rows):
        return {"income": random.lognormal(10.3, random.uniform(0.3, 0.7), rows).round()}

    return _with_codes(random, "income", [[9999999], [999999], [-99], [-1], [-9999]], income)


def numbered_sites(random):
    rows, count = size(random, 600), int(random.choice([3, 4, 5, 8, 12, 20, 40]))
    site, effects = random.integers(count, size=rows), random.normal(size=(2, count))
    effects[1] += random.uniform(0, 2) * effects[0]
    on_treatment = random.uniform(0.4, 1) * effects[0, site]
    frame = study_of(random, people(random, rows), on_treatment, effects[1, site])
    labels = (
        np.arange(1, count + 1) if random.random() < 0.5 else random.choice(5_000, count, False)
    )
    frame["site"] = labels[site]
    return Flawed(frame, "site", {"numeric": ("site",)}, {"categorical": ("site",)})


def _visits(random):
    units, mean = size(random, 40, 600), int(random.choice([5, 8, 12, 25]))
    frame = study_of(random, people(random, units), to_outcome=random.normal(size=units))
    visits = np.full(units, mean) if random.random() < 0.5 else 1 + random.poisson(mean - 1, units)
    frame = frame.assign(unit=1_000 + np.arange(units)).loc[np.repeat(frame.index, visits)]
    frame["y"] += (random.uniform(0.2, 1.2) * random.normal(size=len(frame))).round(2)
    return frame.reset_index(drop=True)


def repeated_units(random):
    frame = _visits(random)
    if random.random() < 0.5:
        frame["bmi"] += random.normal(size=len(frame)).round(1)
    if random.random() < 0.5:
        frame["unit"] = "P" + frame.unit.astype(str)
    return Flawed(frame, "unit", {"independent": True}, {"cluster": "unit"}, ("unit",))


def units_without_an_id(random):
    """Only the right reading is told the id."""
    return Flawed(_visits(random), "", {"independent": True}, {"cluster": "unit"}, ("unit",))


def copied_rows(random):
    rows = size(random, 150, 1_000)
    columns = people(random, rows)
    if random.random() < 0.5:
        columns = {"sex": random.integers(2, size=rows), "rating": random.integers(1, 6, rows)}
    frame = study_of(random, columns).assign(unit=np.arange(rows))
    if random.random() < 0.3:
        frame["y"] = (frame.y > frame.y.median()) * 1
    copies = random.choice([4, 5, 8]) if random.random() < 0.5 else random.integers(1, 10, rows)
    frame = frame.loc[frame.index.repeat(copies)].reset_index(drop=True)
    return Flawed(frame, "", {"independent": True}, {"cluster": "unit"}, ("unit",))


def outcome_as_covariate(random):
    frame = study_of(random, people(random, size(random)))
    y = frame.y
    forms = [
        (100 * y).round(),
        (2.2046 * y).round(1),
        32 + 1.8 * y,
        y.round(),
        np.log(y - y.min() + 1).round(4),
        50 - y,
        y.rank(pct=True),
        (y - y.mean()) / y.std(),
    ]
    frame["copy"] = forms[random.integers(len(forms))]
    return Flawed(frame, "copy", {"baseline": ("copy",)}, {"covariates": ("age", "bmi")})


FLAWED = (
    coded_age,
    coded_outcome,
    zero_for_a_measurement,
    coded_rating,
    coded_income,
    numbered_sites,
    repeated_units,
    units_without_an_id,
    copied_rows,
    outcome_as_covariate,
)


def _clean(random, make, least=100):
    """Two such columns as covariates and, half of the time, an outcome of the same kind."""
    rows = size(random, least)
    frame = study_of(random, {"a": make(rows), "b": make(rows), "age": people(random, rows)["age"]})
    if random.random() < 0.5:
        frame["y"] = np.sort(make(rows))[frame.y.rank(method="first").astype(int) - 1]
    return frame


def zero_heavy(random):
    def earnings(rows):
        amounts = random.lognormal(9, random.uniform(0.5, 1.2), rows).round(random.choice([-2, 0]))
        amounts *= random.random(rows) > random.uniform(0.2, 0.8)
        return np.log1p(amounts) if random.random() < 0.2 else amounts

    return _clean(random, earnings)


def top_coded(random):
    def capped(rows):
        cap, spread = (
            random.choice([9, 99, 90, 999, 9_999, 99_999, 250_000]),
            random.uniform(0.3, 1),
        )
        amounts = cap * np.exp(spread * (random.normal(size=rows) - random.uniform(1, 2.8)))
        return np.minimum(amounts.round(-3 * int(cap > 10**4 and random.random() < 0.5)), cap)

    return _clean(random, capped)


def long_tails(random):
    def amounts(rows):
        tail = random.pareto(random.uniform(1, 3), rows), random.lognormal(0, 2, rows)
        return (10 ** random.uniform(0, 3) * tail[random.integers(2)]).round()

    return _clean(random, amounts)


def counts(random):
    def count(rows):
        shape = random.choice([0.3, 1, 100])
        return random.poisson(np.exp(random.uniform(-1, 3)) * random.gamma(shape, 1 / shape, rows))

    return _clean(random, count)


def ages(random):
    def age(rows):
        return random.normal(random.uniform(30, 78), random.uniform(5, 18), rows).clip(0).round()

    return _clean(random, age)


def rating_scales(random):
    def rating(rows):
        low, high = [(1, 5), (1, 7), (1, 9), (0, 10), (-1, 1), (-2, 2), (-5, 5)][random.integers(7)]
        shares = random.dirichlet(np.full(high - low + 1, 2))
        return random.choice(np.arange(low, high + 1), rows, p=shares)

    return _clean(random, rating)


def strong_baseline(random):
    rows, correlation = size(random, 100), 1 - 10 ** random.uniform(-2.7, -1)
    frame = study_of(random, people(random, rows) | {"before": random.normal(170, 10, rows)})
    noise = 10 * np.sqrt(1 - correlation**2) * random.normal(size=rows)
    frame["y"] = frame.before + random.choice([0, 0.3]) * frame.t + noise
    return frame.round(random.choice([0, 1, 2]))


def equal_rows(random):
    rows = size(random)
    columns = {f"x{i}": random.integers(random.integers(2, 6), size=rows) for i in range(3)}
    frame = study_of(random, columns | ({"age": people(random, rows)["age"]}, {})[rows % 2])
    outcomes = frame.y > frame.y.median(), frame.y.round(), frame.y.round(1)
    return frame.assign(y=outcomes[random.integers(3)] * 1)


CLEAN = (
    zero_heavy,
    top_coded,
    long_tails,
    counts,
    ages,
    rating_scales,
    strong_baseline,
    equal_rows,
)


def with_gaps(random, rows=1_000):
    """30% of a confounder is missing at random, more often where the outcome is high."""
    x, z = random.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], rows).T
    x = (x, 2.0 * (x > 0), np.exp(0.5 * x) * 1.5)[random.integers(3)]
    treated = random.random(rows) < expit(0.7 * (x - x.mean()) - 0.4 * z - 0.6)
    outcome = treated + 1.2 * x + 0.7 * z + random.normal(size=rows)
    is_missing = random.random(rows) < expit(-1.2 + 0.8 * score(outcome) + 0.5 * treated)
    return pd.DataFrame({"x": np.where(is_missing, np.nan, x), "z": z, "t": treated, "y": outcome})
