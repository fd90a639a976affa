"""A causal graph's report."""

from collections.abc import Iterator, Mapping
from typing import Any

from causecast.reports.charts import INK, ORANGE
from causecast.reports.drawing import MAX_EDGES, Link, draw_graph
from causecast.reports.page import Section, Summary
from causecast.reports.tables import Columns, Table
from causecast.results.graph import Graph
from causecast.wording import listed, percent

MEANINGS = {
    "--": "A plain line has no known direction.",
    "<->": "A line with two arrowheads stands for a hidden common cause.",
    "o->": "A circle marks an end that may or may not be an arrowhead.",
    "o-o": "A circle marks an end that may or may not be an arrowhead.",
    "knowledge": "Orange edges were stated as known.",
    "target": "Dashed edges are there only to give a target parents.",
    "connection": "Dashed edges are there only to connect the graph.",
}
COLUMNS: Columns = {
    "edge": "Edge",
    "origin": "Origin",
    "tentative": "Direction in doubt",
    "confidence": ("Confidence", percent),
    "direction_confidence": ("With this arrow", percent),
}
STABLE = 0.7
"""A judgement: an edge that recurs in this share of resamples counts as stable."""


def summarise(graph: Graph) -> Summary:
    record = graph.to_dict()
    edges, source = record["edges"], f"graphs/{graph.name}"
    trust = "This graph was stated, not learned. A table can refute it, but never prove it."
    if record["method"]:
        source += ", learned from {rows:,} rows by {method}".format_map(record)
        trust = "Arrows are causal only if the search was right" + (
            "." if graph.kind == "pag" else " and no common cause was left out of the table."
        )
        if sure := [e["confidence"] >= STABLE for e in edges if e["confidence"] is not None]:
            trust = (
                f"{sum(sure)} of the {len(sure)} edges were found again in at least "
                f"{STABLE:.0%} of repeats on resampled rows. {trust}"
            )
        elif edges:
            trust += " No resamples were run, so the edges' stability is unknown."
    verb = "The graph that best fits the data has" if record["method"] else "The graph has"
    title = f"What causes what, among {listed(graph.nodes, 4)}"
    return Summary(title, f"{verb} {graph.headline}.", trust, graph.warnings, source, _table(edges))


def compose(graph: Graph) -> tuple[Summary, list[Section]]:
    return summarise(graph), list(_sections(graph))


def _sections(graph: Graph) -> Iterator[Section]:
    record = graph.to_dict()
    edges = sorted(record["edges"], key=lambda edge: -(edge["confidence"] or 0))[:MAX_EDGES]
    joined = {edge[end] for edge in edges for end in ("source", "target")}
    present = {edge[key] for edge in edges for key in ("arrow", "origin")}
    meanings = dict.fromkeys(meaning for key, meaning in MEANINGS.items() if key in present)
    words = ["Causes are above their effects.", *meanings]
    if any(edge["tentative"] for edge in edges):
        words.append("A dashed arrow may well point the other way.")
    if is_resampled := any(edge["confidence"] is not None for edge in edges):
        words.append("A bolder edge recurs in more resamples.")
    if hidden := [node["name"] for node in record["nodes"] if node["hidden"]]:
        words.append("Filled nodes are not observed.")
    if len(edges) < len(record["edges"]):
        words.append(f"Only {MAX_EDGES} edges are drawn.")
    elif alone := [node for node in graph.nodes if node not in joined]:
        words.append(f"These have no edges: {', '.join(alone)}.")
    figures = [draw_graph(sorted(joined), list(map(_link, edges)), hidden)] if edges else []
    yield Section("The graph", " ".join(words), figures)
    yield Section(
        "Its edges",
        "Confidence is the share of resamples in which the two are joined. The last column is the "
        "share in which they are joined by this same arrow." * is_resampled,
        table=_table(record["edges"]),
    )


def _link(edge: Mapping[str, Any]) -> Link:
    return Link(
        edge["source"],
        edge["target"],
        edge["arrow"],
        0.5 if edge["confidence"] is None else edge["confidence"] ** 2,
        ORANGE if edge["origin"] == "knowledge" else INK,
        edge["tentative"] or edge["origin"] in ("target", "connection"),
    )


def _table(edges: list[dict[str, Any]]) -> Table:
    rows = [e | {"edge": "{source} {arrow} {target}".format_map(e)} for e in edges]
    used = {key for row in rows for key, value in row.items() if value or isinstance(value, float)}
    return Table(rows, {key: title for key, title in COLUMNS.items() if key in used})
