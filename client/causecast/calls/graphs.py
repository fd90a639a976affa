"""Learning, importing and listing causal graphs."""

from typing import Unpack
from uuid import uuid4

from causecast.arguments import File, Names, text
from causecast.calls.base import Calls
from causecast.errors import Error
from causecast.results.graph import Graph
from causecast.transport.connection import build, resource
from causecast.transport.generated.graphs import LEARN_GRAPH, LearnGraphOptions
from causecast.transport.graph_options import GraphLike, graph_source, read_knowledge
from causecast.transport.jobs import Job
from causecast.transport.uploads import Inputs, TableLike
from causecast.v1 import graphs_pb2 as pb


class GraphCalls(Calls):
    def learn_graph(
        self,
        table: TableLike,
        *,
        knowledge: File | None = None,
        **options: Unpack[LearnGraphOptions],
    ) -> Graph:
        """Learn which columns cause which. What is stated as known holds in the result.

        `knowledge` is a TOML file of such statements, to which the options add.
        """
        LEARN_GRAPH.check(options)
        filed = read_knowledge(knowledge, LEARN_GRAPH.keywords("knowledge.")) if knowledge else {}
        if filed.get("tiers") and options.get("tiers"):
            message = "Give tiers in the file or here, not both."
            raise Error.invalid("INVALID_OPTION", message, "tiers")
        with Inputs(self._connection, options) as inputs:
            request = LEARN_GRAPH.to_request(filed, inputs)
            request.MergeFrom(LEARN_GRAPH.to_request({**options, "dataset": table}, inputs))
            job: Job[Graph] = self._start(self._connection.graphs.LearnGraph, request)
        return job.wait_or_cancel()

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
        stored = self._connection.call(self._connection.graphs.ImportGraph, request)
        return Graph(self._connection, stored)

    def graph(self, name: str) -> Graph:
        request = pb.GetGraphRequest(name=resource("graphs", name))
        stored = self._connection.call(self._connection.graphs.GetGraph, request)
        return Graph(self._connection, stored)

    def graphs(self) -> list[Graph]:
        method, request = self._connection.graphs.ListGraphs, pb.ListGraphsRequest
        return [self.graph(one.name) for one in self._connection.pages(method, request, "graphs")]

    def delete_graph(self, name: str) -> None:
        request = pb.DeleteGraphRequest(name=resource("graphs", name))
        self._connection.delete(self._connection.graphs.DeleteGraph, request)
