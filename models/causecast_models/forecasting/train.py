"""Training a forecaster, from the log to the stored model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats
from causecast_models.devices import best_device
from causecast_models.errors import listing
from causecast_models.forecasting.components.ensemble import Ensemble
from causecast_models.forecasting.components.features import Features, Preprocessor
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.effects.dynamics.model import Dynamics
from causecast_models.forecasting.effects.dynamics.signals import Signals
from causecast_models.forecasting.effects.priors import (
    Attended,
    attended,
    attention_priors,
    overruled_notes,
)
from causecast_models.forecasting.effects.treatment_effects import EffectStudy, TreatmentEffects
from causecast_models.forecasting.inputs.task import Task, settle_task
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.attention import Attention
from causecast_models.forecasting.nn.batches import Batcher
from causecast_models.forecasting.nn.stage_one import (
    StageOne,
    read_expected,
    read_guidance,
    read_nuisances,
)
from causecast_models.forecasting.nn.stage_two import StageTwo, View
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.scores import (
    ALMOST_CERTAIN,
    CalibrationBin,
    calibration,
    compare,
    no_gain_notes,
    score_forecasts,
)
from causecast_models.notes import Note
from causecast_models.progress import Progress, Spread, in_turn, portion, shares, silent
from causecast_models.training import one_thread_each, side_by_side, weights_of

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
    """The model is the same however its networks are spread: by default, over this machine."""
    with one_thread_each():
        return _train(log, graph, options, progress, side_by_side if spread is in_turn else spread)


def _train(
    log: EventLog, graph: PlaceGraph, options: ForecasterOptions, progress: Progress, spread: Spread
) -> Forecaster:
    progress("Preparing features", 0)
    task = settle_task(log, graph, options)
    batcher = prepare(task, log)

    # What each treatment does.
    stage_one = StageOne.fit(batcher, portion(progress, 0.02, 0.45), spread)
    effects, dynamics = estimate_effects(batcher, stage_one, portion(progress, 0.45, 0.55))
    progress = portion(progress, 0.55 if task.treatments else 0.02, 1)
    views = _guided_views(batcher, log, stage_one)

    # A trial forecaster, which has not seen the validation periods, is tuned and scored on them.
    trial = _before_validation(views, log, progress)
    tuned = StageTwo.tune(trial, portion(progress, 0, 0.5), spread)
    compared, ensemble = _validate(trial[0], tuned)
    del trial

    # The forecaster that is served.
    views[0], attention = _attend(
        views[0], task.train_periods, effects, portion(progress, 0.5, 0.5)
    )
    stage_two = tuned.fit(views, portion(progress, 0.5, 1), spread)

    validation = score_forecasts(compared)
    bins = calibration(compared.probability.to_numpy(), compared.outcome.to_numpy())
    return Forecaster(
        task=task,
        preprocessor=batcher.features.preprocessor,
        outcome_networks=tuple(map(weights_of, stage_one.networks)),
        effects=effects,
        dynamics=dynamics,
        attention=attention,
        predictors=tuple(map(weights_of, stage_two.networks)),
        bounds_weight=stage_two.bounds_weight,
        ensemble=ensemble,
        validation=validation,
        calibration=tuple(CalibrationBin(*row) for row in bins.itertuples(index=False)),
        notes=(
            *no_gain_notes(compared, validation, "validation"),
            *overruled_notes(attention),
            *_notes(task, batcher.features),
        ),
    )


def prepare(task: Task, log: EventLog, fitted_before: int | None = None) -> Batcher:
    return Batcher(task, Preprocessor().fit(task, log, fitted_before), best_device())


def estimate_effects(
    batcher: Batcher, stage_one: StageOne, progress: Progress = silent
) -> tuple[tuple[TreatmentEffects, ...], Dynamics | None]:
    """Of one period's treatment, and of plans. A treatment that stays on has only the latter."""
    task, features = batcher.task, batcher.features
    if not task.treatments:
        return (), None
    expected = stage_one.out_of_fold(batcher, read_expected)
    study = EffectStudy(task, features, expected, stage_one.out_of_fold(batcher, read_nuisances))
    history, (last, *others) = (
        Signals.of(task, features),
        shares(progress, 1 + len(task.treatments)),
    )

    def fit_effects() -> list[TreatmentEffects]:
        return [TreatmentEffects.fit(study, index, share) for index, share in enumerate(others)]

    fits: list[Any] = side_by_side([fit_effects, partial(Dynamics.fit, history, last)])
    effects, dynamics = fits
    return tuple(
        replace(one, summaries=one.summaries or dynamics.summaries(history, index, last))
        for index, one in enumerate(effects)
    ), dynamics


