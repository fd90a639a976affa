"""Regression discontinuity: curved outcomes with a known jump, and what breaks the textbook
case."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from benchmarks.designs.race import Race
from causecast_models.effects.discontinuity import DiscontinuityOptions, estimate_discontinuity
from causecast_models.errors import Unanswerable
from causecast_models.tables import Table


@dataclass(frozen=True)
class World:
    rows: int = 1_000
    compliance: float = 1
    """The jump in the chance of treatment. The reluctant also have lower outcomes."""
    step: float = 0
    """The running variable is on a grid of this step."""
    clusters: int = 0
    """Their sizes vary a hundredfold, and each has a level and a jump of its own."""
    has_events: bool = False
    is_skewed: bool = False
    """The noise is log-normal, and grows away from the cutoff."""
    leaving: float = 0
    """Up to this share of rows lack the outcome, the more the higher their running variable."""
    gaming: float = 0
    """This share of the rows just below the cutoff move just above it."""

    @property
    def effect(self) -> float:
        return float(expit(-0.5) - expit(-1)) if self.has_events else 0.5

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        rows = self.rows
        x = 2 * rng.beta(2, 3, rows) - 1
        x = np.round(x / self.step) * self.step if self.step else x
        x = np.where((x > -0.1) & (x < 0) & (rng.random(rows) < self.gaming), -x, x)
        will, z, noise = rng.normal(size=(3, rows))
        t = 1.0 * (expit(1.7 * will) > (1 + self.compliance * np.where(x < 0, 1, -1)) / 2)
        mean = np.sin(2.5 * x) + np.where(x < 0, x**2, -0.8 * x**2) + 0.5 * t
        noise = np.exp(0.8 * noise) * (0.5 + abs(x)) if self.is_skewed else noise
        frame = pd.DataFrame({"x": x, "t": t, "z": z, "y": mean + 0.3 * (will + z + noise)})
        if self.clusters:
            sizes = np.geomspace(1, 100, self.clusters)
            frame["site"] = rng.choice(self.clusters, rows, p=sizes / sizes.sum())
            level, jump = rng.normal(0, 0.3, (2, self.clusters))[:, frame.site]
            frame["y"] += level + jump * t
        if self.has_events:
            frame["y"] = 1.0 * (rng.logistic(size=rows) < mean - 1)
        return frame.assign(y=frame.y.mask(rng.random(rows) < self.leaving * (x + 1) / 2))


def fit(table: Table, **options: Any):
    roles = {"running": "x", "cutoff": 0, "outcome": "y", "cluster": "site" * table.has("site")}
    return estimate_discontinuity(table, DiscontinuityOptions(**roles | options))


def covers(world: World, rng: np.random.Generator, **options: Any) -> dict[str, bool] | None:
    table = Table(pa.Table.from_pandas(world.draw(rng)))
    try:
        study = fit(table, treatment="t" * (world.compliance < 1), **options)
    except Unanswerable:
        return None
    reasons = {note.reason for note in study.warnings} - {"ROWS_DROPPED"}
    return {
        "covered": study.ci_low <= world.effect <= study.ci_high,
        "heaping found": "HEAPING" in reasons,
        "warned": bool(reasons),
    }


def _rdrobust(frame: pd.DataFrame) -> float:
    from rdrobust import rdrobust

    return float(rdrobust(frame.y, frame.x).coef.iloc[0, 0])


COVERAGE = {
    "sharp": partial(covers, World()),
    "300 rows": partial(covers, World(300)),
    "30,000 rows": partial(covers, World(30_000)),
    "covariate": partial(covers, World(), covariates=("z",)),
    "fuzzy": partial(covers, World(2_000, compliance=0.6)),
    "weak fuzzy": partial(covers, World(2_000, compliance=0.15)),
    "grid of 100": partial(covers, World(2_000, step=0.02)),
    "grid of 20": partial(covers, World(2_000, step=0.1)),
    "60 uneven clusters": partial(covers, World(3_000, clusters=60)),
    "events": partial(covers, World(2_000, has_events=True)),
    "skewed noise": partial(covers, World(is_skewed=True)),
    "rows leave": partial(covers, World(leaving=0.8)),
    "gaming": partial(covers, World(3_000, gaming=0.3)),
}
SPEED = {
    "sharp": Race(
        lambda rows: World(rows).draw(np.random.default_rng(0))[["x", "y"]],
        lambda table: fit(table).estimate,
        {"rdrobust": _rdrobust},
    )
}
