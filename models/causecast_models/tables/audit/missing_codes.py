"""Numbers such as 999 and -99 that stand for a missing value."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.errors import InvalidInput
from causecast_models.tables.names import fold
from causecast_models.tables.table import Table


def blank_codes(table: Table, name: str, codes: Sequence[str]) -> pa.ChunkedArray:
    """The column with gaps in place of `codes`, which match as text or as numbers."""
    values = table.data[name]
    if pa.types.is_dictionary(values.type):
        text = values.cast(values.type.value_type).cast(pa.large_string())
    else:
        text = values.cast(pa.large_string())
    wanted = {fold(str(code).strip()) for code in codes}
    spelled = [
        one for one in pc.unique(text).drop_null().to_pylist() if fold(one.strip()) in wanted
    ]
    is_code = np.array(pc.is_in(text, pa.array(spelled, text.type)))
    try:
        rest = table.without(is_code).numbers(name, allow_missing=True)
        is_code[~is_code] = np.isin(rest, [_number(code) for code in codes])
    except InvalidInput:
        pass  # A column of words has no other spelling of a code.
    return pc.if_else(is_code, pa.scalar(None, values.type), values)


def _number(code: str) -> float:
    try:
        return float(code)
    except ValueError:
        return np.nan
