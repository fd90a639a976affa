"""One audit of a user's table, which studies, effect models, graphs and networks all run first."""

from causecast_models.tables.audit.audit import Audit, audit_table
from causecast_models.tables.audit.options import TableOptions

__all__ = ["Audit", "TableOptions", "audit_table"]
