"""The gate and the bounds after the way that treatments are assigned changes.

In training, treatments follow unrest, and the inert one also follows the same day's. From the first
test day they are random, or go to the calm districts. Each variant is one network of stage 2, on
the same pretrained forecasts, attention and seed. The score is the root mean squared distance from
the true risk. The controls have stage 1's outputs shuffled among the rows.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.panels import read_frames
from causecast_models.forecasting.effects.priors import attention_priors
from causecast_models.forecasting.inputs.task import settle_task
from causecast_models.forecasting.nn.attention import Attention
from causecast_models.forecasting.nn.backbone import Backbone, start_from
from causecast_models.forecasting.nn.guidance import Guidance
from causecast_models.forecasting.nn.stage_one import StageOne, read_guidance
from causecast_models.forecasting.nn.stage_two import StageTwo, View
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.train import prepare
from causecast_models.progress import silent
from causecast_models.simulation.city import City, Mechanism

TRAINING, TEST = 300, 100
DEVELOPMENT, REPORTED = range(7000, 7006), range(8000, 8020)


def world(seed: int) -> City:
    random = np.random.default_rng(seed)
    effects = random.uniform(0.35, 0.75, 3) * [1, -1, 0]
    return City(
        Mechanism(
            rows=3,
            columns=3,
            periods=TRAINING + TEST,
            effects=tuple(effects),
            spillovers=tuple(effects * random.uniform(0, 0.6, 3)),
            modification=random.uniform(0, 0.6),
            confounding=random.uniform(1, 2),
            echo=random.uniform(0, 2),
            base_rate=random.uniform(0.3, 0.6),
            new_policy=(TRAINING, -(seed % 2), random.uniform(-1, 1)),
            seed=seed,
        )
    )


def as_published(guidance: Guidance, applied: np.ndarray) -> Guidance:
    return guidance


def realised(guidance: Guidance, applied: np.ndarray) -> Guidance:
    """The gate reads each effect with the sign of whether its treatment was applied."""
    return replace(guidance, effects=guidance.effects * (2 * applied - 1))


def narrow(guidance: Guidance, applied: np.ndarray) -> Guidance:
    """The bounds are only the middle third of the potential outcomes' range."""
    third = (guidance.upper - guidance.lower) / 3
    return replace(guidance, lower=guidance.lower + third, upper=guidance.upper - third)


DESIGNS = {design.__name__: design for design in (as_published, realised, narrow)}


def shuffled(guidance: Guidance, seed: int) -> Guidance:
    order = np.random.default_rng(seed).permutation(guidance.lower[..., 0].size)
    return Guidance(
        *(x.reshape(len(order), -1)[order].reshape(x.shape) for x in vars(guidance).values())
    )


def measure(seed: int, designs: list[str]) -> dict[str, float]:
    city = world(seed)
    log, graph = read_frames(city.events, city.edges)
    options = ForecasterOptions(
        "unrest", city.treatments, train_until=city.date(TRAINING - 1), bounds_weight=1.0
    )
    task = settle_task(log, graph, options)
    training = prepare(task, log)
    stage_one, features = (
        StageOne.fit(training, silent),
        training.features.preprocessor.predict(task, log),
    )
    backbone, origins = (
        Backbone.fit(task, log, training.features, silent),
        np.arange(TRAINING + TEST - 1),
    )
    series = backbone.pretrained.series(task, log, features.seen, features.preprocessor)
    start = start_from(backbone.predict(series, origins, np.array([1]), 1), origins, features, 1)
    batcher, tested = replace(training, features=features, start=start), origins[TRAINING:]
    attention = Attention.fit(batcher, task.validation_from, attention_priors(task), silent)
    parts = (
        stage_one.out_of_fold(training, read_guidance),
        stage_one.predict(batcher, np.arange(TRAINING, TRAINING + TEST), read_guidance),
    )
    guidance = Guidance(
        *map(np.concatenate, zip(*(vars(one).values() for one in parts), strict=True))
    )

    def distance(given: Guidance | None, *, bounds: bool = True) -> float:
        switches = replace(options, gate=bool(given), bounds=bounds and bool(given))
        view = View(replace(batcher, task=replace(task, options=switches)), given, attention)
        risks = StageTwo.tune([view], silent).predict(*view.inputs(tested))[..., 0, 0].sigmoid()
        return float(np.sqrt(np.mean((risks.numpy() - city.risks[tested + 1]) ** 2)))

    distances = {"neither": distance(None)}
    for name in designs:
        given = DESIGNS[name](guidance, features.applied)
        control = shuffled(given, seed)
        distances |= {
            name: distance(given),
            f"{name}, shuffled gate alone": distance(control, bounds=False),
            f"{name}, both shuffled": distance(control),
        }
    print(seed, *(f"{one:.5f}" for one in distances.values()), flush=True)
    return distances


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true", help="the worlds for trying designs")
    parser.add_argument("designs", nargs="*", default=["as_published"], help=", ".join(DESIGNS))
    arguments = parser.parse_args()
    seeds = DEVELOPMENT if arguments.development else REPORTED
    rows = pd.DataFrame([measure(seed, arguments.designs) for seed in seeds])
    ratios = {
        f"{name} / {control}": rows[name] / rows[control]
        for name in arguments.designs
        for control in ("neither", f"{name}, shuffled gate alone", f"{name}, both shuffled")
    }
    print(rows.assign(**ratios).agg(["mean", "sem"]).T.round(4).to_string())


if __name__ == "__main__":
    main()
