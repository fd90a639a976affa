"""How estimated effects guide the forecaster (Deng, Rangwala and Ning, arXiv 2112.05695)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from causecast_models.arrays import Floats


@dataclass(frozen=True)
class Guidance:
    """Axes are [period, place, ...]."""

    effects: Floats
    """[..., treatment and lead]"""
    lower: Floats
    """[..., lead]"""
    upper: Floats


def guide(potential_outcomes: Floats) -> Guidance:
    """From probabilities y, [arm, treatment, period, place, lead]:

    tau_j = y_j(1) - y_j(0),  l = min(y),  u = max(y)
    """
    effects = (potential_outcomes[1] - potential_outcomes[0]).transpose(1, 2, 0, 3)
    return Guidance(
        effects.reshape(*effects.shape[:2], -1),
        potential_outcomes.min(axis=(0, 1)),
        potential_outcomes.max(axis=(0, 1)),
    )


class EffectGate(nn.Module):
    """rho = sigmoid(f(tau)): [batch, node, effect] -> [batch, node, type]"""

    def __init__(self, effects: int, types: int, input_scale: float) -> None:
        super().__init__()
        self.f, self.input_scale = nn.Linear(effects, types), input_scale

    def forward(self, effects: Tensor) -> Tensor:
        return torch.sigmoid(self.f(self.input_scale * effects))


def reweight(features: Tensor, rho: Tensor) -> Tensor:
    """x * rho + x"""
    return features * rho + features


def constraint_loss(probability: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """relu(l - p) + relu(p - u) for each row. It is a penalty only: nothing is clipped to it."""
    return torch.relu(lower - probability) + torch.relu(probability - upper)
