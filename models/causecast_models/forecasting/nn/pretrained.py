"""The pretrained spatiotemporal network, which forecasts a panel that it has never seen.

An encoder reads each place's history, and graph layers pass messages between neighbours (Hamilton,
Ying and Leskovec 2017) and through a node for the total of all places. For each lead a decoder
then gives the logit of a count above 0, and the quantiles of the log of such a count:

    q_k = softmax(a) . candidates + s * (b + c . asinh(moves / 3s) + sum_{j <= k} softplus(d_j))

`scripts/pretrain.py` makes the weights, from `simulation.prior` alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import SAGEConv, global_mean_pool

from causecast_models.arrays import Ints, Weights
from causecast_models.forecasting.components.distribution import SCORES
from causecast_models.forecasting.inputs.context import Context
from causecast_models.forecasting.nn.losses import cross_entropy


@dataclass(frozen=True)
class Sizes:
    history: int
    ahead: int
    outputs: int
    width: int = 288
    decoder_width: int = 192
    message_width: int = 48

    @classmethod
    def of(cls, weights: Weights) -> "Sizes":
        width, history = weights["encoder.0.weight"].shape
        decoder_width, ahead = weights["ahead.weight"].shape
        messages = weights["exchanges.0.neighbours.lin_l.weight"].shape[1]
        return cls(history, ahead, len(weights["head.bias"]), width, decoder_width, messages)

    @classmethod
    def reading(cls, context: Context) -> "Sizes":
        outputs = context.candidates.shape[-1] + context.moves.shape[-1] + 2 + len(SCORES)
        return cls(context.history.shape[-1], context.ahead.shape[-1], outputs)


@dataclass(frozen=True)
class Batch:
    """Contexts as one graph, which has a separate copy of the places for each origin."""

    history: Tensor
    """[node, input]"""
    links: Tensor
    origin: Tensor
    """[node]: which copy it is in."""
    totals: Tensor
    """[origin]: the node of that copy's total."""
    places: Tensor
    """[row]: the nodes that are places. The rest are [row, lead, ...]."""
    ahead: Tensor
    candidates: Tensor
    moves: Tensor
    scale: Tensor

    @classmethod
    def of(cls, contexts: Sequence[Context], graphs: Sequence[Ints]) -> "Batch":
        sizes = np.concatenate([[c.history.shape[1]] * len(c.history) for c in contexts])
        totals = sizes.cumsum() - 1
        copies = (links for c, links in zip(contexts, graphs, strict=True) for _ in c.history)
        firsts = totals + 1 - sizes

        def rows(name: str) -> Tensor:
            parts = [getattr(context, name).swapaxes(1, 2) for context in contexts]
            return torch.from_numpy(np.concatenate([p.reshape(-1, *p.shape[2:]) for p in parts]))

        return cls(
            torch.cat([torch.from_numpy(c.history).flatten(0, 1) for c in contexts]),
            torch.from_numpy(np.hstack([a + b for a, b in zip(copies, firsts, strict=True)])),
            torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes)),
            torch.from_numpy(totals),
            torch.from_numpy(np.delete(np.arange(sizes.sum()), totals)),
            rows("ahead"),
            rows("candidates"),
            rows("moves"),
            torch.cat([torch.from_numpy(c.scale).flatten() for c in contexts])[:, None, None],
        )

    def to(self, dtype: torch.dtype) -> "Batch":
        tensors = vars(self).values()
        return Batch(*(one.to(dtype) if one.is_floating_point() else one for one in tensors))


