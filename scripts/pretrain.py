"""Remake the forecaster's pretrained weights from simulated panels alone.

The same seed gives the same weights on the same kind of CPU. It computes in bfloat16, and is many
times slower on a CPU that has no instructions for that.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.distribution import jittered_logs
from causecast_models.forecasting.inputs.context import Context, Windows
from causecast_models.forecasting.inputs.series import Series
from causecast_models.forecasting.nn.backbone import WEIGHTS
from causecast_models.forecasting.nn.pretrained import (
    Batch,
    PretrainedNetwork,
    Sizes,
    forecast_loss,
    spread_of,
)
from causecast_models.simulation.prior import draw_panel

ROWS_PER_PANEL, LEADS = 144, 3
ORIGINS_PER_STEP, PANELS_PER_STEP, POOL = 320, 11, 40_000
"""A step draws its origins from a pool, so that they come from many panels. Simulating costs about
as much as learning, so each is drawn twice on average."""


class Phase(NamedTuple):
    steps: int
    learning_rate: float
    with_breaks: bool


PHASES = Phase(9_500, 3e-3, with_breaks=False), Phase(1_800, 1e-3, with_breaks=True)
"""The second adds large and lasting changes of level to the panels."""

Example = tuple[Context, Ints, Floats]


def draw_examples(random: np.random.Generator, phase: Phase) -> Iterator[Example]:
    """For some origins of one panel: the context, the links, and the log counts that followed,
    [place, lead]. Busy times are drawn more often, as errors then cost the most."""
    panel = draw_panel(random, with_breaks=phase.with_breaks)
    periods, places = panel.values.shape
    totals = panel.values.sum(axis=1)[:-1] + 5
    weights = np.sqrt(totals * np.arange(1, periods) / totals.cumsum()).clip(0.6, 2)
    size = min(np.clip(ROWS_PER_PANEL // places, 6, 28), periods // 2)
    origins = random.choice(periods - 1, size, p=weights / weights.sum())
    room = np.minimum(periods - 1 - origins, 400 if panel.seasons[0] in (7, 24) else 60)[:, None]
    longest = np.minimum(room, [2, 6, 400])
    leads = ((longest + 1) ** random.random((len(origins), LEADS))).astype(int).clip(1, longest)
    recorded = panel.recorded.copy()
    if random.random() < 0.15:  # The latest count is short of what will be reported in the end.
        shortfall = random.gamma(0.4, random.uniform(0.03, 0.3), (len(origins), places))
        recorded[origins] = np.round(recorded[origins] * np.exp(-shortfall))
    series = Series(recorded, panel.exposure, panel.others, panel.seasons, panel.links)
    counts = panel.values[origins[:, None] + leads].swapaxes(1, 2)
    logs = jittered_logs(counts, random)
    parts = vars(Windows().read(series, origins, leads)).values()
    for row in range(size):
        yield Context(*(part[row, None].copy() for part in parts)), panel.links, logs[row]


def pretrain(phase: Phase, seed: int, weights: dict[str, Tensor] | None) -> dict[str, Tensor]:
    """From these weights, or from random ones. Returns them in half precision."""
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    pool = [
        example for _ in range(40 * PANELS_PER_STEP) for example in draw_examples(random, phase)
    ]
    network = PretrainedNetwork(Sizes.reading(pool[0][0]))
    if weights:
        network.load_state_dict(weights)
    is_inner = {n: p.ndim == 2 and "head" not in n for n, p in network.named_parameters()}
    inner, outer = (
        [p for name, p in network.named_parameters() if is_inner[name] is wanted]
        for wanted in (True, False)
    )
    optimisers = (
        torch.optim.Muon(
            inner, phase.learning_rate, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(
            outer, phase.learning_rate / 2, betas=(0.9, 0.98), weight_decay=0, fused=True
        ),
    )
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            one, lambda s: min((s + 1) / 30, 1, 1.2 * (1 - s / phase.steps))
        )
        for one in optimisers
    ]
    losses = []
    for step in range(1, phase.steps + 1):
        pool += [
            example for _ in range(PANELS_PER_STEP) for example in draw_examples(random, phase)
        ]
        del pool[:-POOL]
        chosen = random.choice(len(pool), ORIGINS_PER_STEP, replace=False)
        contexts, graphs, logs = zip(*(pool[index] for index in chosen), strict=True)
        with torch.autocast("cpu", torch.bfloat16):
            forecast = network(Batch.of(contexts, graphs))
        targets, spread = torch.from_numpy(np.concatenate(logs)), spread_of(forecast)
        loss = forecast_loss(forecast, targets, spread).mean()
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        for one in (*optimisers, *schedules):
            one.step()
        losses.append((loss.item(), spread[targets.isfinite()].log().mean().item()))
        if step % 100 == 0:
            print(step, "loss and log spread", np.mean(losses[-100:], axis=0).round(3), flush=True)
    return {name: values.half() for name, values in network.state_dict().items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    weights = None
    for number, phase in enumerate(PHASES):
        weights = pretrain(phase, arguments.seed + number, weights)
    save_file(weights, arguments.output)


if __name__ == "__main__":
    main()
