"""Randomised trials with a skewed outcome, or a rare event, and an effect that varies."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.designs.race import Race
from causecast_models.effects import StudyOptions, estimate_effect
from causecast_models.tables import Table


def simulate(
    random: np.random.Generator,
    rows: int = 1_000,
    columns: int = 4,
    *,
    share: float = 0.5,
    sites: int = 0,
    events: bool = False,
) -> pd.DataFrame:
    """The effect averages 1, or 0 on `events`. `sites` are assigned whole."""
    x, site = random.normal(size=(columns, rows)), np.arange(rows) % (sites or rows)
    t = (random.permutation(sites or rows) < share * (sites or rows))[site]
    base = x[0] + 0.5 * x[1] ** 2 + bool(sites) * random.normal(size=rows)[site]
    y = base + t * (1 + 0.5 * x[0]) + random.gamma(2, size=rows) * (1 + 0.5 * t)
    y = 1.0 * (random.logistic(size=rows) < base - 3.5) if events else y - t
    return pd.DataFrame({f"x{i}": one for i, one in enumerate(x)} | {"t": t, "y": y, "site": site})


def study(table: Table, adjusted: bool = True, cluster: str = ""):
    covariates = tuple(name for name in table.names if adjusted and name.startswith("x"))
    options = StudyOptions("t", covariates, "y", randomized=True, cluster=cluster)
    return estimate_effect(table, options).study


def covers(random: np.random.Generator, **world) -> dict[str, bool]:
    table, truth = Table(pa.Table.from_pandas(simulate(random, **world))), "events" not in world
    cluster = "site" if "sites" in world else ""
    studies = {"means": study(table, False, cluster), "Lin": study(table, True, cluster)}
    return {name: one.ci_low <= truth <= one.ci_high for name, one in studies.items()}


def by_statsmodels(frame: pd.DataFrame) -> float:
    import statsmodels.api as sm

    x, t = frame.filter(like="x").to_numpy(), frame[["t"]].to_numpy(float)
    x = x - x.mean(axis=0)
    design = sm.add_constant(np.hstack([t, x, t * x]))
    return float(sm.OLS(frame.y.to_numpy(), design).fit(cov_type="HC1").params[1])


COVERAGE = {
    "plain": covers,
    "100 rows": partial(covers, rows=100),
    "rare arm": partial(covers, share=0.04),
    "30 clusters": partial(covers, sites=30),
    "rare events": partial(covers, events=True),
}
SPEED = {
    "Lin's regression": Race(
        lambda rows: simulate(np.random.default_rng(0), rows, 20),
        lambda table: study(table).estimate,
        {"statsmodels": by_statsmodels},
    )
}
