"""Training stage 2: choose on the latest periods, then refit with them included."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.nn.batches import Batcher
from causecast_models.forecasting.nn.guidance import Guidance
from causecast_models.forecasting.nn.offset import fit_offset
from causecast_models.forecasting.nn.predictor import Predictor, guided_loss, prediction_loss
from causecast_models.progress import Progress, Spread, in_turn, portion
from causecast_models.training import Fit, Schedule, fit, seeded

# The validation periods choose among the weights. The other values are judgements.
BOUNDS_WEIGHTS = (0.01, 0.1, 1.0)
MEMBERS = 3
MAX_STEPS = 800
WEIGHT_DECAY = 1.0


@dataclass(frozen=True)
class View:
    """One version of the inputs, clean or noisy, with stage 1's guidance for it."""

    batcher: Batcher
    guidance: Guidance | None

    def predict(self, network: Predictor, origins: Ints) -> Tensor:
        effects = self.guidance and self.batcher.tensor(self.guidance.effects[origins])
        predicted: Tensor = network(self.batcher.through(origins), effects)
        return predicted


@dataclass(frozen=True)
class GuidedFit:
    networks: tuple[Predictor, ...]
    bounds_weight: float
    validation: Floats
    """[origin, place, lead, 3] from `validation_from - 1`, by a network fitted before it."""


def train_predictors(
    views: Sequence[View], progress: Progress, spread: Spread = in_turn
) -> GuidedFit:
    """The first view is the clean one, and supplies the outcomes for all."""
    clean = views[0]
    task = clean.batcher.task
    cut = task.validation_from

    weights: Sequence[float] = BOUNDS_WEIGHTS
    if not (task.options.bounds and task.treatments):
        weights = (0.0,)
    elif task.options.bounds_weight is not None:
        weights = (task.options.bounds_weight,)
    runs = len(weights) + MEMBERS
    shares = [portion(progress, run / runs, (run + 1) / runs) for run in range(runs)]

    tried = spread([partial(_train, views, mu, 0, cut, None, shares.pop(0)) for mu in weights])
    trials = dict(zip(weights, tried, strict=True))
    mu = min(trials, key=lambda weight: trials[weight].validation_loss)
    steps = round(trials[mu].steps * task.train_periods / cut)
    refits = [
        partial(_train, views, mu, member, task.train_periods, steps, share)
        for member, share in enumerate(shares)
    ]
    members = [fitted.network for fitted in spread(refits)]
    chunks = clean.batcher.chunks(np.arange(cut - 1, task.train_periods - 1))
    validation = torch.cat([clean.predict(trials[mu].network, origins) for origins in chunks])
    return GuidedFit(tuple(members), mu, validation.cpu().numpy())


def _train(
    views: Sequence[View], mu: float, member: int, limit: int, steps: int | None, progress: Progress
) -> Fit[Predictor]:
    """Fit on outcomes before `limit`, for `steps` or until later outcomes say to stop."""
    batcher = views[0].batcher
    task = batcher.task
    leads = np.arange(1, task.horizon + 1)
    training = np.arange(limit - 1)

    def loss(network: Predictor, origins: Ints) -> Tensor:
        view = views[int(torch.randint(len(views), ()))]
        predicted, targets = view.predict(network, origins), batcher.targets(origins, leads, limit)
        if not (mu and view.guidance):
            return prediction_loss(predicted, targets)
        lower, upper = view.guidance.lower[origins], view.guidance.upper[origins]
        return guided_loss(predicted, targets, batcher.tensor(lower), batcher.tensor(upper), mu)

    def validate(network: Predictor) -> float:
        total = 0.0
        for origins in batcher.chunks(
            batcher.subsample(np.arange(limit - 1, task.train_periods - 1))
        ):
            targets = batcher.targets(origins, leads, task.train_periods)
            for view in views:
                predicted = view.predict(network, origins)
                total += len(origins) * float(prediction_loss(predicted, targets))
        return total

    with seeded(task.options.seed, 2, member):
        network = Predictor(task, batcher.through(training[:1]))
        network.offset.coefficients = fit_offset(batcher.features, training, leads, limit)
        network.to(batcher.device)
        check, stage = None, "Fitting the forecaster"
        if steps is None:
            check, stage, steps = validate, "Tuning the forecaster", MAX_STEPS
        schedule = Schedule(batcher.batch_size, steps, weight_decay=WEIGHT_DECAY)
        return fit(network, loss, training, schedule, check, stage=stage, progress=progress)
