"""The networks' offset: a regression of the outcome on its own moving averages."""

import numpy as np
import torch
from torch import Tensor, nn

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.nn.batches import History
from causecast_models.stats.families import Family, Logistic, NegativeBinomial
from causecast_models.stats.glm import fit_glm

MAX_ROWS = 100_000
PRIOR_SD = 0.15  # Around equal weights on all but the two fastest averages. A judgement.


class Offset(nn.Module):
    """A fixed logit and log-mean for each lead, [batch, node, lead, 2].

    Networks learn only a correction to this, so one that stops at once is still a good forecast.
    """

    coefficients: Tensor

    def __init__(self, averages: int, leads: int) -> None:
        super().__init__()
        self.register_buffer("coefficients", torch.zeros(2, averages + 1, leads))

    def forward(self, history: History) -> Tensor:
        averages = torch.stack([history.rate_logits, history.log_means], dim=-1)
        intercepts, slopes = self.coefficients[:, 0], self.coefficients[:, 1:]
        return torch.einsum("bnak,kal->bnlk", averages, slopes) + intercepts.T

    def fit(self, features: Features, origins: Ints, leads: Ints, limit: int) -> None:
        """Regress the outcomes before `limit` on the averages at `origins`."""
        origins = origins[:: 1 + len(origins) * features.outcomes.shape[1] // MAX_ROWS]
        for column, lead in enumerate(leads):
            rows = origins[origins + lead < limit]
            seen, counts = features.reported[rows + lead], features.target_counts(rows + lead)
            both = (
                _regress(
                    features.rate_logits[rows][seen],
                    features.outcomes[rows + lead][seen],
                    Logistic(),
                ),
                _regress(features.log_means[rows][seen], counts[seen], NegativeBinomial(0.5)),
            )
            self.coefficients[..., column] = torch.from_numpy(np.stack(both).astype(np.float32))


def _regress(averages: Floats, target: Floats | Bools, family: Family) -> Floats:
    terms = averages.shape[-1]
    design = np.c_[np.ones(target.size), averages.reshape(-1, terms)]
    prior_mean: Floats = np.r_[0, 0, 0, np.full(terms - 2, 1 / (terms - 2))]
    prior_sd = np.r_[1, np.full(terms, PRIOR_SD)]
    fit = fit_glm(design, target.ravel(), family, offset=design @ prior_mean, ridge=prior_sd**-2)
    return prior_mean + fit.coefficients
