"""Users' tables: reading files, and understanding their columns."""

from causecast_models.tables.labels import Labels
from causecast_models.tables.reader import read_table
from causecast_models.tables.table import Table

__all__ = ["Labels", "Table", "read_table"]
