"""Time to an event with competing events, late entry, or a treatment that starts late."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from benchmarks.designs.cases.survival import HORIZON, fit
from causecast_models.arrays import Floats
from causecast_models.errors import Unanswerable
from causecast_models.tables import Table


@dataclass(frozen=True)
class Cohort:
    """The sicker are treated more often, fail sooner, leave sooner and enter later."""

    competing: float = 0
    """A typical control's hazard of the competing event, which the treatment raises."""
    entry: float = 0
    """The latest time of entry. Those who fail before theirs are never seen."""
    stay: float = 25
    """A typical control's mean time from entry to leaving."""
    clusters: int = 0
    """Their sizes vary a hundredfold, and they share the treatment's luck and the covariate x1."""

    def hazards(self, x: Floats, t: Any) -> Floats:
        event = 0.06 * np.exp(0.6 * x[0] + 0.3 * x[1] - 0.5 * t)
        return np.array([event, self.competing * np.exp(0.5 * x[1] + 0.4 * t)])

    def draw(self, rng: np.random.Generator, rows: int = 1_000) -> pd.DataFrame:
        x, luck, site = rng.normal(size=(2, rows)), rng.random(rows), np.arange(rows)
        if self.clusters:
            sizes = np.geomspace(1, 100, self.clusters)
            site = rng.choice(self.clusters, rows, p=sizes / sizes.sum())
        t = luck[site] < expit(0.6 * x[0] - 0.3 * x[1])
        start = self.entry * rng.random(rows) ** np.exp(-0.3 * x[0]) * (rng.random(rows) < 0.8)
        with np.errstate(divide="ignore"):
            failures = rng.exponential(size=(2, rows)) / self.hazards(
                np.array([x[0], x[1][site]]), t
            )
        leaving = start + rng.exponential(self.stay * np.exp(-0.5 * x[0] - 0.3 * t))
        times = np.array([leaving, *failures])
        columns = {"t": t * 1, "x0": x[0], "time": times.min(0), "event": times.argmin(0)}
        columns |= {"site": site} if self.clusters else {"x1": x[1]}
        frame = pd.DataFrame(columns | ({"start": start} if self.entry else {}))
        return frame.assign(x1=x[1] if self.clusters else frame.x1)[times.min(0) > start]

    def truth(self, study: Any) -> float:
        """Among those with no event by the study's start."""
        x = np.random.default_rng(0).normal(size=(2, 40_000))
        chances = expit(0.6 * x[0] - 0.3 * x[1])
        rates = [self.hazards(x, t) for t in (0, 1)]
        alive = [np.exp(-one.sum(0) * study.start_time) for one in rates]
        span = HORIZON - study.start_time
        risks = [one[0] / one.sum(0) * -np.expm1(-one.sum(0) * span) for one in rates]
        present = (1 - chances) * alive[0] + chances * alive[1]
        return float(np.average(risks[1] - risks[0], weights=present))

    @property
    def options(self) -> dict[str, str]:
        return {"event_level": "1", "entry": "start" * bool(self.entry)}


@dataclass(frozen=True)
class Waiting:
    """Everyone waits untreated. The frail start sooner, and so do those who take a turn for the
    worse, which `x1` records. The event's hazard falls over time."""

    effect: float = 0
    """On the log hazard."""
    turns: float = 0
    """The hazard of a turn, which triples those of the event and of starting."""

    def draw(self, rng: np.random.Generator, rows: int = 1_000) -> pd.DataFrame:
        frames, x = [], rng.normal(size=rows)
        state = pd.DataFrame({"id": np.arange(rows), "x0": x, "x1": 0, "t": 0, "start": 0.0})
        while len(state):
            waits = self._waits(rng, state.x0, state.x1, state.t, state.start)
            step, time = waits.argmin(axis=0), np.minimum(state.start + waits.min(axis=0), 40)
            frames.append(state.assign(time=time, event=1 * ((step == 0) & (time < 40))))
            state = state.assign(start=time, t=state.t | (step == 2), x1=state.x1 | (step == 3))
            state = state[(step > 1) & (time < 40)]
        frame = pd.concat(frames, ignore_index=True)
        return frame if self.turns else frame.drop(columns="x1")

    def _waits(self, rng: np.random.Generator, x: Any, worse: Any, t: Any, now: Any) -> Floats:
        """Until the event, leaving, starting and a turn."""
        x, worse, t, now = (np.broadcast_to(np.array(one), len(x)) for one in (x, worse, t, now))
        draws = rng.exponential(size=(4, len(x)))
        rate = 0.06 * np.exp(0.5 * x + self.effect * t) * 3.0**worse
        event = (now**0.8 + draws[0] / rate) ** 1.25 - now
        others = [0.02 * np.exp(0.3 * x), 0.04 * np.exp(0.4 * x) * 3.0**worse * (1 - t)]
        with np.errstate(divide="ignore"):
            return np.vstack([event, draws[1:] / np.array([*others, self.turns * (1 - worse)])])

    def truth(self, frame: pd.DataFrame, study: Any) -> float:
        """For those who started, from their own covariates and times. With turns it is known only
        where there is no effect."""
        starters = frame[(frame.t == 1) & (frame.start <= study.last_start + 1e-6)]
        exposure = (starters.start + HORIZON) ** 0.8 - starters.start**0.8
        hazards = 0.06 * np.exp(0.5 * starters.x0) * exposure
        return float(np.mean(np.exp(-hazards) - np.exp(-hazards * np.exp(self.effect))))

    @property
    def options(self) -> dict[str, str]:
        return {"entry": "start", "unit": "id", "estimand": "att" if self.effect else "ate"}


def covers(
    world: Cohort | Waiting, rng: np.random.Generator, rows: int = 1_000, **options: Any
) -> dict[str, float] | None:
    frame = world.draw(rng, rows)
    try:
        study = fit(
            Table(pa.Table.from_pandas(frame, preserve_index=False)), **world.options | options
        )
    except Unanswerable:
        return None
    truth = world.truth(study) if isinstance(world, Cohort) else world.truth(frame, study)
    return {
        "covered": study.ci_low <= truth <= study.ci_high,
        "bias over error": (study.estimate - truth) / study.std_error,
        "warned": bool(study.warnings),
    }


WORLDS = {
    "competing": Cohort(competing=0.05),
    "competing in 60 uneven clusters": Cohort(competing=0.05, clusters=60),
    "late entry": Cohort(entry=8),
    "late entry and short stays": Cohort(entry=10, stay=2),
    "late entry and competing": Cohort(competing=0.05, entry=8),
    "late start": Waiting(effect=-0.5),
    "late start after a turn": Waiting(turns=0.05),
}
COVERAGE = {
    f"{method}, {name}": partial(covers, world, method=method.replace("default", "auto"))
    for method in ("default", "ipw")
    for name, world in WORLDS.items()
}
