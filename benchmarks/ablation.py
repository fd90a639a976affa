"""What the gate and the bounds do on gdelt_nigeria, with clean and with noisy inputs.

Outcomes stay clean, and the variants of stage 2 are compared without the pretrained network.
The last table is of the whole model, with and without noise augmentation.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from benchmarks.forecast_accuracy import split
from benchmarks.panels import PANELS, read_panel
from causecast_models.forecasting.components.features import Preprocessor
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.inputs.task import Task, settle_task
from causecast_models.forecasting.nn.batches import Batcher
from causecast_models.forecasting.nn.guidance import Guidance
from causecast_models.forecasting.nn.stage_one import StageOne, read_guidance
from causecast_models.forecasting.nn.stage_two import StageTwo, View
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import corrupt, train_forecaster
from causecast_models.progress import silent

PANEL = "gdelt_nigeria"
NOISE = {"clean": (0, 0), "poisson": (1, 0), "dropped": (0, 0.3)}
VARIANTS = {
    "plain": (False, False),
    "gate": (True, False),
    "shuffled": (True, False),
    "bounds": (False, True),
    "both": (True, True),
}


def noisy(log: EventLog, noise: str, periods: slice, seed: int) -> EventLog:
    counts = log.counts.copy()
    counts[periods] = corrupt(counts[periods], *NOISE[noise], np.random.default_rng([7, seed]))
    return log.recounted(counts)


def batcher(
    task: Task, log: EventLog, clean: EventLog, fitted: Preprocessor | None = None
) -> Batcher:
    truth = Preprocessor().predict(task, clean)
    features = replace(
        (fitted or Preprocessor()).predict(task, log),
        outcomes=truth.outcomes,
        outcome_counts=truth.outcome_counts,
    )
    return Batcher(task, features, torch.device("cpu"))


def shuffled(guidance: Guidance, seed: int) -> Guidance:
    rows = np.random.default_rng(seed).permutation(
        guidance.effects.reshape(-1, guidance.effects.shape[-1])
    )
    return replace(guidance, effects=rows.reshape(guidance.effects.shape))


def ablate(task: Task, log: EventLog, noise: str) -> list[dict[str, object]]:
    """Train on one kind of noise; test on that kind or, if it is none, on every kind."""
    cut, seed = task.train_periods, task.options.seed
    history = noisy(log, noise, slice(cut), seed)
    training = batcher(task, history, log)
    stage_one = StageOne.fit(training, silent)
    guidance, tests = stage_one.out_of_fold(training, read_guidance), {}
    periods = np.arange(len(log.counts))
    for kind in NOISE if noise == "clean" else ("clean", noise):
        test = batcher(
            task, noisy(history, kind, slice(cut, None), seed), log, training.features.preprocessor
        )
        tests[kind] = View(test, stage_one.predict(test, periods, read_guidance))

    rows, origins = [], periods[cut - 1 : -1]
    for variant, (gate, bounds) in VARIANTS.items():

        def given(guidance: Guidance, variant: str = variant) -> Guidance:
            return shuffled(guidance, seed) if variant == "shuffled" else guidance

        chosen = replace(task, options=replace(task.options, gate=gate, bounds=bounds))
        views = [View(replace(training, task=chosen), given(guidance))]
        stage_two = StageTwo.tune(views, silent).fit(views, silent)
        for kind, test in tests.items():
            view = View(test.batcher, given(test.guidance))
            logits = stage_two.predict(*view.inputs(origins))[..., 0, 0]
            brier = np.mean(
                (logits.sigmoid().numpy() - training.features.outcomes[origins + 1]) ** 2
            )
            rows.append({"train": noise, "test": kind, "variant": variant, "brier": brier})
    return rows


def whole_model(task: Task, log: EventLog, augmented: bool) -> list[dict[str, object]]:
    options = replace(task.options, noise_augmentation=augmented, bounds_weight=None)
    model, cut = train_forecaster(log, task.graph, options), task.train_periods
    outcomes, rows = model.preprocessor.predict(task, log).outcomes[cut:], []
    for kind in NOISE:
        live = LiveForecaster(model, noisy(log, kind, slice(cut, None), options.seed))
        logits = live.predicted(np.arange(cut - 1, live.last))[..., 0, 0]
        brier = np.mean((1 / (1 + np.exp(-logits)) - outcomes) ** 2)
        rows.append({"augmented": augmented, "test": kind, "brier": brier})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    outcome, test_from = PANELS[PANEL]
    log, graph = read_panel(PANEL)
    log, cut = split(log, test_from, arguments.validation)
    until, variants, models = log.calendar.label(log.first + cut - 1), [], []
    for seed in range(arguments.seeds):
        options = ForecasterOptions(outcome, train_until=until, bounds_weight=0.1, seed=seed)
        task = settle_task(log, graph, options)
        variants += [row for noise in NOISE for row in ablate(task, log, noise)]
        models += [row for on in (False, True) for row in whole_model(task, log, on)]

    by_variant = pd.DataFrame(variants).groupby(["train", "test", "variant"]).brier
    print("Mean Brier\n", by_variant.mean().unstack()[list(VARIANTS)].round(4))
    print("Standard deviation over seeds\n", by_variant.std().unstack()[list(VARIANTS)].round(4))
    print(
        "Whole model\n",
        pd.DataFrame(models).groupby(["augmented", "test"]).brier.mean().unstack().round(4),
    )


if __name__ == "__main__":
    main()
