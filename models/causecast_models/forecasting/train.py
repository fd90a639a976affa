"""Training a forecaster, from the log to the stored model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Weights
from causecast_models.devices import best_device
from causecast_models.errors import listing
from causecast_models.forecasting.components.features import Features, Preprocessor
from causecast_models.forecasting.components.lift import Lift
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.effects.panel import Panel
from causecast_models.forecasting.effects.priors import (
    Attended,
    attended,
    attention_priors,
    overruled_notes,
)
from causecast_models.forecasting.effects.treatment_effects import TreatmentEffects
from causecast_models.forecasting.inputs.observations import Observations
from causecast_models.forecasting.inputs.task import MIN_FITTED_PERIODS, Task, settle_task
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.attention import Attention
from causecast_models.forecasting.nn.backbone import Backbone, start_from
from causecast_models.forecasting.nn.batches import Batcher, Start, sample_of
from causecast_models.forecasting.nn.guidance import Guidance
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
    no_gain_notes,
    score_forecasts,
)
from causecast_models.forecasting.serving.hindcasts import hindcast
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.notes import Note
from causecast_models.progress import Progress, Spread, in_turn, portion, shares, silent
from causecast_models.training import one_thread_each, release_memory, side_by_side, weights_of

NOISE = ((0.3, 0.0), (1.0, 0.0), (0.0, 0.3))
"""Each noisy copy's rate of spurious events per cell, and the share of real ones it loses.
These are judgements, which span the noise in `benchmarks.ablation`."""
# Judgements that bound the work. In a larger log, stage 2 and validation use a sample of origins.
MAX_ROWS, MAX_FORECASTS, MIN_ORIGINS = 100_000, 200_000, 48
MAX_VALIDATED, MAX_VINTAGES = 60_000, 26
MAX_THREADED_ROWS = 100_000
"""With more place-periods, effects are estimated one at a time, which bounds the memory."""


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
    release_memory()
    task = settle_task(log, graph, options)
    if log.has_late_reports:
        log = log.as_known(task.train_periods - 1)

    # A large log's features fill most of the memory, so only one set is alive at a time.
    treated = study_treatments(task, log, portion(progress, 0.02, 0.55), spread)
    progress = portion(progress, 0.55 if task.treatments else 0.02, 1)

    # The pretrained network, adapted to the periods before validation.
    release_memory()
    trial = prepare(task, log, task.validation_from)
    adapting = portion(progress, 0, 0.1)
    backbone = Backbone.fit(task, log, trial.features, adapting, treated.lift, treated.links)
    model = Forecaster(
        task=task,
        preprocessor=trial.features.preprocessor,
        base=backbone.pretrained,
        outcome_networks=treated.networks,
        effects=treated.effects,
    )

    # Stage 2 corrects it. A trial one, which has not seen the validation periods, is tuned and
    # scored on them. The one that is served is then fitted in the same way, on all periods.
    if not _needs_stage_two(task):
        model = _validated(model, log, trial.features)
        del trial
        batcher = prepare(task, log)
    else:
        views = _views(trial, log, backbone, treated.guidance, portion(progress, 0.1, 0.2))
        views[0], _ = _attend(views[0], task.validation_from, (), portion(progress, 0.2, 0.2))
        tuned = StageTwo.tune(views, portion(progress, 0.2, 0.55), spread)
        model = _validated(_with_stage_two(model, tuned), log, trial.features)
        starts = None if task.known_ahead else [view.batcher.start for view in views]
        del trial, views

        batcher = prepare(task, log)
        views = _views(
            batcher, log, backbone, treated.guidance, portion(progress, 0.55, 0.6), starts
        )
        views[0], attention = _attend(
            views[0], task.train_periods, treated.effects, portion(progress, 0.6, 0.6)
        )
        stage_two = tuned.fit(views, portion(progress, 0.6, 1), spread)
        model = replace(_with_stage_two(model, stage_two), attention=attention)

    notes = (
        *model.notes,
        *overruled_notes(model.attention),
        *_notes(task, batcher.features, log.is_amount(task.types[task.outcome])),
    )
    return replace(model, preprocessor=batcher.features.preprocessor, notes=notes)


def prepare(task: Task, log: EventLog, fitted_before: int | None = None) -> Batcher:
    return Batcher(task, Preprocessor().fit(task, log, fitted_before), best_device())


class Treated(NamedTuple):
    networks: tuple[Weights, ...] = ()
    guidance: Sequence[Guidance] = ()
    """For the clean inputs and any noisy copies."""
    effects: tuple[TreatmentEffects, ...] = ()
    lift: Lift | None = None
    links: Floats | None = None
    """[period, place, 2]: stage 1's out-of-fold logit and log mean, at its last lead."""


def study_treatments(
    task: Task, log: EventLog, progress: Progress = silent, spread: Spread = in_turn
) -> Treated:
    """Stage 1, and then each treatment's effects."""
    if not task.treatments:
        return Treated()
    batcher = prepare(task, log)
    stage_one = StageOne.fit(batcher, portion(progress, 0, 0.8), spread)
    guidance = [stage_one.out_of_fold(x, read_guidance) for x in _with_noisy_copies(batcher, log)]
    expected = stage_one.out_of_fold(batcher, read_expected)
    panel = Panel.of(
        task, log, batcher.features, expected, stage_one.out_of_fold(batcher, read_nuisances)
    )
    del batcher
    release_memory()

    steps = shares(portion(progress, 0.8, 1), len(task.treatments))
    tasks = [partial(TreatmentEffects.fit, panel, *one) for one in enumerate(steps)]
    effects = (side_by_side if panel.counts.size <= MAX_THREADED_ROWS else in_turn)(tasks)
    immediate = {
        treatment.event_type: one.response.first_effect
        for treatment, one in zip(task.treatments, effects, strict=True)
        if one.response and not treatment.first_lead and treatment.kind != "surge"
    }
    lift = None
    if immediate:
        lift = Lift.fit(task, Observations.of(task, log).before(task.train_periods), immediate)
    networks = tuple(map(weights_of, stage_one.networks))
    return Treated(networks, guidance, tuple(effects), lift, expected.outcomes[:, :, -1])


