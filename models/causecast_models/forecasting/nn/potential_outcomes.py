"""Stage 1: the network that gives each treatment's potential outcomes and propensity."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.nn.batches import History, SamePeriod, Targets
from causecast_models.forecasting.nn.encoder import Encoder, zero_linear
from causecast_models.forecasting.nn.losses import (
    cross_entropy,
    imbalance,
    outcome_loss,
    weighted_mean,
)
from causecast_models.forecasting.nn.offset import Offset

BALANCE_WEIGHT = 1e-3  # A judgement. It is small, as the propensity heads need the confounders.


@dataclass(frozen=True)
class Expectation:
    """Given only the history before the treatment period."""

    state: Tensor
    """[batch, node, hidden]"""
    outcomes: Tensor
    """[batch, node, lead, 2], from lead 0: a logit and a log-mean, averaged over treatment."""
    propensity: Tensor
    """[batch, node, treatment], a logit."""


@dataclass(frozen=True)
class Adjusted:
    """Given also the treatment period's covariates, and its events of other types."""

    arms: Tensor
    """[arm, treatment, batch, node, lead, 2], from lead 1, with no neighbour treated."""
    spillover: Tensor
    """[treatment, 1, 1, lead, 2]: what is added when every neighbour is."""
    propensity: Tensor

    def exposed(self, exposure: Tensor) -> Tensor:
        """`arms`, with this share of each place's neighbours treated."""
        return self.arms + self.spillover * _by_treatment(exposure)


class PotentialOutcomeNetwork(nn.Module):
    """One encoder, and for each treatment an untreated, a treated and a propensity head.

    The encoder stops before the treatment period, or it could read the treatment from its
    input. Each treatment's heads see that period with its own type, and the mediators, hidden.
    """

    mask: Tensor

    def __init__(self, task: Task, example: History) -> None:
        super().__init__()
        treatments, types, leads = len(task.treatments), len(task.types), task.horizon
        mask = torch.ones(treatments, types, 6)  # As in `SamePeriod.events`.
        mask[range(treatments), task.treatment_types] = 0
        covariate_mask = torch.ones(treatments, len(task.covariates), 2)
        for row, mediators in enumerate(map(task.mediators_of, task.treatment_names)):
            mask[row, [name in mediators for name in task.types]] = 0
            covariate_mask[row, [name in mediators for name in task.covariates]] = 0
        mask = torch.cat([mask.flatten(1), covariate_mask.flatten(1)], dim=1)
        self.register_buffer("mask", mask[..., None], persistent=False)
        inputs = mask.shape[1]

        self.architecture, width = task.architecture, task.architecture.hidden_size
        self.encoder = Encoder(task.graph, task.architecture, example)
        self.offset = Offset(len(task.architecture.rate_half_lives), leads + 1)
        self.expected = zero_linear(width, 2 * (leads + 1) + treatments)
        self.from_history = nn.Linear(width, width)
        self.from_period = nn.Parameter(torch.randn(inputs, width) / inputs**0.5)
        self.shared = nn.Parameter(torch.zeros(width, 2 * leads))
        self.heads = nn.Parameter(torch.zeros(treatments, width, 4 * leads + 1))
        self.direct = nn.Parameter(torch.zeros(treatments, inputs, 1))
        self.main_effects = nn.Parameter(torch.zeros(3, treatments, 1, 1, leads, 2))
        self.log_dispersion = nn.Parameter(torch.zeros(()))

    def forward(self, history: History) -> Expectation:
        state = self.encoder(history)
        offset = self.offset(history)
        corrections, propensity = self.expected(state).tensor_split([offset[0, 0].numel()], dim=-1)
        outcomes = offset + corrections.view_as(offset)
        return Expectation(state, outcomes, history.treatment_logits + propensity)

    def adjust(self, expected: Expectation, period: SamePeriod) -> Adjusted:
        (batch, nodes, _), head_scale = expected.state.shape, self.architecture.head_scale
        events = torch.cat([period.events.flatten(2), period.covariates.flatten(2)], dim=-1)
        events = events.flatten(0, 1)
        from_history = self.from_history(expected.state).flatten(0, 1)
        hidden = functional.elu(from_history + events @ (self.mask * self.from_period))
        shared = functional.pad(self.shared.repeat(1, 2), (0, 1))
        outputs = torch.unflatten(hidden @ (shared + head_scale * self.heads), 1, (batch, nodes))
        arms = torch.unflatten(outputs[..., :-1], -1, (2, -1, 2)).movedim(3, 0)
        main = self.architecture.main_effect_scale * self.main_effects
        direct = (events @ (self.mask * self.direct)).view(-1, batch, nodes)
        propensity_shift = outputs[..., -1] / head_scale + direct
        return Adjusted(
            arms=expected.outcomes[:, :, 1:] + arms + main[:2],
            spillover=main[2],
            propensity=expected.propensity + propensity_shift.movedim(0, -1),
        )

    def loss(self, history: History, period: SamePeriod, targets: Targets) -> Tensor:
        """`targets` run from lead 0. Only the arm that was observed can be scored."""
        expected = self(history)
        adjusted = self.adjust(expected, period)
        untreated, treated = adjusted.exposed(period.exposure)
        factual = torch.lerp(untreated, treated, _by_treatment(period.applied))
        later = Targets(*(values[..., 1:] for values in vars(targets).values()))
        propensities = torch.stack([expected.propensity, adjusted.propensity])
        assignment = cross_entropy(propensities, period.applied)
        return (
            outcome_loss(factual, self.dispersion(), later)
            + outcome_loss(expected.outcomes, self.dispersion(), targets)
            + 2 * weighted_mean(assignment, targets.weights[..., :1])
            + BALANCE_WEIGHT * imbalance(expected.state, period.applied)
        )

    def dispersion(self) -> Tensor:
        return 10 * self.log_dispersion - 1


def _by_treatment(values: Tensor) -> Tensor:
    """[batch, node, treatment] -> [treatment, batch, node, 1, 1]"""
    return values.movedim(-1, 0)[..., None, None]
