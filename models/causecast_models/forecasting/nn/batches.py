"""Features cut into the tensors of one step."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.inputs.task import Task

# Judgements that trade speed against memory and noise.
ROWS_PER_STEP = 1_024
ROWS_PER_CHUNK = 16_384
ROWS_PER_CHECK = 12_000


def sample_of(periods: Ints, most: int) -> Ints:
    """At most so many, in order. They are drawn at random, as a stride could match a season's."""
    return np.sort(np.random.default_rng(0).permutation(periods)[:most])


@dataclass(frozen=True)
class History:
    """All that is known at the end of each origin period."""

    recent: Tensor
    """[batch, time, node, type]"""
    levels: Tensor
    """[batch, node, type, average]"""
    rate_logits: Tensor
    log_means: Tensor
    treatment_logits: Tensor
    context: Tensor
    """[batch, node, feature]: the season and the covariates."""
    start: Tensor | None = None
    terms: Tensor | None = None
    """Those of `Start`, for stage 2."""


@dataclass(frozen=True)
class Start:
    """The forecasts that stage 2 corrects, from some increasing origins."""

    origins: Ints
    forecast: Floats
    """[origin, place, lead, 3]: the logit, and the count's log mean and log dispersion."""
    terms: Floats
    """[origin, place, term]: what stage 2 reads about them."""

    def rows(self, origins: Ints) -> Ints:
        """Any other origin gets a neighbour's row, which serves to fill up a batch."""
        return np.searchsorted(self.origins, origins).clip(max=len(self.origins) - 1)


@dataclass(frozen=True)
class SamePeriod:
    """What happens in the treatment period itself."""

    events: Tensor
    """[batch, node, type, 6]: the count and presence at the place, its neighbours and all."""
    covariates: Tensor
    """[batch, node, covariate, 2]"""
    applied: Tensor
    """[batch, node, treatment]"""
    exposure: Tensor
    """[batch, node, treatment]: the share of neighbours treated."""


@dataclass(frozen=True)
class Targets:
    """[batch, node, lead]"""

    outcomes: Tensor
    counts: Tensor
    weights: Tensor
    """0 where nothing was reported, or in a period that fitting may not see."""


@dataclass(frozen=True)
class Batcher:
    task: Task
    features: Features
    device: torch.device
    start: Start | None = None

    def origins(self, first: int, stop: int) -> Ints:
        """Those in a range that stage 2 can learn from. In a large log they are a sample."""
        origins = np.arange(first, stop)
        return origins if self.start is None else np.intersect1d(origins, self.start.origins)

    def history(self, origins: Ints, reach: int) -> History:
        """Covariates that are known ahead are read up to `reach` periods past the origin."""
        features = self.features
        window = np.maximum(origins[:, None] + np.arange(1 - self.task.architecture.window, 1), 0)
        shape = len(origins), len(self.task.places), -1
        ahead = self.task.known_ahead_columns
        context = [np.repeat(features.seasons[origins, None], shape[1], axis=1)]
        if self.task.covariates:
            context.append(features.covariates[origins].reshape(shape))
        for lead in range(1, reach + 1) if ahead else ():
            context.append(features.covariates[origins + lead][:, :, ahead].reshape(shape))
        return History(
            self.tensor(features.recent[window]),
            self.tensor(features.levels[origins]),
            self.tensor(features.rate_logits[origins]),
            self.tensor(features.log_means[origins]),
            self.tensor(features.treatment_logits[origins]),
            self.tensor(np.concatenate(context, axis=-1)),
        )

    def before(self, periods: Ints) -> History:
        """What stage 1 may know about a treatment in each of these periods."""
        return self.history(np.maximum(periods - 1, 0), self.task.horizon + 1)

    def through(self, origins: Ints) -> History:
        """What stage 2 may know when it forecasts from the end of these periods."""
        history = self.history(origins, self.task.horizon)
        if self.start is None:
            return history
        rows = self.start.rows(origins)
        forecast, terms = self.start.forecast[rows], self.start.terms[rows]
        return replace(history, start=self.tensor(forecast), terms=self.tensor(terms))

    def same_period(self, periods: Ints) -> SamePeriod:
        present = self.features.present[periods].astype(np.float32)
        here = np.stack([self.features.recent[periods], present], axis=-1)
        near = self.task.graph.average(here)
        everywhere = np.broadcast_to(here.mean(axis=1, keepdims=True), here.shape)
        return SamePeriod(
            self.tensor(np.concatenate([here, near, everywhere], axis=-1)),
            self.tensor(self.features.covariates[periods]),
            self.tensor(self.features.applied[periods]),
            self.tensor(near[:, :, self.task.treatment_types, 1]),
        )

    def targets(self, periods: Ints, leads: Ints, limit: int) -> Targets:
        """The outcomes at `periods + leads`, of which only those before `limit` count."""
        dates = periods[:, None] + leads
        inside = np.minimum(dates, limit - 1)
        weights = self.features.reported[inside] & (dates < limit)[..., None]
        arrays = self.features.outcomes[inside], self.features.target_counts(inside), weights
        return Targets(*(self.tensor(values.swapaxes(1, 2)) for values in arrays))

    def chunks(self, periods: Ints) -> list[Ints]:
        """Periods in groups small enough to run at once."""
        size = max(1, ROWS_PER_CHUNK // len(self.task.places))
        return np.split(periods, range(size, len(periods), size))

    def subsample(self, periods: Ints) -> Ints:
        """An even spread of these periods, enough to tell whether training still helps."""
        most = max(16, ROWS_PER_CHECK // len(self.task.places))
        return periods.take(np.linspace(0, len(periods) - 1, min(most, len(periods))).astype(int))

    @property
    def batch_size(self) -> int:
        return int(np.clip(ROWS_PER_STEP // len(self.task.places), 2, 64))

    def tensor(self, values: Floats | Bools) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(self.device)
