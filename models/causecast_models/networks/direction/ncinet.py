"""NCINet (Wang and Boddeti 2022), which classifies a sample of pairs by its causal graph."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from causecast_models.networks.direction.blocks import WIDTH
from causecast_models.networks.direction.examples import FAMILIES

ENCODING, SUMMARY = 50, 64
RIDGE = 7e-4
ADVERSARY_RIDGE, ADVERSARY_WEIGHT = 1.0, 0.3
SWAPPED = [1, 0, 2]


class Reading(NamedTuple):
    logits: Tensor
    """[example, label]"""
    residuals: Tensor
    """[example, 2]: of y from encoded x, and of x from encoded y."""
    summary: Tensor


class NCINet(nn.Module):
    """logits = classifier(mean over rows of joint(e(x), e(y)), both ridge residuals, their ratio)

    Blocks are [example, row, column].
    """

    def __init__(self) -> None:
        super().__init__()
        self.encoder = _layers(WIDTH, ENCODING, ENCODING)
        self.joint = _layers(2 * ENCODING, SUMMARY, SUMMARY)
        self.classifier = nn.Sequential(
            _layers(SUMMARY + 7, SUMMARY, SUMMARY), nn.Linear(SUMMARY, 3)
        )

    def forward(self, x: Tensor, y: Tensor) -> Reading:
        of_x, of_y = self.encoder(x), self.encoder(y)
        summary = self.joint(torch.cat([of_x, of_y], dim=-1)).mean(dim=1)
        residuals = torch.stack([_residual(of_x, y), _residual(of_y, x)], dim=-1)
        ratio = residuals.amin(-1, keepdim=True) / residuals.amax(-1, keepdim=True)
        widths = torch.stack([block.square().mean(dim=(1, 2)) for block in (x, y)], dim=-1)
        features = torch.cat([summary, residuals, residuals.log() / 2, ratio, widths], dim=-1)
        return Reading(self.classifier(features), residuals, summary)

    def probabilities(self, x: Tensor, y: Tensor) -> Tensor:
        """Averaged with the swapped pair, so that swapping the blocks swaps the answer."""
        forward, backward = (self(*pair).logits.softmax(dim=-1) for pair in ((x, y), (y, x)))
        return torch.as_tensor((forward + backward[:, SWAPPED]) / 2)

    def loss(self, x: Tensor, y: Tensor, labels: Tensor, families: Tensor) -> Tensor:
        logits, residuals, summary = self(x, y)
        hiding = -ADVERSARY_WEIGHT * _family_error(summary, families)
        return torch.as_tensor(functional.cross_entropy(logits, labels) + residuals.mean() + hiding)


def _layers(*widths: int) -> nn.Sequential:
    first, second, third = widths
    return nn.Sequential(nn.Linear(first, second), nn.ReLU(), nn.Linear(second, third), nn.ReLU())


def _residual(features: Tensor, target: Tensor) -> Tensor:
    """The share of the target's variance that a ridge regression leaves, in closed form."""
    centred = features - features.mean(dim=1, keepdim=True)
    gram = centred.mT @ centred + RIDGE * centred.shape[1] * torch.eye(ENCODING)
    left = target - centred @ torch.linalg.solve(gram, centred.mT @ target)
    return torch.as_tensor(
        left.square().sum(dim=(1, 2)) / (target.square().sum(dim=(1, 2)) + 1e-6) + 1e-4
    )


def _family_error(summary: Tensor, families: Tensor) -> Tensor:
    """What the best kernel ridge fit of the mechanism's family from the summary gets wrong."""
    distances = (summary[:, None] - summary[None]).square().sum(dim=-1)
    kernel = torch.exp(-distances / (distances.mean() + 1e-6))
    truth = functional.one_hot(families, len(FAMILIES)).float()
    truth = truth - truth.mean(dim=0)
    fitted = kernel @ torch.linalg.solve(kernel + ADVERSARY_RIDGE * torch.eye(len(kernel)), truth)
    return torch.as_tensor((truth - fitted).square().sum(dim=-1).mean())
