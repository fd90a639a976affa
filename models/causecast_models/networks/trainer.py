"""Fitting CASTLE under a mask, on one split of the rows."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.networks.beliefs import Beliefs
from causecast_models.networks.castle import Castle, acyclicity
from causecast_models.networks.layout import Layout
from causecast_models.progress import Progress
from causecast_models.training import Fit, Schedule, best_device, fit, seeded

SPARSITY = 5 / 32
"""The paper's weight beside a sum over 32 rows, as a weight beside their mean."""
STRONG = 0.5
TARGET_WEIGHT = 10
"""The target's sub-network would otherwise have no more claim on the shared layer than any."""
INJECTED_SHARE = 0.05
"""Of that, when a full graph has already chosen the inputs."""
WARM_UP = 200
"""Steps over which the penalty rises, or it would prune an input before its curve is learned.
No network is kept until it has had as many again to act."""
MOST_CHECKED_ROWS = 2_000
MOST_REFIT_STEPS = 1_500


def schedule_for(rows: int) -> Schedule:
    return Schedule(
        batch_size=int(np.clip(rows // 16, 32, 128)),
        max_steps=int(np.clip(rows * 2, 1_500, 5_000)),
        steps_per_check=50,
        patience=8,
        least_gain=1e-3,
        learning_rate=5e-3,
        weight_decay=0.05,
    )


@dataclass(frozen=True)
class Trainer:
    layout: Layout
    target: int
    rows: Floats
    held_out: Floats
    beliefs: Beliefs
    seed: int

    def refit(self, permitted: Bools, steps: int, number: int, progress: Progress) -> Castle:
        """Train afresh on a resample of the rows, and with no shrinkage, to see what else the
        data could have taught."""
        random = np.random.default_rng([self.seed, number])
        other = replace(
            self, rows=random.choice(self.rows, len(self.rows)), seed=int(random.integers(2**31))
        )
        stop_at = min(steps, MOST_REFIT_STEPS)
        return other.train(permitted, progress, stage="Gauging the error", stop_at=stop_at).network

    def train(
        self,
        permitted: Bools,
        progress: Progress,
        *,
        stage: str,
        start: Castle | None = None,
        extra: Floats | None = None,
        stop_at: int = 0,
    ) -> Fit[Castle]:
        """`extra` rows weigh as much as the real ones together. The held-out rows stop the
        training, unless `stop_at` gives its steps."""
        device, is_open = best_device(), bool((permitted & permitted.T).any())
        rows, checked = (
            torch.from_numpy(r).to(device) for r in (self.rows, self.held_out[:MOST_CHECKED_ROWS])
        )
        more = None if extra is None else torch.from_numpy(extra).to(device)
        # The penalty stands for a prior, so it fades as rows come to outweigh it.
        sparsity = SPARSITY * min(1, np.sqrt(50 / len(rows))) * (1 if is_open else INJECTED_SHARE)
        # With a DAG, a what-if runs through the other sub-networks, so they must be done too.
        watched = torch.from_numpy(permitted.any(axis=0) * np.float32(not is_open)).to(device)
        watched /= max(float(watched.sum()), 1)
        watched[self.target] = 1
        weights = torch.ones_like(watched)
        weights[self.target] = TARGET_WEIGHT

        steps = 0 if start is None else 2 * WARM_UP

        def loss(network: Castle, batch: Ints) -> Tensor:
            nonlocal steps
            steps, x = steps + 1, rows[batch]
            if more is not None:
                x = torch.cat([x, more[torch.randint(len(more), (len(x),))]])
            errors, strengths = network.errors(x), network.strengths()
            # As in the square-root lasso, a variable that is well predicted is charged less.
            charged = sparsity * min(1, steps / WARM_UP) * errors.detach().sqrt()
            # The logarithm spares a strong input, which a plain lasso would shrink with the weak.
            sizes = STRONG * torch.log1p(strengths / STRONG)
            total: Tensor = weights @ (errors + charged * sizes.sum(dim=0))
            if is_open:
                cyclic = acyclicity(strengths)
                total += (cyclic**2 / 2 + cyclic) / 32
            return (
                total + TARGET_WEIGHT * self.beliefs.penalty(network, x) if self.beliefs else total
            )

        def validate(network: Castle) -> float:
            if steps < 2 * WARM_UP:
                return np.inf
            broken = sum(one.share for one in self.beliefs.violations(network, checked))
            return float(network.errors(checked) @ watched) * (1 + broken)

        with seeded(self.seed):
            network, schedule = Castle(self.layout, permitted), schedule_for(len(rows))
            if start:
                network = copy.deepcopy(start).requires_grad_(True)
                schedule = replace(schedule, max_steps=schedule.max_steps // 4, patience=4)
                network.permit(permitted)
            if stop_at:
                schedule, sparsity = replace(schedule, max_steps=stop_at, weight_decay=0), 0
            result = fit(
                network.to(device),
                loss,
                np.arange(len(rows)),
                schedule,
                None if stop_at else validate,
                stage=stage,
                progress=progress,
            )
        return replace(result, network=result.network.cpu())
