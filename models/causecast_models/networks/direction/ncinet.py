"""NCINet (Wang and Boddeti 2022), which classifies a sample of pairs by its causal graph."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from causecast_models.networks.direction.blocks import ROWS, WIDTH
from causecast_models.networks.direction.examples import FAMILIES

ADVERSARY_RIDGE, ADVERSARY_WEIGHT = 1.0, 0.3
"""Judgements."""
SWAPPED = [1, 0, 2]


@dataclass(frozen=True)
class Sizes:
    """What the weights were trained for. All are the paper's but `summary`, a judgement."""

    rows: int = ROWS
    columns: int = WIDTH
    encoding: int = 50
    summary: int = 64
    ridge: float = 7e-4


class NCINet(nn.Module):
    """z = mean over rows of joint(e(x), e(y))      logits = classifier(z, r_xy, r_yx, their ratio)

    e is the shared encoder, and r_xy the share of y's variance that a ridge regression on e(x)
    leaves. x and y are [example, row, column].
    """

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.ridge, summary = sizes.ridge, sizes.summary
        self.encoder = _mlp(sizes.columns, sizes.encoding)
        self.joint = _mlp(2 * sizes.encoding, summary)
        self.classifier = nn.Sequential(_mlp(summary + 7, summary), nn.Linear(summary, 3))

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits [example, label], both r [example, 2], and z [example, summary]."""
        of_x, of_y = self.encoder(x), self.encoder(y)
        summary = self.joint(torch.cat([of_x, of_y], dim=-1)).mean(dim=1)
        residuals = torch.stack([self._residual(of_x, y), self._residual(of_y, x)], dim=-1)
        ratio = residuals.amin(-1, keepdim=True) / residuals.amax(-1, keepdim=True)
        widths = torch.stack([block.square().mean(dim=(1, 2)) for block in (x, y)], dim=-1)
        features = torch.cat([summary, residuals, residuals.log() / 2, ratio, widths], dim=-1)
        return self.classifier(features), residuals, summary

    def probabilities(self, x: Tensor, y: Tensor) -> Tensor:
        """Averaged with the swapped pair, so that swapping the blocks swaps the answer."""
        forward, backward = (self(*pair)[0].softmax(dim=-1) for pair in ((x, y), (y, x)))
        return torch.as_tensor((forward + backward[:, SWAPPED]) / 2)

    def loss(self, x: Tensor, y: Tensor, labels: Tensor, families: Tensor) -> Tensor:
        logits, residuals, summary = self.forward(x, y)
        adversary = ADVERSARY_WEIGHT * _family_error(summary, families)
        return functional.cross_entropy(logits, labels) + residuals.mean() - adversary

    def _residual(self, features: Tensor, target: Tensor) -> Tensor:
        x, (_, rows, width) = features - features.mean(dim=1, keepdim=True), features.shape
        gram = x.mT @ x + self.ridge * rows * torch.eye(width)
        errors: Tensor = target - x @ torch.linalg.solve(gram, x.mT @ target)
        return errors.square().sum(dim=(1, 2)) / (target.square().sum(dim=(1, 2)) + 1e-6) + 1e-4


def _mlp(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())


def _family_error(summary: Tensor, families: Tensor) -> Tensor:
    """The error of a kernel ridge regression of the mechanism's family on z. Training maximises
    it, so that z describes the direction and not the family."""
    distances = (summary[:, None] - summary[None]).square().sum(dim=-1)
    kernel = torch.exp(-distances / (distances.mean() + 1e-6))
    truth = functional.one_hot(families, len(FAMILIES)).float()
    truth = truth - truth.mean(dim=0)
    fitted = kernel @ torch.linalg.solve(kernel + ADVERSARY_RIDGE * torch.eye(len(kernel)), truth)
    return torch.as_tensor((truth - fitted).square().sum(dim=-1).mean())
