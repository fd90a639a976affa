"""Running the shared audit on the columns that can be variables."""

from collections.abc import Callable
from dataclasses import replace

from causecast_models.errors import invalid_option
from causecast_models.graphs.design_effect import check_clusters
from causecast_models.graphs.variables import Reading
from causecast_models.tables import Table
from causecast_models.tables.audit import Audit, TableOptions, audit_table

Read = Callable[[Table, TableOptions], Reading]


def read_audited(
    table: Table, options: TableOptions, read: Read, target: str = ""
) -> tuple[Reading, Audit]:
    """The table is read first to find its variables, so that a gap in an id drops no row, and again
    if the audit changes anything. With no `target` it is for a graph, which imputes gaps itself."""
    if options.gaps == "indicator":
        raise invalid_option("missing", "is refuse, drop or impute here")
    keep_gaps = not (target or options.drop_missing) and options.missing in ("", "impute")
    blanked = audit_table(table, TableOptions(na_values=options.na_values), ()).table
    reading = read(blanked, options)
    names = {table.resolve(one.name): one for one in reading.variables}
    known = {name for name, one in names.items() if len(one.states) > 2}
    known |= {table.resolve(name, field="categorical") for name in options.categorical}
    said = replace(options, categorical=tuple(known), missing="" if keep_gaps else options.missing)
    audit = audit_table(table, said, list(names), outcome=target, keep_gaps=keep_gaps)
    check_clusters(audit.clusters)
    found = sorted(set(audit.categorical) - known)
    if found or len(audit.rows) < len(table) or audit.cluster in names:
        told = replace(options, categorical=(*options.categorical, *found), cluster=audit.cluster)
        reading = read(audit.table, told)
    return replace(reading, notes=(*reading.notes, *audit.notes), clusters=audit.clusters), audit
