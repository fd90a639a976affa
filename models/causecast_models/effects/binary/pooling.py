"""The rows' scores and weights, and their matches, pooled over the imputations."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.effects.binary.matching.sets import MAX_PAIRS


class RowPool:
    """Each row's mean score and weight, and each pair's mean share, over the imputations."""

    def __init__(self, rows: int, imputations: int) -> None:
        self._totals = np.zeros((4, rows * (imputations > 1)))
        self._is_pooled = imputations > 1
        self._matches: list[pa.Table] = []
        self._count = self._pairs = 0

    def add(self, rows: pa.Table, matches: pa.Table | None) -> None:
        """Rows are named by their positions in the user's table."""
        self._last = rows, matches
        if not self._is_pooled:
            return
        self._count += 1
        self._totals[:, rows["row"].to_numpy()] += [
            np.ones(len(rows)),
            *(rows[name].to_numpy() for name in ("treated", "propensity", "weight")),
        ]
        self._pairs += 0 if matches is None else len(matches)
        if matches is not None and self._pairs <= MAX_PAIRS:
            self._matches.append(matches)

    def result(self) -> tuple[pa.Table, pa.Table | None]:
        if not self._is_pooled:
            return self._last
        kept = np.flatnonzero(self._totals[0])
        times, treated, scores, weights = self._totals[:, kept]
        means = {"propensity": scores / times, "weight": weights / self._count}
        rows = pa.table({"row": kept, "treated": treated > 0, **means})
        if len(self._matches) < self._count:
            return rows, None
        keys = ["row", "match_row"]
        pairs = pa.concat_tables(self._matches).group_by(keys, use_threads=False)
        totals = pairs.aggregate([("share", "sum")]).sort_by([(key, "ascending") for key in keys])
        shares = pc.divide(totals["share_sum"], self._count)
        return rows, totals.select(keys).append_column("share", shares)
