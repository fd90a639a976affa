"""Stage 2: the forecasting network, guided by stage 1's effects."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from causecast_models.forecasting.features.task import Task
from causecast_models.forecasting.nn.batches import History, Targets
from causecast_models.forecasting.nn.encoder import WIDTH, Encoder, zero_linear
from causecast_models.forecasting.nn.guidance import EffectGate, constraint_loss, reweight
from causecast_models.forecasting.nn.losses import outcome_loss, weighted_mean
from causecast_models.forecasting.nn.offset import Anchor

USUAL_LOG_DISPERSION = -1.5
JITTER = 0.35


class Predictor(nn.Module):
    """History in, [batch, node, lead, 3] out: a logit, and the count's log-mean and dispersion."""

    def __init__(self, task: Task, example: History) -> None:
        super().__init__()
        self.encoder = Encoder(task.graph, example)
        self.anchor = Anchor(task.horizon)
        self.hidden = nn.Linear(WIDTH, WIDTH)
        self.head = zero_linear(WIDTH, 3 * task.horizon)
        effects = len(task.treatments) * task.horizon
        # Made last, and from a fork of the generator, so that with one seed a model with the
        # gate and one without start from the same weights and see the same batches.
        with torch.random.fork_rng():
            gated = task.options.gate and effects
            self.gate = EffectGate(effects, len(task.types)) if gated else None

    def forward(self, history: History, effects: Tensor | None) -> Tensor:
        anchor = functional.pad(self.anchor(history), (0, 1), value=USUAL_LOG_DISPERSION)
        if self.training:
            history = replace(history, levels=_jitter(history.levels))
        if self.gate is not None:
            rho = self.gate(effects)
            history = replace(
                history,
                recent=reweight(history.recent, rho[:, None]),
                levels=reweight(history.levels, rho[..., None]),
            )
        state = self.encoder(history)
        correction: Tensor = self.head(state + functional.elu(self.hidden(state)))
        return anchor + correction.view_as(anchor)


def _jitter(levels: Tensor) -> Tensor:
    """Slow averages identify the date, so a network can learn the past by heart from them.

    Moving each type's level, at one place and at all, leaves it only how the averages compare.
    """
    local, shared = torch.randn_like(levels[..., :1]), torch.randn_like(levels[:, :1, :, :1])
    return levels + JITTER * (local + shared)


def prediction_loss(predicted: Tensor, targets: Targets) -> Tensor:
    return outcome_loss(predicted[..., :2], predicted[..., 2], targets)


def guided_loss(
    predicted: Tensor, targets: Targets, lower: Tensor, upper: Tensor, mu: float
) -> Tensor:
    """L = L_pred + mu * L_cstr, each a mean over the same rows."""
    outside = constraint_loss(torch.sigmoid(predicted[..., 0]), lower, upper)
    return prediction_loss(predicted, targets) + mu * weighted_mean(outside, targets.weights)