class PretrainedNetwork(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width, decoder_width = sizes.width, sizes.decoder_width
        self.encoder = nn.Sequential(nn.Linear(sizes.history, width), Residual(width))
        self.exchanges = nn.ModuleList(Exchange(width, sizes.message_width) for _ in range(2))
        self.origin = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, decoder_width))
        self.ahead = nn.Linear(sizes.ahead, decoder_width)
        self.decoder = nn.Sequential(
            Residual(decoder_width), Residual(decoder_width), nn.LayerNorm(decoder_width)
        )
        self.head = nn.Linear(decoder_width, sizes.outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, batch: Batch) -> Tensor:
        """[row, lead, 1 + knot]: the logit, then the quantiles."""
        outputs = self.head(self.states(batch)).to(batch.scale.dtype)
        return read_outputs(outputs, batch.candidates, batch.moves, batch.scale)

    def states(self, batch: Batch) -> Tensor:
        state = self.encoder(batch.history)
        for exchange in self.exchanges:
            state = exchange(state, batch)
        inputs = self.origin(state[batch.places])[:, None] + self.ahead(batch.ahead)
        decoded: Tensor = self.decoder(inputs)
        return decoded


def read_outputs(outputs: Tensor, candidates: Tensor, moves: Tensor, scale: Tensor) -> Tensor:
    sizes = [1, candidates.shape[-1], moves.shape[-1], 1, 1, len(SCORES) - 1]
    logit, choice, gates, shift, log_spread, steps = torch.split(outputs, sizes, dim=-1)
    centre = torch.sum(choice.softmax(dim=-1) * candidates, dim=-1, keepdim=True)
    spread = scale * log_spread.clamp(-8, 6).exp()
    # Unsquashed, a move of many spreads would make its gate's gradient swamp all others.
    shift = shift + torch.sum(gates * torch.asinh(moves / spread.detach() / 3), -1, keepdim=True)
    ladder = functional.pad(functional.softplus(steps).cumsum(dim=-1), (1, 0))
    ladder = ladder - ladder[..., len(SCORES) // 2, None]
    return torch.cat([2 * logit, centre + spread * (shift + ladder)], dim=-1)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
        )

    def forward(self, state: Tensor) -> Tensor:
        change: Tensor = self.layers(state)
        return state + change


class Exchange(nn.Module):
    """Each node hears the mean of its neighbours, the mean of all nodes, and the total."""

    def __init__(self, width: int, message_width: int) -> None:
        super().__init__()
        self.message = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * message_width), nn.GELU()
        )
        self.neighbours = SAGEConv(message_width, width, root_weight=False, bias=False)
        self.everyone = nn.Linear(2 * message_width, width)
        self.update = Residual(width)

    def forward(self, state: Tensor, batch: Batch) -> Tensor:
        near, far, total = self.message(state).to(batch.scale.dtype).chunk(3, dim=-1)
        pooled = torch.cat([global_mean_pool(far, batch.origin), total[batch.totals]], dim=-1)
        heard = self.neighbours(near, batch.links) + self.everyone(pooled)[batch.origin]
        updated: Tensor = self.update(state + heard)
        return updated


def spread_of(forecast: Tensor) -> Tensor:
    """[row, lead]: the width of the middle 82% of the log count, kept above 0. It is taken as
    narrower where counts are rare, or their sizes would hardly be learned."""
    rarity = forecast[..., 0].sigmoid().sqrt().clamp(min=0.25)
    return ((forecast[..., -4] - forecast[..., 4] + 0.005) * rarity).detach()


def forecast_loss(forecast: Tensor, logs: Tensor, spread: Tensor) -> Tensor:
    """[row, lead]: the cross-entropy of a count above 0, plus the pinball loss of `jittered_logs`.

    The pinball loss is divided by a forecast's spread, so a 1% gain counts the same on calm series
    as on wild ones. That weight is known beforehand, so the true quantiles remain best. The factor
    of 13 brings the term to about 1, so that a gain in either counts as in a log likelihood.
    """
    logit, quantiles, is_positive = forecast[..., 0], forecast[..., 1:], logs.isfinite()
    errors = logs.where(is_positive, 0)[..., None] - quantiles
    levels = torch.special.ndtr(torch.tensor(SCORES).float())
    # Unweighted, the outer quantiles would learn too slowly, and they decide the mean.
    pinball = errors * (levels - (errors < 0).float()) / (4 * levels * (1 - levels)) ** 0.25
    entropy = cross_entropy(logit, is_positive.float())
    loss: Tensor = entropy + is_positive * 13 * pinball.mean(dim=-1) / spread
    return loss
