"""Causality maps (Terziyan and Vitko 2023), as an input to stage 2.

Their asymmetry depends only on two maps' sums, so they are never shown as cause and effect.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from causecast_models.forecasting.nn.batches import History
from causecast_models.forecasting.nn.encoder import zero_linear


class CausalityMaps(nn.Module):
    """History in, [batch, 1, hidden] out. A feature map is one type's recent level by place."""

    def __init__(self, types: int, hidden: int) -> None:
        super().__init__()
        self.linear = zero_linear(types * types, hidden)

    def forward(self, history: History) -> Tensor:
        maps = causality_map(functional.softplus(history.levels[..., 0]))
        return torch.as_tensor(self.linear(maps.flatten(1)))[:, None]


def causality_map(maps: Tensor) -> Tensor:
    """P(F_i | F_j) = max(F_i) max(F_j) / sum(F_j), once the largest of all values is scaled to 1.

    [batch, node, feature] -> [batch, i, j]
    """
    maps = maps / maps.amax(dim=(1, 2), keepdim=True).clamp(min=1e-9)
    peaks = maps.amax(dim=1)
    return peaks[:, :, None] * (peaks / maps.sum(dim=1).clamp(min=1e-9))[:, None]
