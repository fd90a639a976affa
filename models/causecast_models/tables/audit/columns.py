"""Reading and replacing the columns that the audit looks at."""

from collections.abc import Mapping
from copy import copy

import pyarrow as pa

from causecast_models.tables.table import Table


def with_columns(table: Table, columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> Table:
    """The table with these columns replaced. Its rows keep their numbers in messages."""
    changed = copy(table)
    for name, values in columns.items():
        position = changed.names.index(name)
        field = changed.data.schema.field(position).with_type(values.type)
        changed.data = changed.data.set_column(position, field, values)
    return changed
