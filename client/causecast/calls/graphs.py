"""Learning, importing and listing causal graphs."""

from typing import Unpack
from uuid import uuid4

from causecast.arguments import Names, reject_unknown, text
from causecast.calls.base import Calls
from causecast.connection import build, resource
from causecast.graph import Graph
from causecast.graph_options import (
    GraphLike,
    LearningOptions,
    graph_source,
    knowledge,
    learning_options,
)
from causecast.uploads import TableLike
from causecast.v1 import graphs_pb2 as pb


class GraphCalls(Calls):
    def learn_graph(
        self,
        table: TableLike,
        *,
        name: str | None = None,
        replace: bool = False,
        **options: Unpack[LearningOptions],
    ) -> Graph:
        """Learn which columns cause which. What is stated as known holds in the result."""
        reject_unknown(options, LearningOptions)
        request = build(
            pb.LearnGraphRequest,
            graph_id=text(name),
            replace=replace,
            knowledge=knowledge(options),
            options=learning_options(options),
        )
        graph: Graph = self._run(self._connection.graphs.LearnGraph, request, table)
        return graph

    def import_graph(
        self,
        graph: GraphLike,
        name: str | None = None,
        *,
        hidden: Names | None = None,
        replace: bool = False,
    ) -> Graph:
        """Store BIF, DOT, dagitty's format or an edge list. No table holds `hidden`."""
        request = build(
            pb.ImportGraphRequest,
            graph=graph_source(graph, hidden),
            graph_id=text(name) or uuid4().hex[:16],
            replace=replace,
        )
        return Graph(
            self._connection, self._connection.call(self._connection.graphs.ImportGraph, request)
        )

    def graph(self, name: str) -> Graph:
        request = pb.GetGraphRequest(name=resource("graphs", name))
        return Graph(
            self._connection, self._connection.call(self._connection.graphs.GetGraph, request)
        )

    def graphs(self) -> list[Graph]:
        listed = self._connection.pages(
            self._connection.graphs.ListGraphs, pb.ListGraphsRequest, "graphs"
        )
        return [self.graph(one.name) for one in listed]

    def delete_graph(self, name: str) -> None:
        request = pb.DeleteGraphRequest(name=resource("graphs", name))
        self._connection.delete(self._connection.graphs.DeleteGraph, request)
