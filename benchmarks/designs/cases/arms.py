"""Three arms, whose effects vary from row to row and average 1 and 2."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.designs.race import Race
from causecast_models.effects.arms import ArmsOptions, ArmsStudy, estimate_arms
from causecast_models.errors import Unanswerable
from causecast_models.tables import Table

TRUTH = np.array([1.0, 2.0])


def simulate(
    random: np.random.Generator,
    rows: int = 1_000,
    columns: int = 4,
    *,
    rarity: float = 0,
    curvature: float = 0,
    sites: int = 0,
    events: bool = False,
) -> pd.DataFrame:
    """The noise is skewed, and differs by arm and by row. `rarity` lowers the last arm's logit,
    `curvature` lets a square confound, and `sites` are given arms whole. `events` are as likely
    in every arm."""
    x, site = random.normal(size=(columns, rows)), np.arange(rows) % (sites or rows)
    bend = curvature * (x[0] ** 2 - 1)
    logits = np.array([0 * x[0], 0.5 * x[0] - 0.4 * x[1], 0.4 * x[2] - 0.4 * x[0] - rarity])
    arm = np.argmax(logits + np.outer([0, 0.3, -0.3], bend) + random.gumbel(size=(3, rows)), 0)[
        site
    ]
    noise = (random.gamma(4, size=rows) - 4) / 2 * (1 + 0.15 * arm + 0.2 * np.abs(x[1]))
    base = x[0] - 0.5 * x[1] + 0.5 * x[2] + x[3] + bend
    y = base + arm * (1 + 0.3 * x[0]) + noise + bool(sites) * random.normal(size=rows)[site]
    if events:
        y = 1.0 * (random.logistic(size=rows) < base - 3.5)
    return pd.DataFrame(
        {f"x{i}": one for i, one in enumerate(x)} | {"t": arm, "y": y, "site": site}
    )


def study(table: Table, method: str = "auto", cluster: str = "") -> ArmsStudy:
    covariates = tuple(name for name in table.names if name.startswith("x"))
    options = ArmsOptions("t", covariates, "y", control="0", method=method, cluster=cluster)
    return estimate_arms(table, options)


def covers(random: np.random.Generator, method: str = "auto", **world) -> dict[str, float] | None:
    table = Table(pa.Table.from_pandas(simulate(random, **world)))
    try:
        contrasts = study(table, method, "site" if "sites" in world else "").contrasts
    except Unanswerable:
        return None
    pairs = list(zip(contrasts, TRUTH * ("events" not in world), strict=True))
    return {f"arm {one.arm}": one.ci_low <= truth <= one.ci_high for one, truth in pairs} | {
        "band": all(one.band_low <= truth <= one.band_high for one, truth in pairs)
    }


def by_doubleml(frame: pd.DataFrame) -> float:
    """With linear models and two folds, which is its fastest."""
    from doubleml import DoubleMLAPOS, DoubleMLData
    from sklearn.linear_model import LinearRegression, LogisticRegression

    data = DoubleMLData(frame, "y", "t", list(frame.filter(like="x")))
    model = DoubleMLAPOS(data, LinearRegression(), LogisticRegression(), [0, 1, 2], n_folds=2)
    return float(model.fit().causal_contrast(0).thetas[0])


def by_statsmodels(frame: pd.DataFrame) -> float:
    """Weighting alone, with errors that take the weights as known."""
    import statsmodels.api as sm

    scores = sm.MNLogit(frame.t, sm.add_constant(frame.filter(like="x").to_numpy())).fit(disp=0)
    arms = np.eye(3)[frame.t]
    weights = 1 / np.sum(scores.predict() * arms, axis=1)
    fit = sm.WLS(frame.y.to_numpy(), sm.add_constant(arms[:, 1:]), weights).fit(cov_type="HC0")
    return float(fit.params[1])


COVERAGE = {
    "plain": covers,
    "default, rare arm": partial(covers, rarity=2.8),
    "curved confounding": partial(covers, curvature=1),
    "default, 50 clusters": partial(covers, sites=50),
    "default, rare events": partial(covers, events=True),
    **{
        f"{name}, {method}": partial(covers, method=method, rarity=rarity)
        for method in ("ipw", "regression")
        for name, rarity in (("plain", 0), ("rare arm", 2.8))
    },
}
SPEED = {
    method: Race(
        lambda rows: simulate(np.random.default_rng(0), rows, 20),
        lambda table, method=method: study(table, method).contrasts[0].estimate,
        {"statsmodels": by_statsmodels, "DoubleML": by_doubleml},
    )
    for method in ("learned", "aipw")
}
