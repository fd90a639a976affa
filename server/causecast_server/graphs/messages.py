"""Graphs to and from messages."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import Any

from causecast.v1 import graphs_pb2 as pb
from causecast_models import archive
from causecast_models.errors import invalid_option
from causecast_models.graphs.formats import read_graph
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.stored import StoredGraph
from causecast_models.tables.audit import TableOptions
from causecast_server.messages import MAX_MESSAGE_BYTES, as_messages, to_options
from causecast_server.store import Store


def load_graph(store: Store, key: str) -> StoredGraph:
    return archive.load(StoredGraph, store.files.read(key).to_pybytes())


def read_source(
    store: Store, source: pb.GraphSource, load: Callable[[Store, str], StoredGraph] = load_graph
) -> StoredGraph:
    if sum(map(bool, (source.name, source.file, source.edges or source.nodes))) != 1:
        raise invalid_option("graph", "is one of a stored graph, a file or some edges")
    if source.name:
        stored = load(store, store.graphs.file(source.name))
    elif source.file:
        stored = StoredGraph(*read_graph(source.file, source.sheet))
    else:
        stored = StoredGraph(Graph.of(read_edges(source.edges), source.nodes))
    graph = stored.graph
    hidden = {*graph.hidden, *(graph.resolve(name, "hidden") for name in source.hidden)}
    return replace(stored, graph=replace(graph, hidden=tuple(sorted(hidden))))


def table_options(request: Any) -> TableOptions:
    """Those of a request that has no other options, and an older field `categorical`."""
    categorical = [*request.categorical, *request.table_options.categorical]
    return to_options(TableOptions, request.table_options, categorical=categorical)


def read_edges(edges: Iterable[pb.Edge]) -> tuple[Edge, ...]:
    def share(edge: pb.Edge) -> float | None:
        if not 0 <= edge.confidence <= 1:
            raise invalid_option("confidence", "is from 0 to 1")
        return edge.confidence if edge.HasField("confidence") else None

    return tuple(
        Edge(e.source, e.target, e.arrow or "->", confidence=share(e), tentative=e.tentative)
        for e in edges
    )


def describe(graph_id: str, stored: StoredGraph) -> pb.Graph:
    graph, mechanisms = stored.graph, stored.mechanisms
    message = pb.Graph(
        name=f"graphs/{graph_id}",
        kind=graph.kind,
        nodes=[
            pb.Node(
                name=name,
                states=mechanisms[name].states if mechanisms else (),
                hidden=name in graph.hidden,
            )
            for name in graph.nodes
        ],
        edges=[pb.Edge(**asdict(edge), directed=edge.arrow == "->") for edge in graph.edges],
        node_count=len(graph.nodes),
        edge_count=len(graph.edges),
        method=stored.method,
        fitted=bool(mechanisms),
        rows=stored.rows,
        warnings=as_messages(stored.notes),
    )
    for node in message.nodes if message.ByteSize() > MAX_MESSAGE_BYTES else ():
        node.ClearField("states")
    return message
