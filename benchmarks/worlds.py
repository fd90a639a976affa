"""Intervals, false alarms, scenarios and rankings on many small simulated worlds."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd

from benchmarks.panels import read_frames
from benchmarks.plan_worlds import true_totals
from benchmarks.stage_one import fit_stage_one
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.ranking import rank
from causecast_models.forecasting.serving.scenarios import Intervention, scenario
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


def true_change(city: City, day: int, steps: list[Intervention]) -> float:
    chosen = np.zeros((1, len(city.places), len(TREATMENTS)), bool)
    for step in steps:
        chosen[0, city.places.index(step.location), TREATMENTS.index(step.treatment)] = True
    return float(np.diff(city.intervene(day, chosen), axis=0).sum())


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


def decisions(city: City, live: LiveForecaster, index: int, days: range) -> dict[str, float]:
    """A scenario of this treatment at eight places and the inert one at three, and a top five."""
    name, sign = TREATMENTS[index], np.sign(city.mechanism.effects[index])
    random, totals = np.random.default_rng(city.mechanism.seed), np.zeros(4)
    for day in days:
        places = random.permutation(city.places)
        steps = [Intervention(name, place) for place in places[:8]]
        steps += [Intervention("rumour", place) for place in places[6:9]]
        joint = scenario(live, steps, city.date(day), extrapolate=True).rows.query("lead == 1")
        goal = "increase" if sign > 0 else "reduce"
        chosen = rank(live, name, 5, city.date(day), goal=goal).location
        events = partial(true_totals, city, index, day, draws=40, lengths=(1, 1))
        best = np.argsort(-sign * events(list(np.arange(len(places))[:, None]))[1])[:5]
        gains = events([np.array([city.places.index(place) for place in chosen]), best])[1]
        totals += [joint.effect.sum(), true_change(city, day, steps), *gains]
    return {
        "scenario_error": abs(totals[0] / totals[1] - 1),
        "ranking_share": totals[2] / totals[3],
    }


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
        if is_active and summary.lead == 1:
            row |= decisions(city, live, index, range(cut, m.periods, 5))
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
    decided = rows.dropna(subset="scenario_error").assign(within=lambda f: f.scenario_error <= 0.2)
    show("Mean relative error of a scenario's total", "scenario_error", decided)
    show("Scenarios within 20%", "within", decided)
    show("Top five's share of the best gain", "ranking_share", decided)
    show("Top fives above 85%", "good", decided.assign(good=decided.ranking_share >= 0.85))


if __name__ == "__main__":
    main()
