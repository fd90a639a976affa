"""The terms that training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from causecast_models.forecasting.nn.batches import Targets
from causecast_models.stats.families import MAX_LOG_MEAN

LOG_DISPERSIONS = (-6, 4)  # These limits only prevent overflow.
COUNT_WEIGHT = 0.5  # A judgement: the probability matters more than the count.


def outcome_loss(predicted: Tensor, log_dispersion: Tensor, targets: Targets) -> Tensor:
    """Cross-entropy of the outcome, plus the negative binomial loss of its count.

    `predicted` is [..., batch, node, lead, 2]: a logit and a log-mean.
    """
    logits, log_means = predicted.unbind(dim=-1)
    entropy = cross_entropy(logits, targets.outcomes)
    counts = negative_binomial_loss(log_means, log_dispersion, targets.counts)
    return weighted_mean(entropy + COUNT_WEIGHT * counts, targets.weights)


def cross_entropy(logits: Tensor, happened: Tensor) -> Tensor:
    """-log P(what happened), for each logit."""
    outcomes = happened.expand_as(logits)
    return functional.binary_cross_entropy_with_logits(logits, outcomes, reduction="none")


def negative_binomial_loss(log_means: Tensor, log_dispersion: Tensor, counts: Tensor) -> Tensor:
    """-log P(count), where the variance is mean + dispersion * mean^2."""
    log_shape = -log_dispersion.clamp(*LOG_DISPERSIONS)
    shape, odds = log_shape.exp(), log_means.clamp(max=MAX_LOG_MEAN) - log_shape
    # In single precision these three, each near count * log(count), cancel to noise.
    n = counts.double()
    log_binomial = torch.lgamma(n + shape) - torch.lgamma(shape.double()) - torch.lgamma(n + 1)
    kernel = shape * functional.softplus(odds) + counts * functional.softplus(-odds)
    return kernel - log_binomial.float()


def imbalance(representation: Tensor, applied: Tensor) -> Tensor:
    """Squared linear MMD between treated and untreated rows, averaged over treatments."""
    rows, treated = representation.flatten(0, 1), applied.flatten(0, 1)
    sizes = treated.sum(dim=0), (1 - treated).sum(dim=0)
    contrast = treated / sizes[0].clamp(min=1) - (1 - treated) / sizes[1].clamp(min=1)
    both_arms = (sizes[0] > 0) & (sizes[1] > 0)
    return ((contrast.T @ rows).square().sum(dim=1) * both_arms).mean()


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    weights = weights.expand_as(values)
    return (values * weights).sum() / weights.sum().clamp(min=1)
