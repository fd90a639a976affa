"""Each design's default on tables with real covariates and made-up confounding.

The worlds are those of `benchmarks.confounded`. Each case returns every interval that it judges,
with the truth.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from benchmarks.confounded import SCORING_SEEDS, World
from causecast_models.effects.arms import ArmsOptions, estimate_arms
from causecast_models.effects.dose import DoseOptions, estimate_dose_response
from causecast_models.effects.instruments import InstrumentOptions, estimate_with_instrument
from causecast_models.effects.panel import ImpactOptions, estimate_impact
from causecast_models.effects.survival import SurvivalOptions, estimate_survival
from causecast_models.errors import Refusal
from causecast_models.tables import Table

Judged = dict[str, tuple[Any, float]]


class Draw:
    """One table's covariates, and the world's arrays for its rows."""

    def __init__(self, seed: int, rows: int) -> None:
        self.world, self.random, self.rows = (
            World.of(seed),
            np.random.default_rng([seed, rows]),
            rows,
        )
        self.frame, chosen = self.world.draw(rows, self.random)
        self.covariates = tuple(self.frame)
        self.selection, self.baseline, self.effect = (
            one[chosen] for one in (self.world.selection, self.world.baseline, self.world.effect)
        )

    def noise(self) -> np.ndarray:
        """Normal or long-tailed."""
        if self.random.random() < 0.5:
            return self.random.normal(size=self.rows)
        return self.random.standard_t(4, self.rows) / np.sqrt(2)

    def chance(self, logits: np.ndarray) -> np.ndarray:
        return self.random.random(self.rows) < expit(logits)

    def table(self, **columns: np.ndarray) -> Table:
        return Table(pa.Table.from_pandas(self.frame.assign(**columns)))

    @property
    def options(self) -> dict[str, Any]:
        """The rows are drawn with replacement, so like ones are no repeats of one unit."""
        return {"covariates": self.covariates, "independent": True}


def arms(draw: Draw, method: str) -> Judged:
    logits = np.outer([0, 0.8, -0.5], draw.selection)
    arm = np.argmax(logits + draw.random.gumbel(size=logits.shape), axis=0)
    table = draw.table(t=arm, y=draw.baseline + arm * draw.effect + draw.noise())
    options = ArmsOptions("t", outcome="y", control="0", method=method, **draw.options)
    contrasts = estimate_arms(table, options).contrasts
    return {f"arm {one.arm}": (one, int(one.arm) * draw.world.effect.mean()) for one in contrasts}


def doses(draw: Draw, method: str) -> Judged:
    """The dose is log-normal, or zero for a third of the rows."""
    latent = draw.selection / 2 + draw.random.normal(size=draw.rows)
    dose = np.exp(latent / 2) if draw.random.random() < 0.5 else np.maximum(latent + 0.5, 0)
    table = draw.table(t=dose, y=draw.baseline + 2 * np.log1p(dose) * draw.effect + draw.noise())
    study = estimate_dose_response(
        table, DoseOptions("t", outcome="y", method=method, **draw.options)
    )

    def truth(dose: float) -> float:
        return draw.world.baseline.mean() + 2 * np.log1p(dose) * draw.world.effect.mean()

    points = [one for one in study.curve if one.supported]
    point = points[draw.random.integers(len(points))]
    change = truth(study.high_dose) - truth(study.low_dose)
    return {"change": (study, change), "one dose": (point, truth(point.dose))}


def instruments(draw: Draw, method: str) -> Judged:
    """An offer that 60% follow, or an amount that moves an amount."""
    hidden, world = draw.random.normal(size=draw.rows), draw.world
    if draw.random.random() < 0.5:
        z = draw.chance(draw.selection) * 1
        t = np.where(np.abs(hidden) < 0.84, z, hidden > 0)
        spreads = expit(world.selection) * expit(-world.selection)
        truth = np.average(world.effect, weights=spreads)
    else:
        z = draw.selection / 2 + draw.random.normal(size=draw.rows)
        t, truth = (z + hidden) / 2 + draw.baseline / 4, world.effect.mean()
    table = draw.table(z=z, t=t, y=draw.baseline + t * draw.effect + hidden / 2 + draw.noise())
    options = InstrumentOptions("t", outcome="y", instruments=("z",), method=method, **draw.options)
    return {"effect": (estimate_with_instrument(table, options), truth)}


def survival(draw: Draw, method: str) -> Judged:
    """About half have the event by the horizon, and a third are censored, the frail first."""
    world, treated = draw.world, draw.chance(draw.selection - 0.3)

    def hazards(baseline: np.ndarray, effect: np.ndarray) -> np.ndarray:
        return 0.8 * np.exp(np.clip(0.4 * baseline, -3, 3) - 0.4 * effect)

    event = draw.random.exponential(1 / hazards(draw.baseline, treated * draw.effect)) ** (2 / 3)
    leaving = draw.random.exponential(2 * np.exp(-0.5 * np.tanh(draw.baseline / 2)))
    table = draw.table(t=treated * 1, time=np.minimum(event, leaving), event=event <= leaving)
    options = SurvivalOptions(
        "t", time="time", event="event", horizon=1, method=method, **draw.options
    )
    study, times = estimate_survival(table, options), np.linspace(0, 1, 51)
    without, under = (
        np.exp(-np.outer(times**1.5, hazards(world.baseline, effect))).mean(axis=1)
        for effect in (0, world.effect)
    )
    gained = np.trapezoid(under - without, times)
    return {"risk": (study, without[-1] - under[-1]), "mean": (study.restricted_mean, gained)}


def panels(draw: Draw, method: str) -> Judged:
    """Each row is a unit that is seen four times, and whose trend follows its covariates."""
    world, treated = draw.world, draw.chance(draw.selection - 0.5)
    level, periods = draw.noise(), []
    for period in range(4):
        on = treated * (period >= 2)
        y = level + period * draw.baseline / 2 + on * draw.effect + draw.noise()
        periods.append(draw.frame.assign(unit=np.arange(draw.rows), period=period, t=on, y=y))
    table = Table(pa.Table.from_pandas(pd.concat(periods, ignore_index=True)))
    options = ImpactOptions("unit", "period", "t", "y", method, covariates=draw.covariates)
    truth = np.average(world.effect, weights=expit(world.selection - 0.5))
    return {"effect": (estimate_impact(table, options), truth)}


CASES: dict[str, tuple[Callable[[Draw, str], Judged], str]] = {
    "arms": (arms, "aipw"),
    "doses": (doses, "aipw"),
    "instruments": (instruments, "2sls"),
    "survival": (survival, "ipw"),
    "panels": (panels, "did"),
}
"""With the textbook method that each is compared with."""


def measure(design: str, method: str, rows: int, seeds: range) -> pd.DataFrame:
    records = []
    for seed in seeds:
        draw, started = Draw(seed, rows), time.process_time()
        about = {"seed": seed, "shape": draw.world.shape, "strength": draw.world.strength}
        try:
            judged = CASES[design][0](draw, method)
        except Refusal as refusal:
            records.append(about | {"refused": refusal.reason})
            continue
        records += [
            about
            | {
                "interval": name,
                "covered": found.ci_low <= truth <= found.ci_high,
                "error": found.estimate - truth,
                "std_error": found.std_error,
                "seconds": time.process_time() - started,
            }
            for name, (found, truth) in judged.items()
        ]
    return pd.DataFrame(records)


def describe(results: pd.DataFrame) -> str:
    parts = [
        f"{name} covered {one.covered.mean():.3f}, RMSE {np.mean(one.error**2) ** 0.5:.3f}"
        for name, one in results.groupby("interval")
    ]
    refused = results.refused.value_counts().to_dict() if "refused" in results else "none"
    return f"{'; '.join(parts)}; {results.seconds.mean():.2f} s each; refused: {refused}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[300, 3_000, 30_000])
    parser.add_argument("--tables", type=int, nargs="+", default=[432, 120, 24])
    parser.add_argument("--first-seed", type=int, default=SCORING_SEEDS)
    parser.add_argument("--textbook", action="store_true", help="In place of the default.")
    parser.add_argument("designs", nargs="*", default=list(CASES))
    arguments = parser.parse_args()
    for design in arguments.designs:
        method, first = CASES[design][1] if arguments.textbook else "auto", arguments.first_seed
        for rows, tables in zip(arguments.rows, arguments.tables, strict=True):
            results = measure(design, method, rows, range(first, first + tables))
            print(f"{design:12}{rows:7,} rows  {describe(results)}", flush=True)


if __name__ == "__main__":
    main()