def _guided_views(clean: Batcher, log: EventLog, stage_one: StageOne) -> list[View]:
    return [
        View(one, stage_one.out_of_fold(one, read_guidance) if stage_one.networks else None)
        for one in _with_noisy_copies(clean, log)
    ]


def _before_validation(views: Sequence[View], log: EventLog, progress: Progress) -> list[View]:
    """The same views, with features and attention that are fitted before the validation periods.
    The effects have seen those periods, so they give this attention no prior."""
    task = views[0].batcher.task
    batchers = _with_noisy_copies(prepare(task, log, task.validation_from), log)
    clean, *noisy = (replace(view, batcher=one) for view, one in zip(views, batchers, strict=True))
    return [_attend(clean, task.validation_from, (), progress)[0], *noisy]


def _attend(
    view: View, limit: int, effects: Sequence[TreatmentEffects], progress: Progress
) -> tuple[View, tuple[Attended, ...]]:
    task = view.batcher.task
    if not task.attends:
        return view, ()
    priors = attention_priors(task, [summary for one in effects for summary in one.summaries])
    attention = Attention.fit(view.batcher, limit, priors, progress)
    return replace(view, attention=attention), tuple(attended(task, priors, attention.chances))


def _validate(view: View, tuned: StageTwo) -> tuple[pd.DataFrame, Ensemble]:
    """Serve the validation periods as a model trained before them would have. Returns its
    forecasts beside the baselines', and the ensemble that remembers its errors."""
    task, features, ensemble = view.batcher.task, view.batcher.features, Ensemble()
    first = task.validation_from - 1
    run = np.arange(max(first - ensemble.lookback(task.horizon), 0), task.train_periods - 1)
    outputs = np.concatenate(
        [tuned.predict(*view.inputs(origins)).cpu().numpy() for origins in view.batcher.chunks(run)]
    )
    scored = run >= first
    predicted = ensemble.predict(task, features, run, outputs).predicted[scored]
    compared = compare(task, features, run[scored], predicted, task.validation_from)
    return compared, ensemble.fit(features, run[scored], outputs[scored])


def corrupt(counts: Floats, spurious: float, lost: float, random: np.random.Generator) -> Floats:
    """The counts as a feed would give them that adds Poisson noise and drops events."""
    kept = random.binomial(counts.astype(np.int64), 1 - lost)
    return np.asarray(kept + random.poisson(spurious, counts.shape), np.float32)


def _with_noisy_copies(clean: Batcher, log: EventLog) -> Iterator[Batcher]:
    yield clean
    task = clean.task
    if task.options.noise_augmentation:
        counts = log.select(task.places, task.types)[: task.train_periods]
        random = np.random.default_rng(task.options.seed)
        for spurious, lost in NOISE:
            noisy = corrupt(counts, spurious, lost, random)
            yield replace(clean, features=clean.features.preprocessor.predict(task, log, noisy))


def _notes(task: Task, features: Features) -> Iterator[Note]:
    if len(task.graph.pairs) and (alone := np.flatnonzero(task.graph.degrees == 0)).size:
        names = listing(task.places[place] for place in alone)
        yield Note("ISOLATED_LOCATIONS", f"No edge reaches {names}, so nothing spills over there.")
    if (share := features.outcomes[features.reported].mean()) > ALMOST_CERTAIN:
        yield Note(
            "OUTCOME_ALMOST_CERTAIN",
            f"The outcome occurs in {share:.0%} of place-periods, so its probability says little. "
            "Read the counts, or raise threshold.",
        )
