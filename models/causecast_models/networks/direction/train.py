"""Trains the shipped NCINet weights: `python -m causecast_models.networks.direction.train`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch

from causecast_models import archive
from causecast_models.arrays import Weights
from causecast_models.networks.direction.blocks import ROWS, WIDTH
from causecast_models.networks.direction.examples import CLEAN, FAMILIES, VARIED, draw_examples
from causecast_models.networks.direction.ncinet import NCINet, Sizes
from causecast_models.progress import Progress, silent
from causecast_models.training import Schedule, fit, restore, seeded, weights_of

WEIGHTS = files(__package__) / "ncinet.safetensors"
STEPS, BATCH, GROUPS_PER_DRAW = 10_000, 32, 80


@dataclass(frozen=True)
class StoredNCINet:
    sizes: Sizes
    weights: Weights


def train_ncinet(
    families: Sequence[str] = tuple(FAMILIES), steps: int = STEPS, progress: Progress = silent
) -> NCINet:
    """Every batch is of fresh examples."""
    random = np.random.default_rng(0)

    def batches() -> Iterator[list[torch.Tensor]]:
        while True:
            examples = draw_examples(GROUPS_PER_DRAW, families, (CLEAN, VARIED, VARIED), random)
            for rows in random.permutation(len(examples.labels)).reshape(-1, BATCH):
                yield [torch.from_numpy(part[rows]) for part in vars(examples).values()]

    fresh = batches()
    schedule = Schedule(BATCH, steps, learning_rate=1e-3, weight_decay=0.01, averaging=0.995)
    with seeded(0):
        return fit(
            NCINet(Sizes()),
            lambda network, _: network.loss(*next(fresh)),
            np.arange(BATCH),
            schedule,
            None,
            stage="Training NCINet",
            progress=progress,
        ).network


@cache
def load_shipped() -> NCINet:
    stored = archive.load(StoredNCINet, WEIGHTS.read_bytes())
    if (stored.sizes.rows, stored.sizes.columns) != (ROWS, WIDTH):
        raise ValueError("NCINet was trained on examples of another size. Train it again.")
    with seeded(0):
        return restore(NCINet(stored.sizes), stored.weights)


if __name__ == "__main__":
    torch.set_num_threads(1)
    Path(str(WEIGHTS)).write_bytes(archive.dump(StoredNCINet(Sizes(), weights_of(train_ncinet()))))
