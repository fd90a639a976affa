"""Where a network starts: the best blend of the place's own moving averages."""

import numpy as np
import torch
from torch import Tensor, nn

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.features.inputs import RATE_HALF_LIVES, Features
from causecast_models.forecasting.nn.batches import History
from causecast_models.forecasting.regression import Family, ridge_glm

MOST_ROWS = 100_000
PRIOR_SD = 0.15


class Anchor(nn.Module):
    """A fixed logit and log-mean for each lead, [batch, node, lead, 2].

    Networks learn only a correction to this, so one that stops at once is still a good forecast.
    """

    blends: Tensor

    def __init__(self, leads: int) -> None:
        super().__init__()
        self.register_buffer("blends", torch.zeros(2, len(RATE_HALF_LIVES) + 1, leads))

    def forward(self, history: History) -> Tensor:
        averages = torch.stack([history.rate_logits, history.log_means], dim=-1)
        blended = torch.einsum("bnak,kal->bnlk", averages, self.blends[:, 1:])
        return blended + self.blends[:, 0].T


def fit_blends(features: Features, origins: Ints, leads: Ints, limit: int) -> Tensor:
    """Regress the outcomes before `limit` on the averages at `origins`."""
    origins = origins[:: 1 + len(origins) * features.outcomes.shape[1] // MOST_ROWS]
    blends = np.zeros((2, len(RATE_HALF_LIVES) + 1, len(leads)), np.float32)
    for column, lead in enumerate(leads):
        rows = origins[origins + lead < limit]
        rows = rows[features.observed[rows + lead]]
        blends[0, :, column] = _blend(
            features.rate_logits[rows], features.outcomes[rows + lead], Family()
        )
        blends[1, :, column] = _blend(
            features.log_means[rows], features.outcome_counts[rows + lead], Family(dispersion=0.5)
        )
    return torch.from_numpy(blends)


def _blend(averages: Floats, target: Floats | Bools, family: Family) -> Floats:
    halves = averages.shape[-1]
    design = np.c_[np.ones(target.size), averages.reshape(-1, halves)]
    even: Floats = np.r_[0, 0, 0, np.full(halves - 2, 1 / (halves - 2))]
    prior_sd = np.r_[1, np.full(halves, PRIOR_SD)]
    return even + ridge_glm(design, target.ravel(), design @ even, prior_sd, family)
