"""A network's report: which inputs it can use, and what fewer would cost."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from markupsafe import Markup

from causecast.errors import Error
from causecast.exports import Rows
from causecast.reports.charts import BLUE, GREY, INK, Series, bars, plot
from causecast.reports.drawing import MAX_EDGES, Link, draw_graph
from causecast.reports.page import Section, Summary
from causecast.reports.tables import Table
from causecast.results.network import Network
from causecast.transport.records import to_rows
from causecast.wording import listed, percent

GUIDANCE = {
    "none": "It was given no graph, so it may rely on effects of the target, and fail when their "
    "distribution changes.",
    "prior": "Its graph was only a prior, so an input need not be a cause.",
    "partial": "Its graph is partial, so a permitted input need not be a cause.",
    "learned": "Its graph was learned from data, so a permitted input need not be a cause.",
    "full": "Its inputs are the target's causes, as far as your graph is right.",
}
POINTS = {"threshold": "Threshold", "edges": "Edges", "inputs": "Inputs", "loss": "Held-out loss"}
MAX_INPUTS = 30


def summarise(network: Network) -> Summary:
    record = network.to_dict()
    trust = GUIDANCE[record["guidance"]]
    if unused := [v for v in record["variables"] if v not in (network.target, *network.inputs)]:
        trust += f" It never reads {listed(unused)}, which can matter only by changing its inputs."
    trust += (
        f" The loss is from {record['held_out_rows']:,} held-out rows, which also chose when "
        "training stopped."
    )
    return Summary(
        title=f"A predictor of {network.target}",
        answer=network.headline,
        trust=trust,
        warnings=network.warnings,
        source=f"{network.name}@{network.version}, trained on {record['rows']:,} rows",
        table=Table(_inputs(record), {"source": "Input", "strength": "Strength"}),
    )


def compose(network: Network) -> tuple[Summary, list[Section]]:
    return summarise(network), list(_sections(network))


def _sections(network: Network) -> Iterator[Section]:
    record = network.to_dict()
    yield _graph(network, record)
    inputs = _inputs(record)[:MAX_INPUTS]
    names, strengths = ([edge[key] for edge in inputs] for key in ("source", "strength"))
    yield Section(
        "Its inputs",
        "Strength is the size of the network's weights on an input. It is not a causal effect.",
        [bars(names, strengths, "Strength")],
    )
    if violations := record["violations"]:
        table = Table(violations, {"statement": "Stated", "share": ("Rows that break it", percent)})
        text = "Training penalises breaking them, but cannot rule it out."
        yield Section("Signs and ranges", text, table=table)
    if points := record["refinement"]:
        yield Section(
            "Refinement",
            "The network was trained again on fewer and fewer edges. Choose the fewest edges that "
            "keep the loss low.",
            [_refinement(points, network.loss)],
            Table(points, POINTS),
        )


def _inputs(record: dict[str, Any]) -> Rows:
    return [edge for edge in record["strengths"] if edge["target"] == record["target"]]


def _graph(network: Network, record: dict[str, Any]) -> Section:
    strengths = {(edge["source"], edge["target"]): edge["strength"] for edge in record["strengths"]}
    pairs, text = list(strengths), "Each line is a permitted input, and a bolder one is used more."
    if sum(pair[::-1] in strengths for pair in pairs) > len(pairs) / 2:
        # Most pairs are permitted both ways, so drawing every edge would be unreadable.
        threshold = sorted(strengths.values(), reverse=True)[: 2 * len(record["variables"])][-1]
        pairs = [(a, b) for a, b in pairs if b == network.target and strengths[a, b] >= threshold]
        with suppress(Error):
            pairs = [(e["source"], e["target"]) for e in to_rows(network.refined_edges(threshold))]
        text = (
            "Only the strongest edges are drawn, as an acyclic graph. They show what predicts "
            "what, and need not be causal."
        )
    pairs = [pair for pair in pairs if pair in strengths][:MAX_EDGES]
    top = max((strengths[pair] for pair in pairs), default=0) or 1
    both = {pair for pair in pairs if pair[::-1] in pairs}
    colours = {network.target: BLUE}
    links = [
        Link(a, b, "--" if (a, b) in both else "->", strengths[a, b] / top, colours.get(b, INK))
        for a, b in pairs
        if (a, b) not in both or (strengths[a, b], a) > (strengths[b, a], b)
    ]
    nodes = sorted({network.target, *(name for pair in pairs for name in pair)})
    return Section("Its graph", text, [draw_graph(nodes, links, [network.target])])


def _refinement(points: Rows, loss: float) -> Markup:
    full = [{"edges": point["edges"], "loss": loss} for point in points]
    series = [
        Series("With every permitted input", full, "edges", "loss", colour=GREY, style="dashed"),
        Series("Refined", points, "edges", "loss", style="marks"),
    ]
    return plot(series, "Edges", "Held-out loss")
