"""The networks' offset: a regression of the outcome on its own moving averages."""

import numpy as np
import torch
from torch import Tensor, nn

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.components.trust import trust
from causecast_models.forecasting.nn.batches import History, Start
from causecast_models.stats.families import Family, Logistic, NegativeBinomial
from causecast_models.stats.glm import fit_glm

MAX_ROWS = 100_000
PRIOR_SD = 0.15  # Around equal weights on all but the two fastest averages. A judgement.
PRETRAINED_SHARE = 0.6  # The prior mean of its logit's coefficient. A judgement.


class Offset(nn.Module):
    """A fixed logit and log-mean for each lead, [batch, node, lead, 2].

    Networks learn only a correction to this, so one that stops at once is still a good forecast.
    """

    coefficients: Tensor
    share: Tensor | None
    """[lead]: of the pretrained network's logit, if it is blended in."""

    def __init__(self, averages: int, leads: int, radius: float = 0) -> None:
        """With a `radius`, it blends in the pretrained logit and stays about that close to it."""
        super().__init__()
        self.radius = radius
        self.register_buffer("coefficients", torch.zeros(2, averages + 1, leads))
        self.register_buffer("share", torch.zeros(leads) if radius else None)

    def forward(self, history: History) -> Tensor:
        averages = torch.stack([history.rate_logits, history.log_means], dim=-1)
        intercepts, slopes = self.coefficients[:, 0], self.coefficients[:, 1:]
        offset = torch.einsum("bnak,kal->bnlk", averages, slopes) + intercepts.T
        if self.share is not None and history.start is not None:
            pretrained = history.start[..., 0]
            change = offset[..., 0] + (self.share - 1) * pretrained
            offset[..., 0] = pretrained + change * trust(change, self.radius)
        return offset

    def fit(
        self, features: Features, origins: Ints, leads: Ints, limit: int, start: Start | None = None
    ) -> None:
        """Regress the outcomes before `limit` on the averages at `origins`. With a `start`, the
        log mean is that forecast's, and needs no regression."""
        origins = origins[:: 1 + len(origins) * features.outcomes.shape[1] // MAX_ROWS]
        for column, lead in enumerate(leads):
            rows = origins[origins + lead < limit]
            seen = features.reported[rows + lead]
            logits = features.rate_logits[rows][seen]
            outcomes = features.outcomes[rows + lead][seen]
            if self.share is None or start is None:
                means = features.log_means[rows][seen]
                counts = features.target_counts(rows + lead)[seen]
                self.coefficients[0, :, column] = _regress(logits, outcomes, Logistic())
                self.coefficients[1, :, column] = _regress(means, counts, NegativeBinomial(0.5))
            else:
                pretrained = start.forecast[start.rows(rows), :, column, 0][seen]
                fitted = _regress(logits, outcomes, Logistic(), pretrained)
                self.coefficients[0, :, column], self.share[column] = fitted[:-1], fitted[-1]


def _regress(
    averages: Floats, target: Floats | Bools, family: Family, pretrained: Floats | None = None
) -> Tensor:
    terms = averages.shape[-1]
    design = np.c_[np.ones(target.size), averages.reshape(-1, terms)]
    prior_mean: Floats = np.r_[0, 0, 0, np.full(terms - 2, 1 / (terms - 2))]
    prior_sd = np.r_[1, np.full(terms, PRIOR_SD)]
    if pretrained is not None:
        design, prior_sd = np.c_[design, pretrained], np.r_[prior_sd, 2 * PRIOR_SD]
        prior_mean = np.r_[prior_mean * (1 - PRETRAINED_SHARE), PRETRAINED_SHARE]
    fit = fit_glm(design, target.ravel(), family, offset=design @ prior_mean, ridge=prior_sd**-2)
    return torch.from_numpy((prior_mean + fit.coefficients).astype(np.float32))
