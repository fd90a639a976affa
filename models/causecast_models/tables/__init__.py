"""Users' tables: reading files, and understanding their columns."""

from causecast_models.tables.reader import read_table
from causecast_models.tables.table import Labels, Table

__all__ = ["Labels", "Table", "read_table"]
