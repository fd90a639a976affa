"""Fitting CASTLE under a mask, on one split of the rows."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from causecast_models.arrays import Bools, Floats, Ints, Weights
from causecast_models.devices import best_device
from causecast_models.graphs.design_effect import bootstrap_rows
from causecast_models.networks.castle import Castle, acyclicity
from causecast_models.networks.constraints import Constraints
from causecast_models.networks.layout import Column, Layout
from causecast_models.progress import Progress
from causecast_models.training import Fit, Schedule, fit, seeded, weights_of

PAPER_BATCH = 32
"""The paper's penalties go with a sum over this many rows, and ours with a mean."""
SPARSITY = 5 / PAPER_BATCH
# The rest, and the schedule, were chosen on other seeds than `benchmarks/network_injection.py`'s.
LOG_PENALTY_SCALE = 0.5
"""The penalty is a group lasso below this strength, and grows only logarithmically above it."""
TARGET_WEIGHT = 10
"""The weight of the target's loss against each other variable's, as they share a layer."""
DAG_SPARSITY_FACTOR = 0.05
"""Little sparsity is needed when a graph has already chosen the inputs."""
WARM_UP = 200
"""The penalty rises over these steps, so that no input is pruned before its curve is learned.
Early stopping starts after twice as many."""
MAX_CHECKED_ROWS = 2_000
MAX_REFIT_STEPS = 1_500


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
    constraints: Constraints
    seed: int
    clusters: Ints | None = None
    """Those of the training rows."""
    penalty_factors: Floats | None = None
    """[input, variable], from a graph as a prior."""

    @property
    def column(self) -> Column:
        return self.layout.columns[self.target]

    def held_out_outputs(self, castle: Castle) -> tuple[Floats, Floats]:
        """The target's outputs and its encoded values, each [row, column]."""
        outputs = castle.predict(torch.from_numpy(self.held_out), self.target)
        return np.asarray(outputs, np.float64), self.held_out[:, self.layout.block(self.target)]

    def refit(self, permitted: Bools, steps: int, number: int, progress: Progress) -> Weights:
        """A bootstrap refit. It has no shrinkage, which would hide the sampling variance."""
        random = np.random.default_rng([self.seed, number])
        rows = self.rows[bootstrap_rows(len(self.rows), self.clusters, random)]
        other = replace(self, rows=rows, seed=int(random.integers(2**31)))
        steps = min(steps, MAX_REFIT_STEPS)
        result = other.train(permitted, progress, stage="Bootstrapping", stop_at=steps)
        return weights_of(result.network)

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
        """Minimise, for errors e and strengths W, with c = LOG_PENALTY_SCALE and h = acyclicity(W):

            sum_k w_k (e_k + sparsity sqrt(e_k) sum_i c log(1 + W[i, k] / c)) + (h^2 / 2 + h) / 32

        plus the constraints' penalty. A prior multiplies each term of the inner sum.
        `extra` rows fill half of each batch. Training stops early
        on the held-out rows, unless `stop_at` fixes the number of steps.
        """
        device, may_cycle = best_device(), bool((permitted & permitted.T).any())
        rows = torch.from_numpy(self.rows).to(device)
        checked = torch.from_numpy(self.held_out[:MAX_CHECKED_ROWS]).to(device)
        more = None if extra is None else torch.from_numpy(extra).to(device)
        # The penalty acts as a prior, so it weakens as the rows grow in number.
        sparsity = SPARSITY * min(1, np.sqrt(50 / len(rows)))
        sparsity *= 1 if may_cycle else DAG_SPARSITY_FACTOR
        # With a DAG, a what-if runs through the other sub-networks, so they are validated too.
        validated = torch.from_numpy(permitted.any(axis=0) * np.float32(not may_cycle)).to(device)
        validated /= max(float(validated.sum()), 1)
        validated[self.target] = 1
        weights = torch.ones_like(validated)
        weights[self.target] = TARGET_WEIGHT

        factors = torch.ones((), device=device)
        if self.penalty_factors is not None:
            factors = torch.from_numpy(self.penalty_factors).to(device)

        steps = 0 if start is None else 2 * WARM_UP

        def loss(network: Castle, batch: Ints) -> Tensor:
            nonlocal steps
            steps, x = steps + 1, rows[batch]
            if more is not None:
                x = torch.cat([x, more[torch.randint(len(more), (len(x),))]])
            errors, strengths = network.errors(x), network.strengths()
            # As in the square-root lasso, a variable that is well predicted is penalised less.
            penalty = sparsity * min(1, steps / WARM_UP) * errors.detach().sqrt()
            sizes = LOG_PENALTY_SCALE * torch.log1p(strengths / LOG_PENALTY_SCALE)
            total: Tensor = weights @ (errors + penalty * (factors * sizes).sum(dim=0))
            if may_cycle:
                cyclic = acyclicity(strengths)
                total += (cyclic**2 / 2 + cyclic) / PAPER_BATCH
            if self.constraints:
                total = total + TARGET_WEIGHT * self.constraints.penalty(network, x)
            return total

        def validate(network: Castle) -> float:
            if steps < 2 * WARM_UP:
                return np.inf
            broken = sum(one.share for one in self.constraints.violations(network, checked))
            return float(network.errors(checked) @ validated) * (1 + broken)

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
