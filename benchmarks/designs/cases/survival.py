"""Time to an event: worlds in which the covariates drive the treatment, the event and censoring."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from benchmarks.designs.race import Race
from causecast_models.arrays import Floats
from causecast_models.effects.survival import SurvivalOptions, SurvivalStudy, estimate_survival
from causecast_models.errors import Unanswerable
from causecast_models.tables import Table

HORIZON = 10


@dataclass(frozen=True)
class World:
    """By default 43% are censored before the horizon: the sicker first, and more so if treated."""

    rate: float = 0.5
    """A typical control's cumulative hazard at the horizon."""
    odds: float = 1
    """Of treatment."""
    curved: str = ""
    """Makes the model of the "event" wrong, or those of the "weights"."""
    is_rounded: bool = False
    """Times are whole numbers."""
    clusters: int = 0
    """They share the treatment's luck, and a frailty."""

    def draw(self, rng: np.random.Generator, rows: int = 1_000, width: int = 3) -> pd.DataFrame:
        x = rng.normal(size=(width, rows))
        bend = (self.curved == "weights") * (np.abs(x[0]) - 0.8)
        units = rng.integers(self.clusters, size=rows) if self.clusters else np.arange(rows)
        t = rng.random(rows)[units] < expit(np.log(self.odds) + 0.5 * x[0] - 0.3 * x[1] + bend)
        event = self._event_times(rng, x, t, units)
        leaving = 0.6 * np.exp(0.3 * x[0] + 0.4 * t * x[0] + 0.3 * x[2] - bend)
        exits = self._recorded(HORIZON * rng.exponential(size=rows) / leaving)
        columns = {"t": t * 1, "time": np.minimum(event, exits), "event": (event <= exits) * 1}
        columns |= {f"x{i}": one for i, one in enumerate(x)}
        return pd.DataFrame(columns | ({"site": units} if self.clusters else {}))

    def _event_times(self, rng: np.random.Generator, x: Floats, t: Any, units: Any) -> Floats:
        logs = 0.7 * x[0] + 0.4 * x[1] - t * (0.5 - 0.2 * x[0])
        logs += (self.curved == "event") * 0.5 * (x[0] ** 2 - 1)
        logs += bool(self.clusters) * 0.5 * rng.normal(size=len(units))[units]
        return self._recorded(
            HORIZON * rng.weibull(1.5, len(units)) / (self.rate * np.exp(logs)) ** (1 / 1.5)
        )

    def _recorded(self, times: Floats) -> Floats:
        return np.ceil(times) if self.is_rounded else times


@cache
def truth(world: World, rows: int = 2_000_000) -> tuple[float, float]:
    """The differences in risk and in the restricted mean, with every row seen in both arms."""
    x = np.random.default_rng(0).normal(size=(2, rows))
    control, treated = (
        world._event_times(np.random.default_rng(1), x, t, np.arange(rows)) for t in (0, 1)
    )
    risk = np.mean(treated <= HORIZON) - np.mean(control <= HORIZON)
    return float(risk), float(np.mean(treated.clip(max=HORIZON) - control.clip(max=HORIZON)))


def fit(table: Table, **options: Any) -> SurvivalStudy:
    roles = {
        "treatment": "t",
        "time": "time",
        "event": "event",
        "horizon": HORIZON,
        "covariates": tuple(name for name in table.names if name.startswith("x")),
        "cluster": "site" if table.has("site") else "",
    }
    return estimate_survival(table, SurvivalOptions(**roles | options))


def covers(
    world: World, method: str, rng: np.random.Generator, rows: int = 1_000, width: int = 3
) -> dict[str, float] | None:
    try:
        study = fit(Table(pa.Table.from_pandas(world.draw(rng, rows, width))), method=method)
    except Unanswerable:
        return None
    (risk, time), mean = truth(world), study.restricted_mean
    return {
        "risk covered": study.ci_low <= risk <= study.ci_high,
        "mean covered": mean.ci_low <= time <= mean.ci_high,
        "bias over error": (study.estimate - risk) / study.std_error,
    }


def _lifelines(frame: pd.DataFrame, models: tuple[str, ...] = ()) -> float:
    """A logistic score and weighted Kaplan-Meier curves, with no errors for the differences.
    lifelines has no estimator for censoring on covariates, so only the Cox fits are timed."""
    from lifelines import CoxPHFitter, KaplanMeierFitter
    from lifelines.utils import restricted_mean_survival_time
    from sklearn.linear_model import LogisticRegression

    x = frame.filter(like="x")
    scores = LogisticRegression(C=np.inf).fit(x, frame.t).predict_proba(x)
    survival = []
    for t, arm in frame.assign(censored=1 - frame.event).groupby("t"):
        curve = KaplanMeierFitter().fit(arm.time, arm.event, weights=1 / scores[arm.index, t])
        restricted_mean_survival_time(curve, HORIZON)
        survival.append(curve.predict(HORIZON))
        for failure in models:
            CoxPHFitter().fit(arm[[*x, "time", failure]], "time", failure)
    return float(survival[0] - survival[1])


def _race(models: tuple[str, ...], **options: str) -> Race:
    return Race(
        lambda rows: WORLD.draw(np.random.default_rng(0), rows, 20),
        lambda table: fit(table, **options).estimate,
        {"lifelines": partial(_lifelines, models=models)},
    )


WORLD = World()
COVERAGE = {
    "default, rare event": partial(covers, replace(WORLD, rate=0.03), "auto"),
    "default, 40 clusters": partial(covers, replace(WORLD, clusters=40), "auto"),
    "ipw": partial(covers, WORLD, "ipw"),
    "ipw, tied times": partial(covers, replace(WORLD, is_rounded=True), "ipw"),
    "ipw, rare arm": partial(covers, replace(WORLD, odds=0.1), "ipw"),
    "ipw, rare event": partial(covers, replace(WORLD, rate=0.03), "ipw"),
    "ipw, 40 clusters": partial(covers, replace(WORLD, clusters=40), "ipw"),
    "aipw": partial(covers, WORLD, "aipw"),
    "aipw, 20 covariates": partial(covers, WORLD, "aipw", width=20),
    "aipw, wrong event model": partial(covers, replace(WORLD, curved="event"), "aipw"),
    "aipw, wrong weights": partial(covers, replace(WORLD, curved="weights"), "aipw"),
}
SPEED = {
    "independent censoring": _race((), method="ipw", censoring="independent"),
    "learned": _race(("censored", "event")),
    "ipw": _race(("censored",), method="ipw"),
    "aipw": _race(("censored", "event"), method="aipw"),
}
