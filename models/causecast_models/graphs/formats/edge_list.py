"""A table with one row for each edge."""

import re

import numpy as np

from causecast_models.errors import InvalidInput, TooLarge, listing
from causecast_models.graphs.graph import ARROWS, MAX_EDGES, MAX_NODES, Edge, Graph
from causecast_models.tables import Table

HEADERS = (("source", "target"), ("from", "to"), ("cause", "effect"), ("parent", "child"))
_YES = ("true", "yes", "1")


def read_edge_list(table: Table) -> Graph:
    """`arrow` or `directed` may give each edge's kind, and `kind` the graph's. A row without a
    target is a lone node or, if its `origin` says so, a hidden one."""
    header = next((pair for pair in HEADERS if all(map(table.has, pair))), None)
    if header is None:
        message = f"An edge list has the columns source and target, not {listing(table.names)}."
        raise InvalidInput("UNKNOWN_COLUMN", message, field="graph")
    if len(table) > MAX_EDGES + MAX_NODES:
        message = f"A graph has at most {MAX_EDGES:,} edges."
        raise TooLarge("GRAPH_TOO_LARGE", message, field="graph")
    sources, targets = ([_unescape_formula(name) for name in end] for end in table.names_in(header))
    table.refuse_rows(header[0], np.array([not s for s in sources]), "MISSING_VALUES", "is empty.")
    is_edge = np.array([bool(target) for target in targets], bool)
    arrows = ["->"] * len(table)
    if table.has("arrow"):
        arrows = _text(table, "arrow")
        is_unknown = is_edge & ~np.isin(arrows, list(ARROWS))
        table.refuse_rows("arrow", is_unknown, "INVALID_ARROW", f"is not one of {listing(ARROWS)}.")
    elif table.has("directed"):
        directed = iter(table.without(~is_edge).binary("directed"))
        arrows = ["->" if edge and next(directed) else "--" for edge in is_edge]
    origins, flags = _text(table, "origin"), _text(table, "tentative")
    rows = zip(sources, targets, arrows, origins, flags, strict=True)
    edges = [Edge(a, b, arrow, why, tentative=f in _YES) for a, b, arrow, why, f in rows if b]
    hidden = [name for name, origin in zip(sources, origins, strict=True) if origin == "hidden"]
    return Graph.of(edges, sources, hidden, "".join(_text(table, "kind")[:1]))


def _text(table: Table, name: str) -> list[str]:
    cells = table.names_in([name])[0] if table.has(name) else [""] * len(table)
    return [_unescape_formula(cell).lower() for cell in cells]


def _unescape_formula(cell: str) -> str:
    """An export puts an apostrophe before text that a spreadsheet would run."""
    return re.sub(r"^'(?=[=+\-@])", "", cell)
