"""Stage 2: tune on the latest periods, then refit with them included."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from causecast_models.arrays import Ints, Weights
from causecast_models.devices import best_device
from causecast_models.forecasting.nn.attention import Attention
from causecast_models.forecasting.nn.batches import Batcher, History
from causecast_models.forecasting.nn.guidance import Guidance
from causecast_models.forecasting.nn.predictor import (
    Predictor,
    guided_loss,
    prediction_loss,
    validation_loss,
)
from causecast_models.progress import Progress, Spread, in_turn, shares
from causecast_models.training import Fit, Schedule, built, fit, generator, restore

# The validation periods choose among the weights. The other values are judgements.
BOUNDS_WEIGHTS = (0.1, 1.0)
MEMBERS = 3
MAX_STEPS = 800
WEIGHT_DECAY = 1.0


@dataclass(frozen=True)
class View:
    """One version of the inputs, clean or noisy, with stage 1's guidance for it."""

    batcher: Batcher
    guidance: Guidance | None
    attention: Attention | None = None

    def inputs(self, origins: Ints) -> tuple[History, Tensor | None]:
        effects = self.batcher.tensor(self.guidance.effects[origins]) if self.guidance else None
        return self.batcher.through(origins), effects


@dataclass(frozen=True)
class StageTwo:
    networks: tuple[Predictor, ...]
    bounds_weight: float = 0.0
    steps: int = 0
    """For how long they trained."""

    @classmethod
    def tune(
        cls, views: Sequence[View], progress: Progress, spread: Spread = in_turn
    ) -> "StageTwo":
        """The best network that is fitted before the validation periods, with what it settled.
        The first view is the clean one, and supplies the outcomes for all."""
        task = views[0].batcher.task
        weights: Sequence[float] = BOUNDS_WEIGHTS
        if not (task.options.bounds and task.treatments):
            weights = (0.0,)
        elif task.options.bounds_weight is not None:
            weights = (task.options.bounds_weight,)
        settings = zip(weights, shares(progress, len(weights)), strict=True)
        limit = task.validation_from
        trials = spread([partial(_train, views, mu, 0, limit, None, one) for mu, one in settings])
        best, mu = min(zip(trials, weights, strict=True), key=lambda pair: pair[0].validation_loss)
        return cls((best.network,), mu, best.steps)

    def fit(
        self, views: Sequence[View], progress: Progress, spread: Spread = in_turn
    ) -> "StageTwo":
        """The networks that are served: fitted as this one was, on all the training periods."""
        task = views[0].batcher.task
        steps = round(self.steps * task.train_periods / task.validation_from)
        refits = [
            partial(_train, views, self.bounds_weight, member, task.train_periods, steps, share)
            for member, share in enumerate(shares(progress, MEMBERS))
        ]
        return StageTwo(tuple(one.network for one in spread(refits)), self.bounds_weight, steps)

    @classmethod
    def restore(cls, batcher: Batcher, weights: Sequence[Weights]) -> "StageTwo":
        build = partial(Predictor, batcher.task, batcher.through(np.array([0])))
        return cls(tuple(restore(build(), one) for one in weights))

    def predict(self, history: History, effects: Tensor | None) -> Tensor:
        """The networks' mean, [batch, node, lead, 3]."""
        return torch.stack([network(history, effects) for network in self.networks]).mean(dim=0)


def _train(
    views: Sequence[View], mu: float, member: int, limit: int, steps: int | None, progress: Progress
) -> Fit[Predictor]:
    """Fit on outcomes before `limit`, for `steps` or until later outcomes say to stop.

    It may run on another machine, so it chooses its own device and returns from the CPU.
    """
    views = [replace(view, batcher=replace(view.batcher, device=best_device())) for view in views]
    batcher = views[0].batcher
    task = batcher.task
    leads = np.arange(1, task.horizon + 1)
    training = batcher.origins(0, limit - 1)

    def loss(network: Predictor, origins: Ints) -> Tensor:
        view = views[int(torch.randint(len(views), (), generator=generator()))]
        predicted, targets = network(*view.inputs(origins)), batcher.targets(origins, leads, limit)
        if not (mu and view.guidance):
            return prediction_loss(predicted, targets)
        lower, upper = view.guidance.lower[origins], view.guidance.upper[origins]
        return guided_loss(predicted, targets, batcher.tensor(lower), batcher.tensor(upper), mu)

    held_out = batcher.subsample(batcher.origins(limit - 1, task.train_periods - 1))
    checks = [
        (view.inputs(origins), batcher.targets(origins, leads, task.train_periods))
        for origins in (batcher.chunks(held_out) if steps is None else ())
        for view in views
    ]

    def validate(network: Predictor) -> float:
        return sum(
            len(targets.counts) * float(validation_loss(network(*inputs), inputs[0], targets))
            for inputs, targets in checks
        )

    build = partial(Predictor, task, batcher.through(training[:1]))
    with built(build, task.options.seed, 2, member) as network:
        network.offset.fit(batcher.features, training, leads, limit, batcher.start)
        if network.attention and views[0].attention:
            network.attention.load(views[0].attention)
        network.to(batcher.device)
        check, stage = None, "Fitting the forecaster"
        if steps is None:
            check, stage, steps = validate, "Tuning the forecaster", MAX_STEPS
        schedule = Schedule(batcher.batch_size, steps, weight_decay=WEIGHT_DECAY)
        fitted = fit(network, loss, training, schedule, check, stage=stage, progress=progress)
        return replace(fitted, network=fitted.network.cpu())
