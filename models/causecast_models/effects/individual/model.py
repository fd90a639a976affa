"""A fitted effect model, answering for new rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from causecast_models.arrays import Z_95, Bools, Floats
from causecast_models.effects.encoding import Encoding
from causecast_models.effects.individual import upgrades
from causecast_models.effects.individual.drivers import Driver
from causecast_models.effects.individual.ensemble import Ensemble
from causecast_models.effects.individual.gaps import Filler
from causecast_models.effects.individual.heterogeneity import Heterogeneity
from causecast_models.effects.individual.policy import Gains
from causecast_models.effects.learning.folds import Layout
from causecast_models.effects.learning.smooth import ROWS_PER_BLOCK
from causecast_models.errors import InvalidInput, quote
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables import Table


@dataclass(frozen=True)
class EffectModel:
    treatment: str
    treated_level: str
    outcome: str
    event_level: str
    is_binary: bool
    encoding: Encoding
    centres: Floats
    spreads: Floats
    ranges: Floats
    """[2, column], standardised."""
    shares_treated: Floats
    """[2, column]: the share treated at a binary column's low and high value. 0.5 for others."""
    layout: Layout
    outcome_centre: float
    outcome_spread: float
    ensemble: Ensemble
    filler: Filler
    median_variance: float
    """Of the effect, over training rows. A row's own variance comes from only five members, so
    it is averaged with this."""
    average_variance: float
    """Of the average effect."""
    support: tuple[float, float]
    """The propensities between which an effect is given."""
    range_margin: float
    """A covariate may pass the range seen in training by this share of that range."""
    heterogeneity: Heterogeneity
    gains: Gains | None
    """None in format 1, which also has no `drivers` and no `sketch`."""
    drivers: tuple[Driver, ...]
    sketch: Floats
    """Hashes of some training rows, so that the model is never evaluated on them."""
    rows: int
    notes: tuple[Note, ...]

    UPGRADES = (upgrades.to_format_2,)

    @property
    def columns(self) -> list[str]:
        """Those that a row must have."""
        return [name for name in self.encoding.columns if name not in self.filler.marks.values()]

    def predict(
        self, table: Table, extrapolate: bool = False, progress: Progress = silent
    ) -> pa.Table:
        """y0, y1, effect, ci_low, ci_high, propensity and supported, with nulls where withheld.
        If any row has a level that training did not see, a last column gives the `reason`."""
        if len(table) == 0:
            raise InvalidInput("EMPTY_TABLE", "There are no rows to predict for.", field="rows")
        table = self.filler.prepare(table)
        columns, unseen = self.encoding.encode_partly(table)
        columns -= self.centres[:, None]
        columns /= np.where(self.spreads > 0, self.spreads, 1)[:, None]
        for name, values in zip(self.filler.marks, self.filler.marked, strict=True):
            own = np.array([name in sources for sources in self.encoding.sources])
            columns[np.ix_(own, table.missing(name))] = values[own, None]
        reasons = self._reasons(table, unseen)
        if not self.filler.donors.size:
            np.nan_to_num(columns, copy=False)
        parts = []
        for start in range(0, len(table), ROWS_PER_BLOCK):
            progress("Predicting", start / len(table))
            rows = slice(start, start + ROWS_PER_BLOCK)
            parts.append(self._predict(columns[:, rows], reasons[rows] == "", extrapolate))
        answer = pa.concat_tables(parts)
        return answer.append_column("reason", pa.array(reasons)) if any(reasons) else answer

    def _reasons(self, table: Table, unseen: dict[str, Bools]) -> NDArray[np.object_]:
        reasons = np.full(len(table), "", object)
        for name in () if self.filler.donors.size else self.columns:
            reasons[table.missing(name)] = f"{quote(name)} is missing; retrain to allow for gaps"
        for name, rows in unseen.items():
            if rows.any():
                reasons[rows] = [
                    f"{quote(name)} is {quote(level)}, which was not seen in training"
                    for level in table.data[table.resolve(name)].filter(rows).to_pylist()
                ]
        return reasons

    def _estimate(self, standardised: Floats) -> Floats:
        """[5, row]: the propensity, both outcomes, the effect and its variance."""
        figures = np.empty((5, standardised.shape[1]))
        for rows, filled in self.filler.completions(standardised * (self.spreads[:, None] > 0)):
            if len(rows):
                features = self.layout.arrange(filled.reshape(len(filled), -1))
                draws = np.vstack(self.ensemble.estimate(features)).reshape(5, len(rows), -1)
                figures[:, rows] = draws.mean(axis=2)
                # Twice, as a row's own variance counts only half in its interval.
                figures[4, rows] += 2 * draws[3].var(axis=1) / draws.shape[2]
        return figures

    def _predict(self, standardised: Floats, is_readable: Bools, extrapolate: bool) -> pa.Table:
        low, high = self.ranges[..., None]
        margin = self.range_margin * (high - low) + 1e-9
        is_beyond = (standardised < low - margin) | (standardised > high + margin)
        in_range = is_readable & ~is_beyond.any(axis=0)
        propensity, *outcomes, effect, variance = self._estimate(standardised)

        # Each arm's model is most accurate where that arm is common. So y0 and y1 are placed, one
        # effect apart, around the mean that weights the two models by the propensity.
        expected = (1 - propensity) * outcomes[0] + propensity * outcomes[1]
        y0 = self.outcome_centre + self.outcome_spread * (expected - propensity * effect)
        y1 = y0 + self.outcome_spread * effect
        variance = (variance + self.median_variance) / 2 + self.average_variance
        half = self.outcome_spread * Z_95 * np.sqrt(variance)
        limit = 1 if self.is_binary else np.inf
        if self.is_binary:
            y0, y1 = np.clip([y0, y1], 0, 1)

        # The learners shrink a rare level's propensity toward the average, even if one arm has no
        # rows at that level. So the level's observed share of treated rows overrides them.
        is_high, (below, above) = standardised > (low + high) / 2, self.shares_treated[..., None]
        shares = np.where(np.isnan(standardised), 0.5, np.where(is_high, above, below))
        least, most = shares.min(axis=0), shares.max(axis=0)
        lowest, highest = self.support
        bounded = np.minimum(least, propensity), np.maximum(most, propensity)
        propensity = np.select([least < lowest, most > highest], bounded, propensity)
        supported = in_range & (propensity >= lowest) & (propensity <= highest)
        known = supported | extrapolate
        values = {
            "y0": (y0, known | (in_range & (propensity < lowest))),
            "y1": (y1, known | (in_range & (propensity > highest))),
            "effect": (y1 - y0, known),
            "ci_low": (np.maximum(y1 - y0 - half, -limit), known),
            "ci_high": (np.minimum(y1 - y0 + half, limit), known),
        }
        arrays = {name: pa.array(value, mask=~shown) for name, (value, shown) in values.items()}
        return pa.table(arrays | {"propensity": propensity, "supported": supported})
