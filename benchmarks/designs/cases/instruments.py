"""Instruments: worlds in which a hidden cause drives both the treatment and the outcome."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from benchmarks.designs.race import Race
from causecast_models.effects.instruments import (
    InstrumentOptions,
    InstrumentStudy,
    estimate_with_instrument,
)
from causecast_models.errors import Unanswerable
from causecast_models.tables import Table

EFFECT = 1.0


def linear(
    rng: np.random.Generator,
    rows: int = 1_000,
    f: float = 100,
    instruments: int = 1,
    clusters: int = 0,
    covariates: int = 3,
) -> pd.DataFrame:
    """The first stage's F is about 1 + f, and the noise grows with the first instrument. Clusters
    differ in size, and each has one value of the instruments."""
    units = np.arange(rows)
    if clusters:
        units = rng.choice(clusters, rows, p=rng.dirichlet(np.full(clusters, 2)))
    x = rng.normal(size=(covariates, rows))
    shocks = rng.normal(size=(instruments, rows))[:, units]
    hidden = (rng.normal(size=rows)[units] + rng.normal(size=rows)) / np.sqrt(2)
    strength = np.sqrt(f / (clusters or rows))
    t = strength * shocks.sum(axis=0) + x[0] + 0.9 * hidden + 0.44 * rng.normal(size=rows)
    y = EFFECT * t + x[0] - x[1] + hidden + 0.5 * shocks[0] * rng.normal(size=rows)
    columns = {f"x{i}": one for i, one in enumerate(x)}
    columns |= {f"z{i}": one + 0.5 * x[0] for i, one in enumerate(shocks)}
    return pd.DataFrame(columns | {"t": t, "y": y} | ({"site": units} if clusters else {}))


def offer(
    rng: np.random.Generator,
    rows: int = 1_000,
    compliers: float = 0.5,
    always: float = 0.2,
    odds: float = 1,
    curved: str = "",
    covariates: int = 3,
) -> pd.DataFrame:
    """An offer that depends on the covariates. The compliers' mean effect is 1, and the others' is
    3. `curved` makes the model of the "offer", or of the "outcome", wrong."""
    x, kind = rng.uniform(-1.7, 1.7, (covariates, rows)), rng.random(rows)
    z = rng.random(rows) < expit(np.log(odds) + 0.6 * x[0] + (curved == "offer") * (x[1] ** 2 - 1))
    complies = (always <= kind) & (kind < always + compliers)
    t = (kind < always) | (complies & z)
    y = t * np.where(complies, EFFECT + x[0], 3) + x[0] + x[1] - 3 * kind + rng.normal(size=rows)
    y += (curved == "outcome") * (x[0] ** 2 + x[1] ** 2)
    return pd.DataFrame({f"x{i}": one for i, one in enumerate(x)} | {"z0": z, "t": t, "y": y}) * 1


def fit(table: Table, **options: Any) -> InstrumentStudy:
    roles = {
        "treatment": "t",
        "outcome": "y",
        "instruments": tuple(name for name in table.names if name.startswith("z")),
        "covariates": tuple(name for name in table.names if name.startswith("x")),
        "cluster": "site" if table.has("site") else "",
    }
    return estimate_with_instrument(table, InstrumentOptions(**roles | options))


def covers(
    world: Callable[..., pd.DataFrame], rng: np.random.Generator, method: str = "2sls", **shape: Any
) -> dict[str, float] | None:
    try:
        study = fit(Table(pa.Table.from_pandas(world(rng, **shape))), method=method)
    except Unanswerable:
        return None
    return {
        "covered": study.ci_low <= EFFECT <= study.ci_high,
        "Wald's covered": study.wald_low <= EFFECT <= study.wald_high,
        "bounded": np.isfinite(study.ci_high - study.ci_low),
    }


def _linearmodels(frame: pd.DataFrame) -> float:
    from linearmodels.iv import IV2SLS

    covariates = frame.filter(like="x").assign(constant=1.0)
    result = IV2SLS(frame.y, covariates, frame.t, frame.z0).fit(cov_type="robust", debiased=True)
    return float(result.params["t"])


def _doubleml(frame: pd.DataFrame) -> float:
    from doubleml import DoubleMLData, DoubleMLIIVM
    from sklearn.linear_model import LinearRegression, LogisticRegression

    data = DoubleMLData(frame, "y", "t", z_cols="z0")
    learners = LinearRegression(), LogisticRegression(), LogisticRegression()
    return float(DoubleMLIIVM(data, *learners, n_folds=2).fit().coef[0])


COVERAGE = {
    "default, weak": partial(covers, linear, method="auto", f=1),
    "default, 30 uneven clusters": partial(covers, linear, method="auto", clusters=30, f=30),
    "strong": partial(covers, linear),
    "weak": partial(covers, linear, f=1),
    "five strong": partial(covers, linear, instruments=5),
    "five weak": partial(covers, linear, instruments=5, f=1),
    "30 uneven clusters": partial(covers, linear, clusters=30, f=30),
    "rare offer": partial(covers, offer, method="aipw", odds=0.05),
    "aipw": partial(covers, offer, method="aipw"),
    "aipw, few compliers": partial(covers, offer, method="aipw", compliers=0.03),
    "aipw, wrong score": partial(covers, offer, method="aipw", curved="offer", always=0),
    "aipw, wrong outcome model": partial(covers, offer, method="aipw", curved="outcome"),
}
SPEED = {
    **{
        method: Race(
            lambda rows: linear(np.random.default_rng(0), rows, f=rows / 10, covariates=20),
            lambda table, method=method: fit(table, method=method).estimate,
            {"linearmodels": _linearmodels},
        )
        for method in ("learned", "2sls")
    },
    "aipw": Race(
        lambda rows: offer(np.random.default_rng(0), rows, covariates=20),
        lambda table: fit(table, method="aipw").estimate,
        {"DoubleML": _doubleml},
    ),
}
