"""Trials with strata, known chances, ratio metrics and counts, and the plans that precede them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from causecast_models.effects import StudyOptions, estimate_effect
from causecast_models.effects.planning import PlanningOptions, plan_trial
from causecast_models.errors import Unanswerable
from causecast_models.tables import Table

Random = np.random.Generator
DAYS = 28


def table(frame: pd.DataFrame) -> Table:
    return Table(pa.Table.from_pandas(frame, preserve_index=False))


def ramp(rng: Random, rows: int = 4_000, *, is_flat: bool = False) -> tuple[pd.DataFrame, float]:
    """The share rises from 5% to 50% while a trend, a weekly season and shocks that last move the
    outcome. Days' sizes vary tenfold, the effect fades, and a fifth of the rows leave."""
    sizes, days = np.geomspace(10, 1, DAYS), np.arange(DAYS)
    day = rng.choice(DAYS, rows, p=sizes / sizes.sum())
    chance = np.full(rows, 0.5) if is_flat else np.linspace(0.05, 0.5, DAYS)[day]
    levels = days / 20 + 0.5 * (days % 7 > 4) + np.cumsum(rng.normal(0, 0.15, DAYS))
    t, x, effects = rng.random(rows) < chance, rng.normal(size=rows), 0.5 - days / 60
    y = levels[day] + x + t * effects[day] + rng.gamma(2, size=rows)
    frame = pd.DataFrame({"day": day, "chance": chance, "x": x, "t": t, "y": y})
    return frame[rng.random(rows) > 0.2], float(sizes @ effects / sizes.sum())


def blocks(rng: Random, sizes: Any, members: Any = (1,)) -> tuple[pd.DataFrame, float]:
    """Half of each block's units are treated. A unit has one of `members` rows."""
    block = np.repeat(np.arange(len(sizes)), sizes)
    t = np.concatenate([rng.permutation(size) % 2 for size in sizes])
    level, effect = rng.normal(size=(2, len(sizes)))[:, block]
    own = 2 * level + t * (1 + 0.3 * effect * (len(sizes) > 50)) + rng.normal(size=len(t))
    site = np.repeat(np.arange(len(t)), rng.choice(members, len(t)))
    x, noise = rng.normal(size=(2, len(site)))
    columns = {"block": block[site], "t": t[site], "x": x, "y": own[site] + x + noise}
    return pd.DataFrame(columns | ({"site": site} if len(members) > 1 else {})), 1


def clicks(rng: Random, rows: int = 2_000) -> tuple[pd.DataFrame, float]:
    """Users' views vary over a hundredfold, each has a rate of its own, and the treatment brings
    more views too."""
    t, appetite = rng.random(rows) < 0.5, rng.lognormal(1, 1.2, rows)
    views = rng.poisson(appetite * (1 + 0.2 * t))
    y = rng.binomial(views, 0.9 * rng.beta(1, 9, rows) + 0.02 * t)
    return pd.DataFrame({"t": t, "x": rng.poisson(appetite), "views": views, "y": y}), 0.02


def counts(rng: Random) -> tuple[pd.DataFrame, float]:
    """A ramped trial of 5,000 users, as a cross-tabulation."""
    day = rng.integers(7, size=5_000)
    t = rng.random(5_000) < 0.1 + 0.06 * day
    frame = pd.DataFrame({"day": day, "t": t, "y": rng.random(5_000) < 0.05 + (day + 2 * t) / 100})
    return frame.value_counts().reset_index(name="users"), 0.02


def study(frame: pd.DataFrame, **options: Any):
    roles = {"treatment": "t", "outcome": "y", "cluster": "site" * ("site" in frame)}
    return estimate_effect(table(frame), StudyOptions(**roles, randomized=True, **options)).study


def covers(world: Any, rng: Random, **options: Any) -> dict[str, bool] | None:
    frame, truth = world(rng)
    try:
        found = study(frame, **options)
    except Unanswerable:
        return None
    reasons = {note.reason for note in found.warnings} - {"STRATIFIED_BY_TIME", "ESTIMAND_CHANGED"}
    return {"covered": found.ci_low <= truth <= found.ci_high, "warned": bool(reasons)}


@dataclass(frozen=True)
class Experiment:
    """A plan is made from one table, and its detectable effect is then tried in a fresh one."""

    has_events: bool = False
    sites: int = 0

    def draw(self, rng: Random, effect: float = 0) -> pd.DataFrame:
        sizes = np.geomspace(1, 100, self.sites or 1)
        site = (
            rng.choice(self.sites, 2_000, p=sizes / sizes.sum()) if self.sites else np.arange(2_000)
        )
        t, x = (rng.permutation(site.max() + 1) % 2)[site], rng.normal(size=2_000)
        y = x + rng.gamma(2, size=2_000) + effect * t + rng.normal(0, 0.5, 2_000)[site]
        y = rng.random(2_000) < 0.05 + effect * t if self.has_events else y
        return pd.DataFrame({"t": t, "x": x, "y": y} | ({"site": site} if self.sites else {}))

    def __call__(self, rng: Random) -> dict[str, bool]:
        roles = PlanningOptions(covariates=("x",), outcome="y", cluster="site" * bool(self.sites))
        plan = plan_trial(table(self.draw(rng)), roles)
        return {
            "detected": study(self.draw(rng, plan.detectable_effect), covariates=("x",)).ci_low > 0
        }


BLOCKED = {"strata": ("block",), "covariates": ("x",)}
COVERAGE = {
    "ramp, strata": partial(covers, ramp, strata=("day",), covariates=("x",)),
    "ramp, known chances": partial(covers, ramp, propensity="chance"),
    "ramp, day as a covariate": partial(covers, ramp, covariates=("day",)),
    "ramp, unnamed": partial(covers, ramp),
    "no ramp, unnamed": partial(covers, partial(ramp, is_flat=True)),
    "20 pairs": partial(covers, partial(blocks, sizes=[2] * 20), **BLOCKED),
    "60 blocks of 4": partial(covers, partial(blocks, sizes=[4] * 60), **BLOCKED),
    "blocks of 2 to 200": partial(
        covers, partial(blocks, sizes=[2, 2, 3, 5, 9, 30, 200]), **BLOCKED
    ),
    "15 pairs of uneven clusters": partial(
        covers, partial(blocks, sizes=[2] * 15, members=(1, 3, 10, 30, 100)), **BLOCKED
    ),
    "ratio": partial(covers, clicks, denominator="views"),
    "ratio, covariate": partial(covers, clicks, denominator="views", covariates=("x",)),
    "counts": partial(covers, counts, frequency_weights="users", strata=("day",)),
    "plan": Experiment(),
    "plan, events": Experiment(has_events=True),
    "plan, 60 uneven clusters": Experiment(sites=60),
}
