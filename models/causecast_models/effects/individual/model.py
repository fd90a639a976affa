"""A fitted effect model, answering for new rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Z_95, Floats
from causecast_models.effects.encoding import Encoding
from causecast_models.effects.individual.ensemble import Ensemble
from causecast_models.effects.individual.heterogeneity import Heterogeneity
from causecast_models.effects.learning.folds import Layout
from causecast_models.effects.learning.smooth import ROWS_PER_BLOCK
from causecast_models.errors import InvalidInput
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables import Table

SUPPORT = (0.02, 0.98)
RANGE_MARGIN = 0.25
"""A covariate may pass the range seen in training by this share of that range."""


@dataclass(frozen=True)
class EffectModel:
    treatment: str
    treated_level: str
    outcome: str
    is_binary: bool
    encoding: Encoding
    centres: Floats
    spreads: Floats
    ranges: Floats
    """[2, column], standardised."""
    shares_treated: Floats
    """[2, column]: among the rows at each end of a two-valued column, and otherwise a half."""
    layout: Layout
    outcome_centre: float
    outcome_spread: float
    ensemble: Ensemble
    usual_variance: float
    """The median of the effect's variance. Five members give a rough one; this steadies it."""
    average_variance: float
    """Of the average effect."""
    heterogeneity: Heterogeneity
    rows: int
    notes: tuple[Note, ...]

    def predict(
        self, table: Table, *, extrapolate: bool = False, progress: Progress = silent
    ) -> pa.Table:
        """y0, y1, effect, ci_low, ci_high, propensity and supported, with nulls where withheld."""
        if len(table) == 0:
            raise InvalidInput("EMPTY_TABLE", "There are no rows to predict for.", field="rows")
        columns, parts = self.encoding.encode(table)[1][1:], []
        for start in range(0, len(table), ROWS_PER_BLOCK):
            progress("Predicting", start / len(table))
            parts.append(self._predict(columns[:, start : start + ROWS_PER_BLOCK], extrapolate))
        return pa.concat_tables(parts)

    def _predict(self, columns: Floats, extrapolate: bool) -> pa.Table:
        varies = self.spreads[:, None] > 0
        standardised = (columns - self.centres[:, None]) / np.where(
            varies, self.spreads[:, None], 1
        )
        low, high = self.ranges[..., None]
        margin = RANGE_MARGIN * (high - low) + 1e-9
        in_range = ((standardised >= low - margin) & (standardised <= high + margin)).all(axis=0)
        propensity, outcomes, effect, variance = self.ensemble.estimate(
            self.layout.arrange(standardised * varies)
        )

        # Each arm's model is best where that arm is common, so the two are anchored on their mix.
        expected = (1 - propensity) * outcomes[0] + propensity * outcomes[1]
        y0 = self.outcome_centre + self.outcome_spread * (expected - propensity * effect)
        y1 = y0 + self.outcome_spread * effect
        half = (
            self.outcome_spread
            * Z_95
            * np.sqrt((variance + self.usual_variance) / 2 + self.average_variance)
        )
        limit = 1 if self.is_binary else np.inf
        if self.is_binary:
            y0, y1 = np.clip([y0, y1], 0, 1)

        # The learners shrink a rare level's propensity toward the rest, which hides an empty arm.
        is_high, (below, above) = standardised > (low + high) / 2, self.shares_treated[..., None]
        shares = np.where(is_high, above, below)
        least, most = shares.min(axis=0), shares.max(axis=0)
        propensity = np.select(
            [least < SUPPORT[0], most > SUPPORT[1]],
            [np.minimum(least, propensity), np.maximum(most, propensity)],
            propensity,
        )
        supported = in_range & (propensity >= SUPPORT[0]) & (propensity <= SUPPORT[1])
        known = supported | extrapolate
        values = {
            "y0": (y0, known | (in_range & (propensity < SUPPORT[0]))),
            "y1": (y1, known | (in_range & (propensity > SUPPORT[1]))),
            "effect": (y1 - y0, known),
            "ci_low": (np.maximum(y1 - y0 - half, -limit), known),
            "ci_high": (np.minimum(y1 - y0 + half, limit), known),
        }
        arrays = {name: pa.array(value, mask=~shown) for name, (value, shown) in values.items()}
        return pa.table(arrays | {"propensity": propensity, "supported": supported})
