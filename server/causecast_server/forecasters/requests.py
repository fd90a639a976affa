"""From requests to the forecaster's inputs."""

from causecast.v1 import forecasts_pb2
from causecast.v1.graphs_pb2 import GraphSource
from causecast_models.errors import invalid_option
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.sources import Sources
from causecast_models.forecasting.options import ForecasterOptions, Link
from causecast_models.notes import Note
from causecast_server.graphs.messages import read_edges, read_source
from causecast_server.messages import to_options
from causecast_server.store import Store

MAX_LINKS = 5_000


def read_options(store: Store, message: forecasts_pb2.ForecasterOptions) -> ForecasterOptions:
    links = _read_links(store, message.knowledge) if message.HasField("knowledge") else []
    return to_options(ForecasterOptions, message, knowledge=links)


def _read_links(store: Store, source: GraphSource) -> list[Link]:
    """Edges given directly may form cycles, which no stored graph has."""
    edges, hidden = read_edges(source.edges), tuple(source.hidden)
    if source.name or source.file:
        graph = read_source(store, source).graph
        edges, hidden = graph.edges, graph.hidden
    if len(edges) > MAX_LINKS:
        raise invalid_option("knowledge", f"has up to {MAX_LINKS:,} edges")
    seen = (edge for edge in edges if edge.source not in hidden and edge.target not in hidden)
    return [Link(*arc) for edge in seen for arc in edge.arcs]


def read_sources(
    store: Store, source: forecasts_pb2.EventSource, options: forecasts_pb2.ForecasterOptions
) -> tuple[EventLog, PlaceGraph, list[Note]]:
    """The tables themselves are let go, as training needs their memory."""
    sources = to_options(
        Sources,
        source,
        store=store,
        outcome=options.outcome,
        other_types=list(options.mediators),
        treatments=dict.fromkeys(options.timing, "") | dict(options.treatments.kinds),
    )
    return *sources.read(), sources.notes
