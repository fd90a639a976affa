"""Separating state dependence from unobserved heterogeneity (Heckman 1981).

Past counts predict future ones both because events cause events, and because they are a proxy for
a hidden level. Only the first carries a treatment's effect forward. So each count's equation has a
term that cancels a share of what its lag coefficients would carry. All treatments inform the share.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.forecasting.effects.dynamics.rows import Rows, single


@dataclass(frozen=True)
class ProxyTerm:
    """Its coefficient is the share less `mean`, with a normal prior of this `sd`."""

    rows: Rows
    mean: float
    sd: float

    def weights(self, coefficients: Floats, effects: Floats) -> Floats:
        """The term as weights on `Rows.columns`, given an equation's coefficients of those.

        `effects` is [here or next door, treatment]: each one's steady change in the outcome's
        signal. It shows there a period later, so the last value's weight joins the first average's.
        """
        at, counted = self.rows.lag_columns, len(self.rows.scaling.usual)
        own, beside = coefficients[at[:, :, 0]].T[..., None]
        passed_on = np.stack([own * effects[0], own * effects[1] + beside * effects.sum(0)], axis=1)
        passed_on[1] += passed_on[0]
        weights = np.zeros(len(self.rows.columns))
        weights[at[1:, :, counted:]] = -passed_on[1:]
        return weights

    def column(self, weights: Floats) -> Floats:
        return np.tensordot(single(weights), self.rows.columns, 1)

    def folded(self, coefficients: Floats, own: Floats, weights: Floats) -> Floats:
        """[draw, column] and the term's `own` [draw], as coefficients of the columns alone."""
        return np.asarray(coefficients + (self.mean + own[:, None]) * weights)
