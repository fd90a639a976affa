"""Doses of several shapes, whose effects bend and vary from row to row."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from benchmarks.designs.race import Race
from causecast_models.effects.dose import DoseOptions, DoseStudy, estimate_dose_response
from causecast_models.errors import Unanswerable
from causecast_models.tables import Table

Shape = Callable[[np.random.Generator, np.ndarray], np.ndarray]
SHAPES: dict[str, Shape] = {
    "normal": lambda random, index: np.abs(5 + index + random.normal(size=len(index))),
    "log-normal": lambda random, index: random.lognormal(0.8 * index, 0.8),
    "gamma": lambda random, index: random.gamma(1.5, np.exp(0.7 * index)),
    "often zero": lambda random, index: 2 * np.maximum(index + random.normal(size=len(index)), 0),
    "count": lambda random, index: 1.0 * random.poisson(3 * np.exp(0.5 * index)),
}
"""From each row's index to its dose. The gamma and the count do not follow the dose's model."""
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(30)


def response(dose: np.ndarray) -> np.ndarray:
    return 2 * np.log1p(dose) + 0.5 * np.sin(dose)


def simulate(
    random: np.random.Generator,
    rows: int = 1_000,
    columns: int = 4,
    *,
    shape: str = "log-normal",
    curvature: float = 0,
    sites: int = 0,
    events: bool = False,
    steps: float = 0,
) -> pd.DataFrame:
    """The covariates' part in the effect follows the curve, so the outcome model is a little
    wrong. `curvature` lets a square confound, and `sites` are given doses whole, and `steps` make
    the outcome model very wrong."""
    x, site = random.normal(size=(columns, rows)), np.arange(rows) % (sites or rows)
    bend = curvature * (x[0] ** 2 - 1)
    dose = SHAPES[shape](random, 0.4 * x[0] - 0.3 * x[1] + 0.2 * x[2] + 0.2 * bend)[site]
    noise = (random.gamma(4, size=rows) - 4) / 2 * (1 + 0.2 * np.abs(x[1]))
    y = x[0] - 0.5 * x[1] + x[3] + bend + response(dose) * (1 + 0.2 * x[0]) + noise
    y += bool(sites) * random.normal(size=rows)[site]
    y += steps * np.sign(x[0]) * np.cos(np.log1p(dose) * 3)
    if events:
        y = 1.0 * (random.logistic(size=rows) < x[0] + response(dose) / 2 - 3)
    return pd.DataFrame(
        {f"x{i}": one for i, one in enumerate(x)} | {"t": dose, "y": y, "site": site}
    )


def study(table: Table, **options) -> DoseStudy:
    covariates = tuple(name for name in table.names if name.startswith("x"))
    return estimate_dose_response(table, DoseOptions("t", covariates, "y", **options))


def covers(random: np.random.Generator, method: str = "auto", **world) -> dict[str, float] | None:
    table = Table(pa.Table.from_pandas(simulate(random, **world)))
    try:
        found = study(table, method=method, cluster="site" if "sites" in world else "")
    except Unanswerable:
        return None

    def truth(dose: float) -> float:
        if "events" not in world:
            return response(dose)
        return np.average(expit(NODES + response(dose) / 2 - 3), weights=NODE_WEIGHTS)

    points = [(one, truth(one.dose)) for one in found.curve if one.supported]
    return {
        "each dose": np.mean([one.ci_low <= true <= one.ci_high for one, true in points]),
        "band": all(one.band_low <= true <= one.band_high for one, true in points),
        "change": found.ci_low <= truth(found.high_dose) - truth(found.low_dose) <= found.ci_high,
        "supported": len(points) / len(found.curve),
    }


def by_statsmodels(frame: pd.DataFrame, *, augmented: bool) -> float:
    """Normal weights and a quadratic, with errors that take the weights as known. If `augmented`,
    Kennedy's pseudo-outcome from a model of the outcome takes the outcome's place."""
    import statsmodels.api as sm
    from scipy.stats import norm

    x, dose, y = frame.filter(like="x").to_numpy(), frame.t.to_numpy(), frame.y.to_numpy()
    fit = sm.OLS(dose, sm.add_constant(x)).fit()
    marginal = norm.pdf(dose, dose.mean(), dose.std(ddof=1))
    weights, powers = marginal / norm.pdf(fit.resid, 0, fit.scale**0.5), np.vander(dose, 3, True)
    if augmented:
        x = x - x.mean(axis=0)
        model = sm.OLS(y, np.c_[powers, x, x * dose[:, None]]).fit()
        y, weights = powers @ model.params[:3] + weights * model.resid, 1
    return float(np.dot([1, 5, 25], sm.WLS(y, powers, weights).fit(cov_type="HC0").params))


COVERAGE = {
    **{shape: partial(covers, shape=shape) for shape in SHAPES},
    "200 rows": partial(covers, rows=200),
    "curved confounding": partial(covers, curvature=1),
    "wrong outcome model": partial(covers, steps=1),
    "default, 100 clusters": partial(covers, sites=100),
    "default, events": partial(covers, events=True),
    "log-normal, textbook weights": partial(covers, method="ipw"),
}
SPEED = {
    name: Race(
        lambda rows: simulate(np.random.default_rng(0), rows, 20, shape="normal"),
        lambda table, method=method: study(table, method=method, doses=(5,)).curve[0].estimate,
        {"statsmodels": partial(by_statsmodels, augmented=method != "ipw")},
    )
    for name, method in (
        ("default", "auto"),
        ("doubly robust", "aipw"),
        ("textbook weights", "ipw"),
    )
}
