"""Training a forecaster, from the log to the stored model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats
from causecast_models.devices import best_device
from causecast_models.errors import listing
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.effects.dynamics.averages import (
    natural_course_error,
    state_summaries,
)
from causecast_models.forecasting.effects.dynamics.fit import fit_dynamics
from causecast_models.forecasting.effects.dynamics.history import History
from causecast_models.forecasting.effects.priors import (
    Attended,
    attended,
    attention_priors,
    overruled_notes,
)
from causecast_models.forecasting.effects.treatment_effects import EffectStudy
from causecast_models.forecasting.ensemble import MEMORY, lookback, members, serve
from causecast_models.forecasting.features.inputs import Features, build_features
from causecast_models.forecasting.features.task import Task, settle_task
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.attention import fit_attention
from causecast_models.forecasting.nn.batches import Batcher
from causecast_models.forecasting.nn.crossfit import (
    CrossFit,
    cross_fit,
    read_expected,
    read_guidance,
    read_nuisances,
)
from causecast_models.forecasting.nn.guided_training import View, refit_predictors, tune_predictor
from causecast_models.forecasting.nn.predictor import Predictor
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
    clean = prepare(task, log)
    stage_one = cross_fit(clean, portion(progress, 0.02, 0.45), spread) if task.treatments else None
    causal = (
        estimate_effects(clean, stage_one, portion(progress, 0.45, 0.55))
        if stage_one
        else {"effects": ()}
    )

    progress = portion(progress, 0.55 if stage_one else 0.02, 1)
    views = [
        View(batcher, stage_one.out_of_fold(batcher, read_guidance) if stage_one else None)
        for batcher in _with_noisy_copies(clean, log)
    ]
    # Tuning sees features whose own regressions also stop before the validation periods.
    earlier = _with_noisy_copies(prepare(task, log, task.validation_from), log)
    trial = [replace(view, batcher=batcher) for view, batcher in zip(views, earlier, strict=True)]
    attention: tuple[Attended, ...] = ()
    if task.attends:
        # The effects have seen the validation periods, so they give no prior to the trial.
        priors = attention_priors(task, [s for one in causal["effects"] for s in one.summaries])
        early, final = side_by_side(
            [
                partial(
                    fit_attention,
                    trial[0].batcher,
                    task.validation_from,
                    attention_priors(task),
                    progress,
                ),
                partial(fit_attention, clean, task.train_periods, priors, progress),
            ]
        )
        trial[0], views[0] = replace(trial[0], attention=early), replace(views[0], attention=final)
        attention = tuple(attended(task, priors, final.chances))
    tuned = tune_predictor(trial, portion(progress, 0, 0.5), spread)
    compared, held_out = _validate(trial[0], tuned.network)
    del trial
    predictors = refit_predictors(views, tuned, portion(progress, 0.5, 1), spread)

    validation = score_forecasts(compared)
    bins = calibration(compared.probability.to_numpy(), compared.outcome.to_numpy())
    return Forecaster(
        task=task,
        scales=clean.features.scales,
        outcome_networks=tuple(map(weights_of, stage_one.networks)) if stage_one else (),
        **causal,
        predictors=tuple(map(weights_of, predictors)),
        bounds_weight=tuned.bounds_weight,
        validation=validation,
        calibration=tuple(CalibrationBin(*row) for row in bins.itertuples(index=False)),
        held_out=held_out,
        attention=attention,
        notes=(
            *no_gain_notes(compared, validation, "validation"),
            *overruled_notes(attention),
            *_notes(task, clean.features),
        ),
    )


def _validate(view: View, network: Predictor) -> tuple[pd.DataFrame, Floats]:
    """Serve the validation periods as a model trained before them would have. Returns its
    forecasts beside the baselines', and `Forecaster.held_out`."""
    task, features = view.batcher.task, view.batcher.features
    first = task.validation_from - 1
    run = np.arange(max(first - lookback(task.horizon), 0), task.train_periods - 1)
    outputs = np.concatenate(
        [view.predict(network, o).cpu().numpy() for o in view.batcher.chunks(run)]
    )
    scored, kept = run >= first, run >= max(first, run[-1] - MEMORY)
    predicted = serve(task, features, run, outputs).predicted[scored]
    compared = compare(task, features, run[scored], predicted, task.validation_from)
    return compared, members(features, run[kept], outputs[kept])[..., :3].astype(np.float32)


def prepare(task: Task, log: EventLog, fitted_before: int | None = None) -> Batcher:
    """Training is handed no period after `train_until`, so it cannot see one."""
    counts = log.select(task.places, task.types)[: task.train_periods]
    features = build_features(task, log, counts=counts, fitted_before=fitted_before)
    return Batcher(task, features, best_device())


def estimate_effects(
    batcher: Batcher, stage_one: CrossFit, progress: Progress = silent
) -> dict[str, Any]:
    """The fields of `Forecaster` that concern treatments."""
    task, features, (first, second) = batcher.task, batcher.features, shares(progress, 2)
    expected = stage_one.out_of_fold(batcher, read_expected)
    nuisances = stage_one.out_of_fold(batcher, read_nuisances)
    study, history = EffectStudy(task, features, expected, nuisances), History.of(task, features)
    fits: list[Any] = side_by_side(
        [partial(study.run, first), partial(fit_dynamics, history, second)]
    )
    effects, dynamics = fits
    return {
        "effects": tuple(
            replace(one, summaries=one.summaries or state_summaries(dynamics, history, at, second))
            for at, one in enumerate(effects)
        ),
        "dynamics": dynamics,
        "natural_course_error": natural_course_error(dynamics, history, second),
    }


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
            yield replace(clean, features=build_features(task, log, clean.features.scales, noisy))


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
