"""The spatiotemporal encoder of both stages, after Graph WaveNet (Wu et al. 2019)."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import DenseGraphConv, GraphConv
from torch_geometric.utils import to_dense_adj

from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.inputs.architecture import Architecture
from causecast_models.forecasting.nn.batches import History
from causecast_models.training import generator

DROPOUT = 0.2  # A judgement, not tuned.


class Encoder(nn.Module):
    """History in, [batch, node, hidden] out."""

    def __init__(self, graph: PlaceGraph, sizes: Architecture, example: History) -> None:
        super().__init__()
        types = example.recent.shape[-1]
        self.temporal = TemporalConvolution(types, sizes.window, sizes.temporal_size)
        self.places = nn.Parameter(0.1 * torch.randn(len(graph.places), sizes.embedding_size))
        inputs = sizes.temporal_size + _summaries(example).shape[-1] + sizes.embedding_size
        self.merge = nn.Linear(inputs, sizes.hidden_size)
        self.given = GivenGraph(graph, sizes)
        self.learned = LearnedGraph(len(graph.places), sizes)

    def forward(self, history: History) -> Tensor:
        places = self.places.expand(len(history.recent), -1, -1)
        inputs = torch.cat([self.temporal(history.recent), _summaries(history), places], dim=-1)
        state = functional.elu(self.merge(inputs))
        if self.training:
            kept = torch.empty(state.shape).bernoulli_(1 - DROPOUT, generator=generator())
            state = state * (kept / (1 - DROPOUT)).to(state.device)
        return state + functional.elu(self.given(state) + self.learned(state))


class TemporalConvolution(nn.Module):
    """Gated causal convolutions, tanh(A x) * sigmoid(B x), of kernel 2 and dilations 1, 2, 4...

    Only the last time step is read, so each layer is evaluated only where that step depends on
    it: on adjacent pairs. [batch, time, node, type] -> [batch, node, temporal]
    """

    def __init__(self, types: int, window: int, channels: int) -> None:
        super().__init__()
        widths = [types] + [channels] * (window.bit_length() - 2)
        self.layers = nn.ModuleList(nn.Linear(2 * width, 2 * channels) for width in widths)
        self.latest = nn.Linear(types, channels, bias=False)

    def forward(self, recent: Tensor) -> Tensor:
        skips: Tensor = self.latest(recent[:, -1])
        state = recent
        for layer in self.layers:
            pairs = torch.cat([state[:, 0::2], state[:, 1::2]], dim=-1)
            signal, gate = layer(pairs).chunk(2, dim=-1)
            state = torch.tanh(signal.contiguous()) * torch.sigmoid(gate.contiguous())
            skips = skips + state[:, -1]
        return skips


class GivenGraph(nn.Module):
    """W1 x + W2 mean(neighbours' x). The dense layer is faster until places are many."""

    edges: Tensor

    def __init__(self, graph: PlaceGraph, sizes: Architecture) -> None:
        super().__init__()
        edges, layer = torch.stack([torch.from_numpy(end) for end in graph.links]), GraphConv
        if (places := len(graph.places)) <= sizes.max_dense_places:
            edges, layer = to_dense_adj(edges, max_num_nodes=places)[0], DenseGraphConv
        self.layer = layer(sizes.hidden_size, sizes.hidden_size, aggr="mean")
        self.register_buffer("edges", edges, persistent=False)

    def forward(self, state: Tensor) -> Tensor:
        mixed: Tensor = self.layer(state, self.edges)
        return mixed


class LearnedGraph(nn.Module):
    """W A x, with the learned adjacency A = softmax(ReLU(E1 E2)).

    With many places A = softmax(E1) softmax(E2), which is applied without ever being formed.
    """

    def __init__(self, places: int, sizes: Architecture) -> None:
        super().__init__()
        self.is_dense = places <= sizes.max_dense_places
        self.receivers = nn.Parameter(0.5 * torch.randn(places, sizes.embedding_size))
        self.senders = nn.Parameter(0.5 * torch.randn(sizes.embedding_size, places))
        self.linear = nn.Linear(sizes.hidden_size, sizes.hidden_size, bias=False)

    def forward(self, state: Tensor) -> Tensor:
        if self.is_dense:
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
    """Moving averages are nearly collinear, so give the middle one and their differences."""
    parts = [history.levels.flatten(2), history.treatment_logits / 3, history.context]
    for averages in (history.rate_logits, history.log_means):
        parts += [averages[..., averages.shape[-1] // 2, None] / 3, averages.diff(dim=-1)]
    return torch.cat(parts if history.terms is None else [*parts, history.terms], dim=-1)
