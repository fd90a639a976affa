"""Stage 1, cross-fitted: each period's outputs come from a network that did not train on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from causecast_models.arrays import Floats, Ints, Weights
from causecast_models.devices import best_device
from causecast_models.forecasting.nn.batches import Batcher
from causecast_models.forecasting.nn.guidance import Guidance, guide
from causecast_models.forecasting.nn.nuisances import Expected, Nuisances
from causecast_models.forecasting.nn.potential_outcomes import PotentialOutcomeNetwork
from causecast_models.progress import Progress, Spread, in_turn, shares
from causecast_models.stats.folds import block_length
from causecast_models.training import Schedule, built, fit, restore

# Judgements that bound the training time.
FOLDS = 3
MAX_STEPS = 700

Rows = TypeVar("Rows", Expected, Nuisances, Guidance)
Reader = Callable[[PotentialOutcomeNetwork, Batcher, Ints], Rows]


@dataclass(frozen=True)
class StageOne:
    networks: tuple[PotentialOutcomeNetwork, ...]
    """One for each fold, or none if there are no treatments."""

    @classmethod
    def fit(cls, batcher: Batcher, progress: Progress, spread: Spread = in_turn) -> "StageOne":
        """No network trains on the validation periods, whose outcomes would leak into stage 2."""
        if not batcher.task.treatments:
            return cls(())
        usable = np.flatnonzero(batcher.features.observed[: batcher.task.validation_from - 1])[1:]
        folds, tasks = _folds(batcher)[usable], []
        for fold, share in enumerate(shares(progress, FOLDS)):
            training, held_out = usable[folds != fold], usable[folds == fold]
            tasks.append(partial(_train, batcher, fold, training, held_out, share))
        return cls(tuple(network.to(batcher.device) for network in spread(tasks)))

    @classmethod
    def restore(cls, batcher: Batcher, weights: Sequence[Weights]) -> "StageOne":
        build = partial(PotentialOutcomeNetwork, batcher.task, batcher.before(np.array([0])))
        return cls(tuple(restore(build(), one) for one in weights))

    def predict(self, batcher: Batcher, periods: Ints, read: Reader[Rows]) -> Rows:
        """The networks' mean of `read`, for periods that none of them trained on."""
        parts = [read(network, batcher, periods) for network in self.networks]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return type(parts[0])(*(np.mean(column, axis=0) for column in columns))

    def out_of_fold(self, batcher: Batcher, read: Reader[Rows]) -> Rows:
        """`read` for every training period, each from the network that held it out."""
        whole: dict[str, Floats] = {}
        folds = _folds(batcher)
        for fold, network in enumerate(self.networks):
            for periods in batcher.chunks(np.flatnonzero(folds == fold)):
                part = read(network, batcher, periods)
                for name in vars(part):
                    values: Floats = getattr(part, name)
                    if name not in whole:
                        whole[name] = np.empty((len(folds), *values.shape[1:]), np.float32)
                    whole[name][periods] = values
        return type(part)(**whole)


def _folds(batcher: Batcher) -> Ints:
    """[period]: the network that does not train on it. Blocks of periods are dealt in turn."""
    block = block_length(batcher.task.validation_from, fewest=4 * FOLDS, longest=10)
    return np.cumsum(batcher.features.observed) // block % FOLDS


def _train(
    batcher: Batcher, fold: int, training: Ints, held_out: Ints, progress: Progress
) -> PotentialOutcomeNetwork:
    """It may run on another machine, so it chooses its own device and returns from the CPU."""
    task, batcher = batcher.task, replace(batcher, device=best_device())
    leads = np.arange(task.horizon + 1)

    def loss(network: PotentialOutcomeNetwork, periods: Ints) -> Tensor:
        targets = batcher.targets(periods, leads, task.validation_from)
        return network.loss(batcher.before(periods), batcher.same_period(periods), targets)

    def validate(network: PotentialOutcomeNetwork) -> float:
        chunks = batcher.chunks(batcher.subsample(held_out))
        return sum(float(loss(network, periods)) * len(periods) for periods in chunks)

    build = partial(PotentialOutcomeNetwork, task, batcher.before(training[:1]))
    with built(build, task.options.seed, 1, fold) as network:
        network.offset.fit(batcher.features, training - 1, leads + 1, task.validation_from)
        network.to(batcher.device)
        schedule, stage = Schedule(batcher.batch_size, MAX_STEPS), "Learning potential outcomes"
        fitted = fit(network, loss, training, schedule, validate, stage=stage, progress=progress)
        return fitted.network.cpu()


def read_expected(network: PotentialOutcomeNetwork, batcher: Batcher, periods: Ints) -> Expected:
    expected = network(batcher.before(periods))
    return Expected(expected.outcomes.cpu().numpy(), expected.propensity.cpu().numpy())


def read_nuisances(network: PotentialOutcomeNetwork, batcher: Batcher, periods: Ints) -> Nuisances:
    adjusted = network.adjust(network(batcher.before(periods)), batcher.same_period(periods))
    propensity = adjusted.propensity.cpu().numpy()
    arms = adjusted.exposed(batcher.tensor(batcher.task.graph.average(expit(propensity))))
    return Nuisances(arms.permute(2, 3, 1, 0, 4, 5).cpu().numpy(), propensity)


def read_guidance(network: PotentialOutcomeNetwork, batcher: Batcher, periods: Ints) -> Guidance:
    period = batcher.same_period(periods)
    adjusted = network.adjust(network(batcher.before(periods)), period)
    return guide(torch.sigmoid(adjusted.exposed(period.exposure)[..., 0]).cpu().numpy())
