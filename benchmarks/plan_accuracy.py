"""Plans of 14 periods, followed for 21, and rankings, against the simulator's truth."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

from benchmarks import plan_worlds as worlds
from benchmarks.panels import read_frames
from benchmarks.stage_one import fit_stage_one
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.ranking import rank
from causecast_models.forecasting.serving.scenarios import Intervention, scenario
from causecast_models.simulation.city import TREATMENTS, City

SCALES = {
    "chance": ("effect", "ci_low", "ci_high"),
    "count": ("count_change", "count_low", "count_high"),
}
LENGTHS = {"periods": worlds.PERIODS, "leads": worlds.LEADS}
TOP = 5


def ranking_share(city: City, live: LiveForecaster, day: int) -> float:
    """What dialogue averts at the ranked places, as a share of what it does at the truly best."""
    ranked = rank(live, "dialogue", TOP, city.date(day), **LENGTHS).location
    alone = [np.array([place]) for place in range(len(city.places))]
    best = np.argsort(worlds.true_totals(city, 1, day, alone, draws=40)[1])[:TOP]
    ours = np.array([city.places.index(place) for place in ranked], int)
    gains = worlds.true_totals(city, 1, day, [ours, best], draws=300, seed=1)[1]
    return float(gains[0] / gains.min())


def measure(seed: int) -> list[dict[str, object]]:
    city = City(world := worlds.mechanism(seed))
    until = city.date(world.periods - worlds.TEST_DAYS - 1)
    options = ForecasterOptions("unrest", city.treatments, train_until=until)
    live, rows = fit_stage_one(*read_frames(city.events, city.edges), options), []
    for treatment, day, places in worlds.cases(city):
        steps = [Intervention(TREATMENTS[treatment], city.places[place]) for place in places]
        total = scenario(live, steps, city.date(day), **LENGTHS).total
        truths = worlds.true_totals(city, treatment, day, [places], draws=400)[:, 0]
        for (scale, names), truth in zip(SCALES.items(), truths, strict=True):
            estimate, low, high = (total[name] for name in names)
            rows.append(
                {"world": seed, "scale": scale, "spells": any(world.spell_lengths)}
                | {"inert": not world.effects[treatment], "truth": truth, "estimate": estimate}
                | {"low": low, "high": high}
            )
    rows[0]["ranking"] = ranking_share(city, live, world.periods - worlds.TEST_DAYS)
    return rows


def summary(rows: pd.DataFrame) -> pd.Series:
    active, inert = rows[~rows.inert], rows[rows.inert]
    return pd.Series(
        {
            "plans": len(active),
            "refused": active.estimate.isna().sum(),
            "mean_error": (active.estimate / active.truth - 1).abs().mean(),
            "bias": (active.estimate / active.truth - 1).mean(),
            "covered": active.truth.between(active.low, active.high).mean(),
            "half_width": ((active.high - active.low) / active.truth.abs() / 2).median(),
            "inert_significant": (inert.low * inert.high > 0).mean(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true", help="the worlds that set the method")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--save", help="a CSV file for every plan's figures")
    arguments = parser.parse_args()
    seeds = worlds.DEVELOPMENT if arguments.development else worlds.REPORTED
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        rows = pd.DataFrame([row for world in pool.map(measure, seeds) for row in world])
    if arguments.save:
        rows.to_csv(arguments.save, index=False)
    for keys in (["scale"], ["scale", "spells"]):
        print(rows.groupby(keys).apply(summary).round(3).to_string())
    print(f"The top {TOP} achieve {rows.ranking.mean():.3f} of the best reduction in events.")


if __name__ == "__main__":
    main()
