"""The pretrained network put to one log: its last layer is fine-tuned, and it forecasts."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.distribution import (
    SCORES,
    Distribution,
    jittered_logs,
    log_sd,
)
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.components.lift import Lift
from causecast_models.forecasting.components.pretrained import Pretrained, seasons_in
from causecast_models.forecasting.components.trust import trust
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.inputs.context import SEASONAL_CANDIDATES
from causecast_models.forecasting.inputs.series import Series, at_periods, known_mean
from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.nn.batches import Start, sample_of
from causecast_models.forecasting.nn.pretrained import (
    Batch,
    PretrainedNetwork,
    Sizes,
    forecast_loss,
    read_outputs,
    spread_of,
)
from causecast_models.progress import Progress, silent
from causecast_models.training import Schedule, built, fit, restore, weights_of

WEIGHTS = Path(__file__).with_name("pretrained.safetensors")
# Chosen on `count_accuracy --validation`.
FINE_TUNING = Schedule(128, 400, steps_per_check=20, patience=3, learning_rate=6e-4, weight_decay=0)
# Judgements that bound the work.
MAX_TUNING_ROWS, MAX_TUNING_LEADS, MIN_ORIGINS = 8_000, 4, 8
FORECASTS_PER_CHUNK = 4_096
WARM_UP = 7


@dataclass(frozen=True)
class Backbone:
    pretrained: Pretrained
    network: PretrainedNetwork
    tuned_head: nn.Linear | None

    @classmethod
    def restore(cls, pretrained: Pretrained, dtype: torch.dtype = torch.float64) -> "Backbone":
        """In double precision, a forecast does not depend on what else is in its batch."""
        with torch.device("meta"):
            network = PretrainedNetwork(Sizes.of(pretrained.weights))
        network = restore(network.to(dtype).to_empty(device="cpu"), pretrained.weights)
        tuned = pretrained.tuned_head
        return cls(pretrained, network, restore(deepcopy(network.head), tuned) if tuned else None)

    @classmethod
    def fit(
        cls,
        task: Task,
        log: EventLog,
        features: Features,
        progress: Progress,
        lift: Lift | None = None,
        links: Floats | None = None,
    ) -> "Backbone":
        """Fine-tune the last layer on the periods before validation, for as long as that improves
        the forecasts of those after. A short log leaves it as it is. `links` are stage 1's."""
        counts = np.where(features.reported, features.outcome_counts, np.nan)
        shipped = Pretrained(load_file(WEIGHTS), seasons_in(log.calendar, counts), lift=lift)
        backbone = cls.restore(shipped, torch.float32)
        if task.is_short:
            return backbone
        series = shipped.series(task, log, features.seen, features.preprocessor)
        random, cut = np.random.default_rng(task.options.seed), task.validation_from
        examples = partial(_Examples.of, backbone, series, task.options.horizon, random)
        training = examples(range(WARM_UP, cut), MAX_TUNING_ROWS)
        validation = examples(range(cut - 1, task.train_periods), MAX_TUNING_ROWS // 2)
        with built(backbone.network.head.requires_grad_, task.options.seed) as untuned:
            head = fit(
                untuned,
                training.loss,
                np.arange(len(training.states)),
                FINE_TUNING,
                lambda one: float(validation.loss(one, np.arange(len(validation.states)))),
                stage="Adapting the pretrained network",
                progress=progress,
            ).network
        tuned = cls.restore(replace(shipped, tuned_head=weights_of(head)), torch.float32)
        return tuned if links is None else tuned._blended(task, series, counts, links)

    def _blended(self, task: Task, series: Series, counts: Floats, links: Floats) -> "Backbone":
        """With its `blend` fitted to stage 1's last lead, from each training period's history."""
        lead, most = task.horizon + 1, max(MAX_TUNING_ROWS // len(task.places), MIN_ORIGINS)
        origins = sample_of(np.arange(WARM_UP, task.train_periods - lead), most)
        predicted = self.predict(series, origins, np.array([lead]), task.threshold)[:, :, 0]
        given = predicted, links[origins + 1], counts[origins + lead], task.threshold
        blend = self.pretrained.blend.fit(*given)
        return replace(self, pretrained=replace(self.pretrained, blend=blend))

    def predict(
        self,
        series: Series,
        origins: Ints,
        leads: Ints,
        threshold: int,
        progress: Progress = silent,
    ) -> Floats:
        """[origin, place, lead, 2 + score], as `Distribution.of` reads it."""
        places = series.counts.shape[1]
        predicted = np.empty((len(origins), places, len(leads), 2 + len(SCORES)), np.float32)
        at_once = max(FORECASTS_PER_CHUNK // places, 1)
        lead_step = min(len(leads), max(at_once, 8))
        step = max(at_once // lead_step, 1)
        for row in range(0, len(origins), step):
            for column in range(0, len(leads), lead_step):
                progress("Forecasting", row / len(origins))
                rows, columns = slice(row, row + step), slice(column, column + lead_step)
                part = predicted[rows, :, columns, 1:]
                batch = self.batch(series, origins[rows], leads[None, columns])
                part[:] = self._forecast(batch).numpy().reshape(part.shape)
        predicted[..., 0] = predicted[..., 1]
        if not np.isfinite(predicted).all():
            raise FloatingPointError("The pretrained network gave a value that is not finite.")
        if self.pretrained.lift and series.lifts is not None:
            predicted = self.pretrained.lift.restored(predicted, series.lifts[origins], leads)
        if threshold > 1:
            chance = Distribution.of(predicted, threshold).unweighted
            predicted[..., 0] = np.log(chance / (1 - chance))
        return predicted

    def _forecast(self, batch: Batch) -> Tensor:
        states, anchors = self.network.states(batch), (batch.candidates, batch.moves, batch.scale)
        untuned = read_outputs(self.network.head(states), *anchors)
        if self.tuned_head is None:
            return untuned
        change = read_outputs(self.tuned_head(states), *anchors) - untuned
        sd = (untuned[..., -4] - untuned[..., 4]) / (SCORES[-4] - SCORES[3])
        # The logit counts only as far as a count of 0 is in doubt.
        chances = untuned[..., 0].sigmoid(), (untuned[..., 0] + change[..., 0]).sigmoid()
        distance = change[..., 5:-4].abs().mean(dim=-1) / sd + 2 * abs(chances[1] - chances[0])
        weights: Tensor = trust(distance, self.pretrained.trust_radius)
        return untuned + change * weights[..., None]

    def seasonal_parts(self, series: Series, lead: int) -> Floats:
        """[place]: how far the date's point in each season is from that season's mean, on the log
        scale, times the weight that the last origin's forecast gives to that season."""
        last, cycles = len(series.counts) - 1, np.arange(self.pretrained.windows.cycles)
        batch = self.batch(series, np.array([last]), np.array([[lead]]))
        outputs = self.network.head(self.network.states(batch))[:, 0]
        weights = outputs[:, 1 : 1 + batch.candidates.shape[-1]].softmax(dim=-1).numpy()
        parts = np.zeros(len(weights))
        for length, candidates in zip(series.seasons, SEASONAL_CANDIDATES, strict=True):
            if length:
                dates = last + lead % -length - length * cycles
                around = np.minimum(dates + np.arange(length)[:, None] - length // 2, last)
                usual = known_mean(at_periods(series.logs, around))
                index = np.nan_to_num(known_mean(at_periods(series.logs, dates) - usual))
                parts += weights[:, candidates].sum(axis=1) * index[:-1]
        return parts

    def batch(self, series: Series, origins: Ints, leads: Ints) -> Batch:
        context = self.pretrained.windows.read(series, origins, leads)
        return Batch.of([context], [series.links]).to(self.network.head.weight.dtype)


def start_from(predicted: Floats, origins: Ints, features: Features, threshold: int) -> Start:
    """What stage 2 corrects: the logit, log mean and log dispersion of `Backbone.predict`'s
    forecasts. It also reads how the first two differ from the outcome's moving averages."""
    mean = Distribution.of(predicted, threshold).mean() + 1e-9
    dispersion = np.maximum(log_sd(predicted) ** 2 - 1 / (1 + mean), 1e-4 + 0.3 / (1 + mean))
    forecast = np.stack([predicted[..., 0], np.log(mean), np.log(dispersion)], axis=-1)
    middle = features.rate_logits.shape[-1] // 2
    averages = [one[origins, :, middle] for one in (features.rate_logits, features.log_means)]
    terms = np.tanh(forecast[:, :, 0, :2] - np.stack(averages, axis=-1))
    return Start(origins, forecast.astype(np.float32), terms)


@dataclass(frozen=True)
class _Examples:
    """What the last layer reads, and what followed. Axes are [row, lead, ...]."""

    states: Tensor
    batch: Batch
    logs: Tensor
    is_known: Tensor
    spread: Tensor
    """Of the untuned forecast. With its own, a wider one would be judged more leniently."""

    @classmethod
    def of(
        cls,
        backbone: Backbone,
        series: Series,
        horizon: int,
        random: np.random.Generator,
        periods: range,
        rows: int,
    ) -> "_Examples":
        """Forecasts whose origins and dates are both among the periods. Past the first few, leads
        are drawn evenly on the log scale, so that a long horizon costs the short leads nothing."""
        origins = sample_of(
            np.array(periods[:-1]), max(rows // series.counts.shape[1], MIN_ORIGINS)
        )
        leads = np.tile(np.arange(1, min(horizon, MAX_TUNING_LEADS) + 1), (len(origins), 1))
        if horizon > MAX_TUNING_LEADS:
            leads[:, 1:] = 2 * ((horizon + 1) / 2) ** random.random(leads[:, 1:].shape)
        dates = origins[:, None] + leads
        counts = series.counts[np.minimum(dates, periods[-1])]
        counts[dates > periods[-1]] = np.nan
        counts = counts.swapaxes(1, 2).reshape(-1, leads.shape[1])
        batch = backbone.batch(series, origins, leads)
        states, network = backbone.network.states(batch), backbone.network
        untuned = read_outputs(network.head(states), batch.candidates, batch.moves, batch.scale)
        logs, is_known = map(torch.from_numpy, (jittered_logs(counts, random), ~np.isnan(counts)))
        return cls(states, batch, logs, is_known, spread_of(untuned))

    def loss(self, head: nn.Linear, rows: Ints) -> Tensor:
        anchors = (one[rows] for one in (self.batch.candidates, self.batch.moves, self.batch.scale))
        forecast = read_outputs(head(self.states[rows]), *anchors)
        losses = forecast_loss(forecast, self.logs[rows], self.spread[rows])
        return torch.mean(self.is_known[rows] * losses)
