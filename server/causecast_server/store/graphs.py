"""Stored graphs. Each has a file, and a description that can be given without reading it."""

from sqlalchemy import select

from causecast.v1.graphs_pb2 import Graph
from causecast_models.errors import quote
from causecast_server.errors import Aborted, AlreadyExists
from causecast_server.store.database import Database, Record, Transaction
from causecast_server.store.erasure import forget_jobs
from causecast_server.store.names import check_id, parse_name
from causecast_server.store.schema import graphs


class Graphs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def check_name(self, graph_id: str, *, replace: bool) -> None:
        """Refuse a name that is malformed or, unless it is to be replaced, taken. None is fine."""
        query = select(graphs.c.id).where(graphs.c.id == (graph_id and check_id(graph_id, "name")))
        if not replace and self._database.read(query):
            message = f"Another graph is called {quote(graph_id)}. Rename, or ask to replace it."
            raise AlreadyExists("GRAPH_EXISTS", message, field="name")

    def put(self, transaction: Transaction, graph: Graph, *, replace: bool, was: str = "") -> Graph:
        """Store the transaction's file as this graph. If it was derived from the file `was`, that
        must still be the graph's file."""
        graph_id = parse_name(graph.name, "graphs")
        self.check_name(graph_id, replace=replace)
        if was and was != self.file(graph.name):
            raise Aborted("GRAPH_CHANGED", f"{quote(graph_id)} was replaced meanwhile. Try again.")
        transaction.delete(graphs, graphs.c.id == graph_id)
        graph.create_time.GetCurrentTime()
        values = {"file": transaction.written[0], "description": graph.SerializeToString()}
        transaction.execute(graphs.insert().values(id=graph_id, **values))
        return graph

    def describe(self, name: str) -> Graph:
        return Graph.FromString(self._get(name).description)

    def file(self, name: str) -> str:
        return str(self._get(name).file)

    def page(self, size: int, token: str) -> tuple[list[Graph], str]:
        rows, token = self._database.page(select(graphs), size, token)
        return [Graph.FromString(row.description) for row in rows], token

    def delete(self, name: str) -> None:
        with self._database.deleting() as transaction:
            transaction.delete(graphs, graphs.c.id == self._get(name).id)
            forget_jobs(transaction, name)

    def _get(self, name: str) -> Record:
        return self._database.get(graphs, "graph", parse_name(name, "graphs"))
