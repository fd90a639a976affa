"""Made-up treatments on real logs, whose waves, seasons and breaks no simulator of ours drew.

Each treatment is drawn from what the log showed before its period. One of them removes a share
of the next period's real events, so its effect is known. The others do nothing.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.panels import DATA, read_frames
from benchmarks.plans.cases import PERIODS, PLACES, Row, totals_summary
from benchmarks.stage_one import fit_stage_one
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.scenarios import Intervention, scenario

# Each log's outcome, and the periods in its year.
DESIGN = {
    "hungary_chickenpox": ("", 52),
    "gdelt_nigeria": ("protest", 364),
    "aus_retail": ("", 12),
    "us_covid": ("", 52),
}
REPORTED = {
    "flu_bybw": ("", 52),
    "chicago_crime": ("theft", 364),
    "gdelt_canada": ("protest", 364),
    "iraq_airstrikes": ("ied", 364),
    "arvig_germany": ("assault", 364),
}
TREATMENTS = ("follows_level", "follows_growth", "follows_season", "in_spells")
KEPT = 0.7
"""The share of the next period's events that the active treatment leaves."""
MAX_PLACES, MAX_PERIODS, SPELL = 24, 800, 10


def real_counts(name: str, outcome: str) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """[period, place] for the busiest places, with the edges among them."""
    folder = DATA / "events" / name
    events = pd.read_csv(folder / "events.csv.gz")
    if "turnover" in events:
        events = events.assign(event_type="sales", count=(10 * events.pop("turnover")).round())
    edges = (
        pd.read_csv(folder / "edges.csv", dtype=str) if (folder / "edges.csv").exists() else None
    )
    log, _ = read_frames(events, edges)
    counts = log.counts[-MAX_PERIODS:, :, log.types.index(outcome) if outcome else 0]
    dates = [log.calendar.label(log.first + at) for at in range(len(log.counts))][-MAX_PERIODS:]
    counts = pd.DataFrame(counts.astype(int), dates, log.places)
    counts = counts[counts.median().add(counts.mean()).nlargest(MAX_PLACES).index]
    return counts, None if edges is None else edges[edges.isin(set(counts)).all(axis=1)]


def shares_kept(seed: int) -> np.ndarray:
    """Each treatment takes its turn at being the active one."""
    return np.where(np.arange(len(TREATMENTS)) == seed % len(TREATMENTS), KEPT, 1)


def with_treatments(real: pd.DataFrame, year: int, seed: int) -> pd.DataFrame:
    random, counts = np.random.default_rng(seed), real.to_numpy().copy()
    applied = np.zeros((len(TREATMENTS), *counts.shape), int)
    kept = shares_kept(seed)[:, None]
    for at in range(1, len(counts)):
        logs = np.log1p(counts[max(at - 2 * year, 0) : at])
        z = (logs - logs.mean(axis=0)) / (logs.std(axis=0) + 0.02)
        level = 2 * z[-3:].mean(axis=0) - 0.7
        growth = 2 * (z[-2:].mean(axis=0) - z[-8:].mean(axis=0)) - 0.7
        season = 1.5 * z[1 - year] - 0.7 if at >= year else 0 * level
        chances = expit(np.clip([level, growth, season, level], -2.5, 2.5))
        chances[-1] = np.where(applied[-1, at - 1], 1 - 1 / SPELL, chances[-1] / SPELL)
        applied[:, at] = random.random(chances.shape) < chances
        counts[at] = random.binomial(counts[at], np.prod(kept ** applied[:, at - 1], axis=0))
    keys = {"date": real.index.repeat(real.shape[1]), "location": list(real) * len(real)}
    columns = zip(("outcome", *TREATMENTS), (counts, *applied), strict=True)
    return pd.DataFrame(keys | {name: one.ravel() for name, one in columns})


def fit(name: str, seed: int) -> LiveForecaster:
    outcome, year = (DESIGN | REPORTED)[name]
    real, edges = real_counts(name, outcome)
    kinds = dict.fromkeys(TREATMENTS, "occurs")
    given = read_frames(
        with_treatments(real, year, seed), edges, outcome="outcome", treatments=kinds
    )
    options = ForecasterOptions("outcome", kinds, timing=dict.fromkeys(TREATMENTS, "lagged"))
    return fit_stage_one(*given, options)


def plans(live: LiveForecaster, seed: int) -> Iterator[Row]:
    """The figure is the share by which all events change. The forecast's own level is taken as
    true, since a real log has only one future."""
    random = np.random.default_rng(seed)
    for treatment, kept in zip(TREATMENTS, shares_kept(seed), strict=True):
        places = random.permutation(live.task.places)[:PLACES]
        at = live.labels(live.last - random.integers(100, size=1))[0]
        plan = scenario(
            live, [Intervention(treatment, one) for one in places], at, PERIODS, PERIODS
        )
        truth = (kept - 1) * plan.rows.query("treated").count0.sum() / plan.total["count0"]
        ratios = (plan.total[f"rate_ratio{side}"] - 1 for side in ("", "_low", "_high"))
        limits = dict(zip(("estimate", "low", "high"), ratios, strict=True))
        yield {"treatment": treatment, "inert": kept == 1, "truth": truth} | limits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--design", action="store_true", help="the logs that may set the method")
    parser.add_argument("--seeds", type=int, default=len(TREATMENTS))
    arguments = parser.parse_args()
    rows = pd.DataFrame(
        {"log": name} | row
        for name in (DESIGN if arguments.design else REPORTED)
        for seed in range(arguments.seeds)
        for row in plans(fit(name, seed), seed)
    )
    both = pd.concat([rows, rows.assign(log="ALL")])
    print(both.groupby("log", sort=False).apply(totals_summary).round(3).to_string())


if __name__ == "__main__":
    main()
