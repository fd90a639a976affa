"""The spatiotemporal encoder of both stages, after Graph WaveNet (Wu et al. 2019)."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import DenseGraphConv, GraphConv

from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.nn.batches import WINDOW, History

WIDTH = 32
TEMPORAL_WIDTH = 16
EMBEDDING = 10
DROPOUT = 0.2
MOST_DENSE_PLACES = 256


class Encoder(nn.Module):
    """History in, [batch, node, WIDTH] out."""

    def __init__(self, graph: PlaceGraph, example: History) -> None:
        super().__init__()
        self.temporal = TemporalConvolution(example.recent.shape[-1])
        self.places = nn.Parameter(0.1 * torch.randn(len(graph.places), EMBEDDING))
        self.merge = nn.Linear(TEMPORAL_WIDTH + _summaries(example).shape[-1] + EMBEDDING, WIDTH)
        self.given = GivenGraph(graph)
        self.learned = LearnedGraph(len(graph.places))

    def forward(self, history: History) -> Tensor:
        places = self.places.expand(len(history.recent), -1, -1)
        inputs = torch.cat([self.temporal(history.recent), _summaries(history), places], dim=-1)
        state = functional.dropout(functional.elu(self.merge(inputs)), DROPOUT, self.training)
        return state + functional.elu(self.given(state) + self.learned(state))


class TemporalConvolution(nn.Module):
    """Gated causal convolutions, tanh(A x) * sigmoid(B x), of kernel 2 and dilations 1, 2, 4.

    Only the last time step is read, so each layer is evaluated only where that step depends on
    it: on adjacent pairs. [batch, time, node, type] -> [batch, node, TEMPORAL_WIDTH]
    """

    def __init__(self, types: int) -> None:
        super().__init__()
        widths = [types] + [TEMPORAL_WIDTH] * (WINDOW.bit_length() - 2)
        self.layers = nn.ModuleList(nn.Linear(2 * width, 2 * TEMPORAL_WIDTH) for width in widths)
        self.latest = nn.Linear(types, TEMPORAL_WIDTH, bias=False)

    def forward(self, recent: Tensor) -> Tensor:
        state, skips = recent, self.latest(recent[:, -1])
        for layer in self.layers:
            pairs = torch.cat([state[:, 0::2], state[:, 1::2]], dim=-1)
            signal, gate = layer(pairs).chunk(2, dim=-1)
            state = torch.tanh(signal.contiguous()) * torch.sigmoid(gate.contiguous())
            skips = skips + state[:, -1]
        result: Tensor = skips
        return result


class GivenGraph(nn.Module):
    """W1 x + W2 mean(neighbours' x). The dense layer is faster until places are many."""

    edges: Tensor

    def __init__(self, graph: PlaceGraph) -> None:
        super().__init__()
        edges = torch.stack([torch.from_numpy(end) for end in graph.links])
        if (places := len(graph.places)) <= MOST_DENSE_PLACES:
            self.layer = DenseGraphConv(WIDTH, WIDTH)
            adjacency = torch.zeros(places, places).index_put_(tuple(edges), torch.ones(()))
            edges = adjacency / adjacency.sum(dim=1, keepdim=True).clamp(min=1)
        else:
            self.layer = GraphConv(WIDTH, WIDTH, aggr="mean")
        self.register_buffer("edges", edges, persistent=False)

    def forward(self, state: Tensor) -> Tensor:
        mixed: Tensor = self.layer(state, self.edges)
        return mixed


class LearnedGraph(nn.Module):
    """W A x, with the learned adjacency A = softmax(ReLU(E1 E2)).

    With many places A = softmax(E1) softmax(E2), which is applied without ever being formed.
    """

    def __init__(self, places: int) -> None:
        super().__init__()
        self.receivers = nn.Parameter(0.5 * torch.randn(places, EMBEDDING))
        self.senders = nn.Parameter(0.5 * torch.randn(EMBEDDING, places))
        self.linear = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, state: Tensor) -> Tensor:
        if len(self.receivers) <= MOST_DENSE_PLACES:
            mixed = torch.relu(self.receivers @ self.senders).softmax(dim=1) @ state
        else:
            mixed = self.receivers.softmax(dim=1) @ (self.senders.softmax(dim=1) @ state)
        result: Tensor = self.linear(mixed)
        return result


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    """A head that starts by adding nothing."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _summaries(history: History) -> Tensor:
    """Moving averages as a level and the steps between half-lives, which vary far less."""
    parts = [history.levels.flatten(2), history.treatment_logits / 3, history.context]
    for averages in (history.rate_logits, history.log_means):
        parts += [averages[..., 4:5] / 3, averages.diff(dim=-1)]
    return torch.cat(parts, dim=-1)
