"""Stage 2: the forecasting network, guided by stage 1's effects."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.nn.attention import KnowledgeAttention
from causecast_models.forecasting.nn.batches import History, Targets
from causecast_models.forecasting.nn.causality_maps import CausalityMaps
from causecast_models.forecasting.nn.encoder import Encoder, zero_linear
from causecast_models.forecasting.nn.guidance import EffectGate, constraint_loss, reweight
from causecast_models.forecasting.nn.losses import outcome_loss, weighted_mean
from causecast_models.forecasting.nn.offset import Offset
from causecast_models.training import generator

JITTER_SD = 0.35  # In standard deviations of the inputs. A judgement.


class Predictor(nn.Module):
    """History in, [batch, node, lead, 3] out: a logit, and the count's log-mean and dispersion."""

    def __init__(self, task: Task, example: History) -> None:
        super().__init__()
        self.architecture = sizes = task.architecture
        self.encoder = Encoder(task.graph, sizes, example)
        self.offset = Offset(len(sizes.rate_half_lives), task.horizon, sizes.offset_radius)
        self.hidden = nn.Linear(sizes.hidden_size, sizes.hidden_size)
        self.head = zero_linear(sizes.hidden_size, 3 * task.horizon)
        effects = len(task.treatments) * task.horizon
        # Made last, and from a fork of the generator, so that with one seed a model with the
        # gate and one without start from the same weights and see the same batches.
        with torch.random.fork_rng(devices=[]):
            gated, scale = task.options.gate and effects, sizes.gate_input_scale
            self.gate = EffectGate(effects, len(task.types), scale) if gated else None
            has_maps = task.options.causality_maps
            self.maps = CausalityMaps(len(task.types), sizes.hidden_size) if has_maps else None
        self.attention = KnowledgeAttention(task, example) if task.attends else None

    def forward(self, history: History, effects: Tensor | None) -> Tensor:
        log_dispersion = self.architecture.log_dispersion_offset
        offset = functional.pad(self.offset(history), (0, 1), value=log_dispersion)
        if history.start is not None:
            offset[..., 1:] = history.start[..., 1:]
        maps = 0 if self.maps is None else self.maps(history)
        if self.attention is not None:
            offset = offset + functional.pad(self.attention.attended_sum(history), (0, 1))
        if self.training:
            history = replace(history, levels=_jitter(history.levels))
        if self.attention is not None:
            history = self.attention(history)
        if self.gate is not None:
            rho = self.gate(effects)
            history = replace(history, recent=reweight(history.recent, rho[:, None]))
            history = replace(history, levels=reweight(history.levels, rho[..., None]))
        state = self.encoder(history) + maps
        correction: Tensor = self.head(state + functional.elu(self.hidden(state)))
        return offset + correction.view_as(offset)


def _jitter(levels: Tensor) -> Tensor:
    """Add one random shift to all of a type's averages, which keeps their differences. Without
    it, slow averages identify the date and the network memorises the training outcomes."""
    batch, nodes, types, _ = levels.shape
    local, shared = (torch.randn(batch, n, types, 1, generator=generator()) for n in (nodes, 1))
    return levels + JITTER_SD * (local + shared).to(levels.device)


def prediction_loss(predicted: Tensor, targets: Targets) -> Tensor:
    return outcome_loss(predicted[..., :2], predicted[..., 2], targets)


def validation_loss(predicted: Tensor, history: History, targets: Targets) -> Tensor:
    """With the starting dispersion, not the network's. That one is not served, so a better one is
    no reason to train on while the mean overfits."""
    log_dispersion = (predicted if history.start is None else history.start)[..., -1]
    return outcome_loss(predicted[..., :2], log_dispersion, targets)


def guided_loss(
    predicted: Tensor, targets: Targets, lower: Tensor, upper: Tensor, mu: float
) -> Tensor:
    """L = L_pred + mu * L_cstr, each a mean over the same rows."""
    outside = constraint_loss(torch.sigmoid(predicted[..., 0]), lower, upper)
    return prediction_loss(predicted, targets) + mu * weighted_mean(outside, targets.weights)
