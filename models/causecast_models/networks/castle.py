"""CASTLE (Kyono, Zhang and van der Schaar 2020), with the mask that injects a graph."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from causecast_models.arrays import Bools
from causecast_models.networks.layout import Layout

WIDTH = 32
START = 0.4
"""Inputs start weak, so that an edge's strength is what training gave it."""


class Castle(nn.Module):
    """One sub-network for each variable k predicts it from the others, all in one product:

        out_k = O_k silu(S silu((A_k * mask_k)' x))        W[i, k] = |rows of A_k for variable i|

    x and out are [row, column], and A is [column, variable, hidden].
    """

    mask: Tensor
    membership: Tensor

    def __init__(self, layout: Layout, permitted: Bools) -> None:
        super().__init__()
        self.layout, columns, count = layout, len(layout.owners), len(permitted)
        fan_in = np.maximum(permitted[layout.owners].sum(axis=0), 4).astype(np.float32)
        scale = torch.from_numpy(fan_in).rsqrt()[:, None]
        self.first = nn.Parameter(torch.randn(columns, count, WIDTH) * scale * START)
        self.first_bias = nn.Parameter(torch.randn(count, WIDTH) * 0.5)
        self.shared = nn.Linear(WIDTH, WIDTH)
        self.last = nn.Parameter(torch.randn(columns, WIDTH) * 0.1)
        self.last_bias = nn.Parameter(torch.zeros(columns))
        membership = np.float32(layout.owners == np.arange(count)[:, None])
        self.register_buffer("membership", torch.tensor(membership), persistent=False)
        self.permit(permitted)

    def permit(self, permitted: Bools) -> None:
        """[input, variable]. Any other input is multiplied by exactly zero."""
        mask = torch.from_numpy(permitted[self.layout.owners, :, None].astype(np.float32))
        self.register_buffer("mask", mask.to(self.first.device), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """Each number's standardised mean, and each category's logits."""
        hidden = (x @ (self.first * self.mask).flatten(1)).view(len(x), -1, WIDTH)
        hidden = self._shared(hidden + self.first_bias)
        return (hidden[:, self.layout.owners] * self.last).sum(dim=-1) + self.last_bias

    def predict(self, x: Tensor, node: int) -> Tensor:
        """One variable's part of `forward`."""
        hidden = x @ (self.first[:, node] * self.mask[:, node]) + self.first_bias[node]
        block = self.layout.block(node)
        return self._shared(hidden) @ self.last[block].T + self.last_bias[block]

    def strengths(self) -> Tensor:
        squares = self.membership @ (self.first * self.mask).square().sum(dim=-1)
        # The norm has no gradient at zero.
        return (squares + 1e-12).sqrt() - 1e-6

    def errors(self, x: Tensor) -> Tensor:
        """[variable]: the mean squared error of a number, and twice the log loss of a category."""
        outputs = self(x)
        errors = self.membership @ (outputs - x).square().mean(dim=0)
        for node, column in enumerate(self.layout.columns):
            if column.states:
                block = self.layout.block(node)
                errors[node] = 2 * functional.cross_entropy(outputs[:, block], x[:, block])
        return torch.as_tensor(errors)

    def _shared(self, hidden: Tensor) -> Tensor:
        return functional.silu(self.shared(functional.silu(hidden)))


def acyclicity(strengths: Tensor) -> Tensor:
    """Zero just when the strengths form no cycle (Zheng and others 2018)."""
    return torch.as_tensor(torch.linalg.matrix_exp(strengths.square()).trace() - len(strengths))
