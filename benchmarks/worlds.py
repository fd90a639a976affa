"""Average effects' intervals and false alarms, in many small simulated cities."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pandas as pd

from benchmarks.panels import read_frames
from benchmarks.stage_one import fit_stage_one
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.simulation.city import TREATMENTS, City, Mechanism

ACTIVE_WORLDS, INERT_WORLDS = 50, 22
TEST_DAYS = 40


def mechanism(index: int) -> Mechanism:
    """In active worlds crackdown and dialogue work. In the rest, nothing does."""
    random = np.random.default_rng(index)
    is_active = index < ACTIVE_WORLDS
    reaction = ("echo", "shock", "none")[index % (3 if is_active else 2)]
    world = Mechanism(
        rows=int(random.integers(4, 6)),
        periods=int(random.integers(700, 1100)),
        effects=(random.uniform(0.4, 0.8), -random.uniform(0.4, 0.8), 0),
        spillovers=(random.uniform(0, 0.6), -random.uniform(0, 0.4), 0),
        heterogeneity=random.uniform(0, 0.5),
        modification=random.uniform(0, 0.5),
        persistence=random.uniform(0, 0.6),
        confounding=random.uniform(0.6, 1.5),
        base_rate=random.uniform(0.3, 0.7),
        echo=random.uniform(0.8, 2) * (reaction == "echo"),
        shock=random.uniform(0.2, 0.5) * (reaction == "shock"),
        surge=is_active and index % 4 == 0,
        seed=index,
    )
    return world if is_active else replace(world, effects=(0, 0, 0), spillovers=(0, 0, 0))


def true_ate(city: City, index: int, days: range, lead: int) -> float:
    """One place is treated at a time, a different one each day."""
    effects = []
    for day in days:
        chosen = np.zeros((1, len(city.places), len(TREATMENTS)), bool)
        place = day % len(city.places)
        chosen[0, place, index] = True
        p0, p1 = city.intervene(day, chosen, lead, draws=20)[:, 0, place]
        effects.append(p1 - p0)
    return float(np.mean(effects))


def measure(world: int) -> list[dict[str, object]]:
    city = City(m := mechanism(world))
    cut = m.periods - TEST_DAYS
    options = ForecasterOptions(
        "unrest", city.treatments, horizon=2, train_until=city.date(cut - 1)
    )
    live = fit_stage_one(*read_frames(city.events, city.edges), options)
    rows = []
    for summary in live.model.summaries:
        index = TREATMENTS.index(summary.treatment)
        is_active = m.effects[index] != 0
        truth = true_ate(city, index, range(7, cut - 2), summary.lead) if is_active else 0
        row: dict[str, object] = {
            "lead": summary.lead,
            "kind": summary.kind,
            "active": is_active,
            "reaction": "echo" if m.echo else "shock" if m.shock else "none",
            "withheld": summary.ate is None,
            "covered": summary.ate is not None and summary.ci_low <= truth <= summary.ci_high,
            "significant": summary.ate is not None and not summary.ci_low <= 0 <= summary.ci_high,
        }
        rows.append(row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=2)
    with ProcessPoolExecutor(parser.parse_args().processes, get_context("spawn")) as pool:
        worlds = pool.map(measure, range(ACTIVE_WORLDS + INERT_WORLDS))
        rows = pd.DataFrame([row for world in worlds for row in world])

    def show(title: str, column: str, chosen: pd.DataFrame, *groupings: list[str]) -> None:
        print(f"\n{title}: {chosen[column].mean():.3f} of {len(chosen)}")
        for keys in groupings:
            print(chosen.groupby(keys)[column].agg(["mean", "size"]).round(3).to_string())

    print(f"ATEs withheld, and counted as not covered: {rows.withheld.sum()}")
    show("ATE intervals that cover", "covered", rows, ["lead"], ["active", "lead"], ["kind"])
    inert = rows[~rows.active]
    show(
        "Inert treatments called significant", "significant", inert, ["lead"], ["reaction", "lead"]
    )


if __name__ == "__main__":
    main()
