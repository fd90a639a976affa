"""Graphs as files: BIF, DOT, dagitty's format and edge lists."""

import re

from causecast_models.errors import Unanswerable, check_choice
from causecast_models.graphs.formats.bif import read_bif, write_bif
from causecast_models.graphs.formats.dot import HEADINGS, read_dot, write_dot
from causecast_models.graphs.formats.edge_list import read_edge_list
from causecast_models.graphs.graph import Graph
from causecast_models.graphs.mechanisms.mechanism import Mechanism
from causecast_models.tables import Table, read_table
from causecast_models.tables.limits import Limits
from causecast_models.tables.reader import unzip
from causecast_models.tables.text import decode

LIMITS = Limits(size=2**24, rows=100_000)

_COMMENTS = r"(?:\s|//[^\n]*+|#[^\n]*+|/\*.*?\*/)*+"
_NAME = r'"(?:[^"\\]|\\.)*+"|[^\s{,;]*+'
_BLOCK = re.compile(
    rf"(?is){_COMMENTS}(?:strict\b{_COMMENTS})?(\w+)\b{_COMMENTS}(?:{_NAME}){_COMMENTS}{{"
)


def read_graph(data: bytes, sheet: str = "") -> tuple[Graph, dict[str, Mechanism]]:
    """Any of the formats, told apart by the first word. Only BIF has mechanisms."""
    data = unzip(data, LIMITS)
    text = decode(data) or ""
    heading = match[1].lower() if (match := _BLOCK.match(text)) else ""
    if heading in ("network", "variable"):
        return read_bif(text)
    if heading in HEADINGS:
        return read_dot(text), {}
    return read_edge_list(Table(read_table(data, sheet=sheet, limits=LIMITS), "edge list")), {}


def write_graph(graph: Graph, mechanisms: dict[str, Mechanism], form: str) -> bytes:
    check_choice("format", form, ("bif", "dot"))
    if form == "bif" and not mechanisms:
        message = "BIF holds probabilities. Fit the graph first, or use DOT."
        raise Unanswerable("NOT_FITTED", message)
    lines = write_bif(graph, mechanisms) if form == "bif" else write_dot(graph)
    return "".join(f"{line}\n" for line in lines).encode()