def _needs_stage_two(task: Task) -> bool:
    """With one type and no covariates it adds nothing: see `benchmarks.count_ablation`."""
    has_more = len(task.types) + len(task.covariates) > 1 or task.options.noise_augmentation
    return has_more and not task.is_short


def _views(
    clean: Batcher,
    log: EventLog,
    backbone: Backbone,
    guidance: Sequence[Guidance],
    progress: Progress,
    starts: Sequence[Start | None] | None = None,
) -> list[View]:
    """The clean inputs and any noisy copies, each with the forecasts that stage 2 corrects."""
    batchers = list(_with_noisy_copies(clean, log))
    starts = starts or [with_start(one, log, backbone, progress).start for one in batchers]
    both = zip_longest(batchers, starts, guidance)
    return [View(replace(one, start=start), guide) for one, start, guide in both]


def with_start(
    batcher: Batcher, log: EventLog, backbone: Backbone, progress: Progress = silent
) -> Batcher:
    task, features = batcher.task, batcher.features
    rows = min(MAX_ROWS, MAX_FORECASTS // task.horizon)
    share = max(rows // len(task.places), MIN_ORIGINS) / task.train_periods
    parts = np.split(np.arange(task.train_periods - 1), [task.validation_from - 1])
    origins = np.concatenate([sample_of(part, math.ceil(share * len(part))) for part in parts])
    series = backbone.pretrained.series(task, log, features.seen, features.preprocessor)
    leads = np.arange(1, task.horizon + 1)
    predicted = backbone.predict(series, origins, leads, task.threshold, progress)
    return replace(batcher, start=start_from(predicted, origins, features, task.threshold))


def _attend(
    view: View, limit: int, effects: Sequence[TreatmentEffects], progress: Progress
) -> tuple[View, tuple[Attended, ...]]:
    task = view.batcher.task
    if not task.attends:
        return view, ()
    priors = attention_priors(task, [summary for one in effects for summary in one.summaries])
    attention = Attention.fit(view.batcher, limit, priors, progress)
    return replace(view, attention=attention), tuple(attended(task, priors, attention.chances))


def _with_stage_two(model: Forecaster, stage_two: StageTwo) -> Forecaster:
    weights = tuple(map(weights_of, stage_two.networks))
    return replace(model, predictors=weights, bounds_weight=stage_two.bounds_weight)


def _validated(trial: Forecaster, log: EventLog, features: Features) -> Forecaster:
    """With the scores that it gets when it serves the validation periods."""
    task = trial.task
    most = max(MAX_VALIDATED // (len(task.places) * task.options.horizon), 8)
    most = min(most, MAX_VINTAGES) if log.has_late_reports else most
    origins = sample_of(np.arange(task.validation_from - 1, task.train_periods - 1), most)
    compared = hindcast(
        LiveForecaster(trial, log, features=features), origins, task.validation_from
    )
    if compared.empty:
        return trial
    scores = score_forecasts(compared)
    bins = calibration(compared.probability.to_numpy(), compared.outcome.to_numpy())
    return replace(
        trial,
        validation=scores,
        calibration=tuple(CalibrationBin(*row) for row in bins.itertuples(index=False)),
        notes=tuple(no_gain_notes(compared, scores, "validation")),
    )


def corrupt(counts: Floats, spurious: float, lost: float, random: np.random.Generator) -> Floats:
    """The counts as a feed would give them that adds Poisson noise and drops events."""
    kept = random.binomial(counts.astype(np.int64), 1 - lost)
    return np.asarray(kept + random.poisson(spurious, counts.shape), np.float32)


def _with_noisy_copies(clean: Batcher, log: EventLog) -> Iterator[Batcher]:
    yield clean
    task = clean.task
    if task.options.noise_augmentation:
        seen, random = clean.features.seen, np.random.default_rng(task.options.seed)
        for spurious, lost in NOISE:
            counts = corrupt(seen.counts, spurious, lost, random)
            noisy = Observations(counts, seen.known, counts[..., task.outcome].astype(np.float64))
            yield replace(clean, features=clean.features.preprocessor.predict(task, log, noisy))


def _notes(task: Task, features: Features, is_amount: bool) -> Iterator[Note]:
    if task.is_short and len(task.types) + len(task.covariates) > 1:
        yield Note(
            "SHORT_HISTORY",
            f"With under {MIN_FITTED_PERIODS} periods no treatment is studied, and the forecast "
            "reads only covariates that are known ahead. Retrain once the log is longer.",
        )
    if len(task.graph.pairs) and (alone := np.flatnonzero(task.graph.degrees == 0)).size:
        names = listing(task.places[place] for place in alone)
        yield Note("ISOLATED_LOCATIONS", f"No edge reaches {names}, so nothing spills over there.")
    if (share := features.outcomes[features.reported].mean()) > ALMOST_CERTAIN and not is_amount:
        yield Note(
            "OUTCOME_ALMOST_CERTAIN",
            f"The outcome occurs in {share:.0%} of place-periods, so its probability says little. "
            "Read the counts, or raise threshold.",
        )
