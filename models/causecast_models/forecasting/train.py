"""Training a forecaster, from the log to the stored model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.errors import listing
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.effects.treatment_effects import EffectStudy, TreatmentEffects
from causecast_models.forecasting.features.inputs import Features, build_features
from causecast_models.forecasting.features.task import Task, settle_task
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.batches import Batcher
from causecast_models.forecasting.nn.crossfit import (
    CrossFit,
    cross_fit,
    read_expected,
    read_guidance,
    read_nuisances,
)
from causecast_models.forecasting.nn.guided_training import View, train_predictors
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.scores import (
    CalibrationBin,
    calibration,
    compare,
    no_gain_notes,
    score_forecasts,
)
from causecast_models.notes import Note
from causecast_models.progress import Progress, Spread, in_turn, portion, silent
from causecast_models.training import best_device, weights_of

NOISE = ((0.3, 0.0), (1.0, 0.0), (0.0, 0.3))
"""Each noisy copy's rate of spurious events per cell, and the share of real ones it loses.
These are judgements, which span the noise in `benchmarks.ablation`."""


def train_forecaster(
    log: EventLog,
    graph: PlaceGraph,
    options: ForecasterOptions,
    progress: Progress = silent,
    spread: Spread = in_turn,
) -> Forecaster:
    progress("Preparing features", 0)
    task = settle_task(log, graph, options)
    clean = prepare(task, log)
    stage_one = cross_fit(clean, portion(progress, 0.02, 0.45), spread) if task.treatments else None
    effects = estimate_effects(clean, stage_one, portion(progress, 0.45, 0.55)) if stage_one else ()

    batchers = [clean, *_noisy_copies(clean, log)]
    views = [
        View(b, stage_one.out_of_fold(b, read_guidance) if stage_one else None) for b in batchers
    ]
    stage_two = train_predictors(views, portion(progress, 0.55 if stage_one else 0.02, 1), spread)
    cut = task.validation_from
    origins = np.arange(cut - 1, task.train_periods - 1)
    compared = compare(task, clean.features, origins, stage_two.validation, cut)
    validation = score_forecasts(compared)
    bins = calibration(compared.probability.to_numpy(), compared.outcome.to_numpy())
    return Forecaster(
        task=task,
        scales=clean.features.scales,
        outcome_networks=tuple(map(weights_of, stage_one.networks)) if stage_one else (),
        effects=effects,
        predictors=tuple(map(weights_of, stage_two.networks)),
        bounds_weight=stage_two.bounds_weight,
        validation=validation,
        calibration=tuple(CalibrationBin(*row) for row in bins.itertuples(index=False)),
        notes=(*no_gain_notes(validation, "validation"), *_notes(task, clean.features)),
    )


def prepare(task: Task, log: EventLog) -> Batcher:
    """Training is handed no period after `train_until`, so it cannot see one."""
    counts = log.select(task.places, task.types)[: task.train_periods]
    return Batcher(task, build_features(task, log, counts=counts), best_device())


def estimate_effects(
    batcher: Batcher, stage_one: CrossFit, progress: Progress = silent
) -> tuple[TreatmentEffects, ...]:
    expected = stage_one.out_of_fold(batcher, read_expected)
    nuisances = stage_one.out_of_fold(batcher, read_nuisances)
    return EffectStudy(batcher.task, batcher.features, expected, nuisances).run(progress)


def corrupt(counts: Floats, spurious: float, lost: float, random: np.random.Generator) -> Floats:
    """The counts as a feed would give them that adds Poisson noise and drops events."""
    kept = random.binomial(counts.astype(np.int64), 1 - lost)
    return np.asarray(kept + random.poisson(spurious, counts.shape), np.float32)


def _noisy_copies(clean: Batcher, log: EventLog) -> Iterator[Batcher]:
    task = clean.task
    if task.options.noise_augmentation:
        counts = log.select(task.places, task.types)[: task.train_periods]
        random = np.random.default_rng(task.options.seed)
        for spurious, lost in NOISE:
            noisy = corrupt(counts, spurious, lost, random)
            yield replace(clean, features=build_features(task, log, clean.features.scales, noisy))


def _notes(task: Task, features: Features) -> Iterator[Note]:
    if len(task.graph.pairs) and (alone := np.flatnonzero(task.graph.degrees == 0)).size:
        names = listing(task.places[place] for place in alone)
        yield Note("ISOLATED_LOCATIONS", f"No edge reaches {names}, so nothing spills over there.")
    if (share := features.outcomes[features.observed].mean()) > 0.95:
        yield Note(
            "OUTCOME_ALMOST_CERTAIN",
            f"The outcome occurs in {share:.0%} of place-periods, so its probability says little. "
            "Read the counts, or raise threshold.",
        )
