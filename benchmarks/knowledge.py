"""The forecaster's distance from the true risk, with 20 types of which 3 are causes.

It trains on 250 days. `--save` keeps each world's events and truth, so that another release can be
scored on them.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd

from benchmarks.distractors import with_distractors
from benchmarks.panels import read_frames
from causecast_models.forecasting import train
from causecast_models.forecasting.nn.attention import Attention
from causecast_models.forecasting.options import ForecasterOptions, Link
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.simulation.city import TREATMENTS, City, Mechanism

TRAINING, TEST, DISTRACTORS = 250, 150, 14
DEVELOPMENT, REPORTED = range(3000, 3006), range(4000, 4020)
VARIANTS = ("none", "true", "wrong", "shuffled_prior", "shuffled", "unattended", "maps")


def world(seed: int) -> tuple[City, pd.DataFrame, np.ndarray]:
    """With the true risk on each test day, [day, place]."""
    random = np.random.default_rng(seed)
    effects = random.uniform(0.35, 0.75, 3) * [1, -1, 1]
    city = City(
        Mechanism(
            rows=3,
            columns=4,
            periods=TRAINING + TEST,
            effects=tuple(effects),
            spillovers=tuple(effects * random.uniform(0, 0.6, 3)),
            persistence=random.uniform(0, 0.5),
            base_rate=random.uniform(0.3, 0.6),
            tension=random.uniform(0, 0.7),
            seed=seed,
        )
    )
    return city, with_distractors(city, DISTRACTORS), city.risks[TRAINING:]


def shuffled(seed: int, *arguments: object) -> Attention:
    """The same attention given to other types, with no attended sum."""
    found = Attention.fit(*arguments)
    task, chances = arguments[0].task, found.chances.reshape(2, -1).copy()
    others = np.delete(np.arange(len(task.types)), task.outcome)
    chances[:, others] = chances[:, np.random.default_rng(seed).permutation(others)]
    return Attention(chances.ravel(), 0 * found.values)


def measure(variants: list[str], folder: Path | None, seed: int) -> dict[str, float]:
    city, events, truth = world(seed)
    if folder:
        pd.to_pickle(
            (events, city.edges, city.date(TRAINING - 1), truth), folder / f"{seed}.pickle"
        )
    log, graph = read_frames(events, city.edges)
    base = ForecasterOptions("unrest", train_until=city.date(TRAINING - 1))
    causes = {"true": TREATMENTS, "wrong": [f"other-{n}" for n in range(3)]}
    priors, mix = train.attention_priors, np.random.default_rng(seed).permutation(20)
    controls = {
        "shuffled_prior": {"attention_priors": lambda *given: priors(*given)[mix]},
        "shuffled": {"Attention": Mock(fit=partial(shuffled, seed))},
        "unattended": {"Attention": Mock(fit=lambda *given: _flat(Attention.fit(*given)))},
    }
    # Stage 1 is the same for every variant, so it is fitted once.
    once = {"study_treatments": _once(train.study_treatments)}
    distances = {}
    for variant in variants:
        links = tuple(Link(name, "unrest") for name in causes.get(variant, ()))
        options = replace(base, knowledge=links, causality_maps=variant == "maps")
        with patch.multiple(train, **once, **controls.get(variant, {})):
            live = LiveForecaster(train.train_forecaster(log, graph, options), log)
        logits = live.predicted(np.arange(TRAINING - 1, live.last))[..., 0, 0]
        distances[variant] = float(np.sqrt(np.mean((1 / (1 + np.exp(-logits)) - truth) ** 2)))
    return distances


def _flat(found: Attention) -> Attention:
    return Attention(np.ones_like(found.chances), 0 * found.values)


def _once(function):
    results = []

    def cached(*arguments):
        results.append(results[0] if results else function(*arguments))
        return results[0]

    return cached


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true", help="the worlds that set the method")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--save", type=Path, help="a folder for the worlds and the distances")
    parser.add_argument("variants", nargs="*", default=VARIANTS)
    arguments = parser.parse_args()
    seeds = DEVELOPMENT if arguments.development else REPORTED
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        rows = pd.DataFrame(
            pool.map(partial(measure, arguments.variants, arguments.save), seeds), seeds
        )
    if arguments.save:
        rows.to_csv(arguments.save / "distances.csv")
    print(rows.agg(["mean", "sem"]).round(4).to_string())
    print("As a ratio to the first:")
    print(rows.div(rows.iloc[:, 0], axis=0).agg(["mean", "sem"]).round(3).to_string())


if __name__ == "__main__":
    main()
