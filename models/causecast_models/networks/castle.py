"""CASTLE (Kyono, Zhang and van der Schaar 2020), with the mask that injects a graph."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from causecast_models.arrays import Bools
from causecast_models.networks.layout import Layout

HIDDEN_WIDTH = 32
"""The paper's."""
INITIAL_SCALE = 0.4
"""First-layer weights start small, so an edge's strength reflects training. A judgement."""


class Castle(nn.Module):
    """One sub-network for each variable k predicts it from the others, all in one product:

        out_k = O_k silu(S silu((A_k * mask_k)' x))        W[i, k] = ||A_k[columns of i]||

    x and out are [row, column]. A (`first`) is [column, variable, hidden], S (`shared`) is
    [hidden, hidden], O (`last`) is [column, hidden], and the strengths W are [input, variable].
    """

    mask: Tensor
    membership: Tensor

    def __init__(self, layout: Layout, permitted: Bools, width: int = HIDDEN_WIDTH) -> None:
        super().__init__()
        self.layout, columns, count = layout, layout.width, len(permitted)
        fan_in = np.maximum(permitted[layout.variable_of].sum(axis=0), 4).astype(np.float32)
        scale = torch.from_numpy(fan_in).rsqrt()[:, None]
        self.first = nn.Parameter(torch.randn(columns, count, width) * scale * INITIAL_SCALE)
        self.first_bias = nn.Parameter(torch.randn(count, width) * 0.5)
        self.shared = nn.Linear(width, width)
        self.last = nn.Parameter(torch.randn(columns, width) * 0.1)
        self.last_bias = nn.Parameter(torch.zeros(columns))
        membership = np.float32(layout.variable_of == np.arange(count)[:, None])
        self.register_buffer("membership", torch.tensor(membership), persistent=False)
        self.permit(permitted)

    @staticmethod
    def weight_shapes(layout: Layout, width: int) -> dict[str, tuple[int, ...]]:
        columns, count = layout.width, len(layout.columns)
        return {
            "first": (columns, count, width), "first_bias": (count, width),
            "shared.weight": (width, width), "shared.bias": (width,),
            "last": (columns, width), "last_bias": (columns,),
        }  # fmt: skip

    def permit(self, permitted: Bools) -> None:
        """`permitted` is [input, variable]. Any other input is multiplied by exactly zero."""
        mask = torch.from_numpy(permitted[self.layout.variable_of, :, None].astype(np.float32))
        self.register_buffer("mask", mask.to(self.first.device), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """Each number's standardised mean, and each category's logits."""
        hidden = (x @ (self.first * self.mask).flatten(1)).view(len(x), -1, self.shared.in_features)
        hidden = self._shared(hidden + self.first_bias)
        return (hidden[:, self.layout.variable_of] * self.last).sum(dim=-1) + self.last_bias

    def predict(self, x: Tensor, node: int) -> Tensor:
        """One variable's part of `forward`."""
        block = self.layout.block(node)
        return self.features(x, node) @ self.last[block].T + self.last_bias[block]

    def features(self, x: Tensor, node: int) -> Tensor:
        """[row, hidden]: what that variable's last layer reads."""
        return self._shared(x @ (self.first[:, node] * self.mask[:, node]) + self.first_bias[node])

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
    """h = tr exp(W * W) - d, which is zero only if W has no cycle (Zheng and others 2018)."""
    return torch.as_tensor(torch.linalg.matrix_exp(strengths.square()).trace() - len(strengths))
