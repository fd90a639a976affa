"""Amounts in messages whose fields for counts are whole numbers."""

from typing import Any

import numpy as np
import pandas as pd


def with_exact(frame: pd.DataFrame, row: Any) -> pd.DataFrame:
    """For each of the message `row`'s fields exact_NAME, round NAME. If that loses anything, its
    values go in exact_NAME too."""
    fields = row.DESCRIPTOR.fields_by_name
    names = [name for name in frame.columns if f"exact_{name}" in fields]
    exact = frame[names].add_prefix("exact_")
    rounded = frame.assign(**frame[names].round().astype(np.int64))
    return rounded.join(exact) if (exact % 1).any(axis=None) else rounded


def with_quantiles(frame: pd.DataFrame) -> pd.DataFrame:
    """The same for the columns of quantiles, as one list in each row. NaN leaves it empty."""
    values = frame.filter(regex=r"^q\d")
    is_known, numbers = values.notna().all(axis=1), values.fillna(0).to_numpy(np.float64)
    lists = {"quantiles": numbers.round().astype(np.int64)}
    lists |= {"exact_quantiles": numbers} if (numbers % 1).any() else {}
    frame = frame.drop(columns=values.columns)
    for name, rows in lists.items():
        kept = [row if known else [] for row, known in zip(rows.tolist(), is_known, strict=True)]
        frame[name] = pd.Series(kept, frame.index, object)
    return frame
