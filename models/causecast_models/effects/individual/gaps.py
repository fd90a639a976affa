"""Predicting for rows with gaps: the average over training rows that could fill them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Floats, Ints
from causecast_models.tables import Table
from causecast_models.tables.audit.missing_codes import without_codes

# These are judgements, not tuned.
MAX_DONORS = 1_000
DRAWS = 25
RIDGE = 0.05


@dataclass(frozen=True)
class Filler:
    """Arrays are over the model's standardised columns."""

    na_values: dict[str, tuple[str, ...]]
    marks: dict[str, str]
    """For each covariate that had an indicator of its gaps in training, the indicator's name."""
    marked: Floats
    """[mark, column]: the mean of the rows that each indicator marked."""
    donors: Floats
    """[column, row]: some training rows. A model that has none cannot fill gaps."""
    draws: int

    def prepare(self, table: Table) -> Table:
        """With gaps in place of codes, and with the indicators."""
        table = without_codes(table, {table.resolve(n): one for n, one in self.na_values.items()})
        marks = {mark: pa.array(table.missing(name) * 1.0) for name, mark in self.marks.items()}
        return table.with_columns(marks)

    def completions(self, columns: Floats) -> Iterator[tuple[Ints, Floats]]:
        """For each pattern of NaN in [column, row]: its rows, and their [column, row, draw].

        The draws are the donors whose predicted values of the missing columns are nearest to the
        row's own (predictive mean matching, Little 1988), so each is a combination that exists.
        """
        is_gap = np.isnan(columns)
        yield (whole := np.flatnonzero(~is_gap.any(axis=0))), columns[:, whole, None]
        if not len(rest := np.flatnonzero(is_gap.any(axis=0))):
            return
        moments = self.donors @ self.donors.T / self.donors.shape[1]
        patterns, codes = np.unique(is_gap[:, rest], axis=1, return_inverse=True)
        for code, gaps in enumerate(patterns.T):
            known = moments[~gaps][:, ~gaps] + RIDGE * np.eye(np.sum(~gaps))
            slopes = np.linalg.solve(known, moments[~gaps][:, gaps]).T
            theirs, alike = slopes @ self.donors[~gaps], rest[codes.ravel() == code]
            for rows in np.array_split(alike, 1 + len(alike) // 256):
                own = slopes @ columns[~gaps][:, rows]
                distances = (np.sum(theirs**2, axis=0) - 2 * own.T @ theirs).round(9)
                nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.draws]
                filled = np.repeat(columns[:, rows, None], nearest.shape[1], axis=2)
                filled[gaps] = self.donors[gaps][:, nearest]
                yield rows, filled
