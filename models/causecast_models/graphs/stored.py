"""A graph as it is kept: its structure, any parameters, and where they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from causecast_models.errors import Unanswerable, listing
from causecast_models.graphs.graph import Graph
from causecast_models.graphs.mechanisms import Mechanism
from causecast_models.graphs.variables import Variable, read_variables
from causecast_models.notes import Note
from causecast_models.tables import Table


@dataclass(frozen=True)
class StoredGraph:
    graph: Graph
    mechanisms: dict[str, Mechanism] = field(default_factory=dict)
    method: str = ""
    """Empty unless it was learned."""
    rows: int = 0
    notes: tuple[Note, ...] = ()

    @property
    def is_learned(self) -> bool:
        """An exported edge list still says which edges came from data."""
        return bool(self.method) or any(edge.origin == "data" for edge in self.graph.edges)

    @property
    def categories(self) -> list[str]:
        return [name for name, one in self.mechanisms.items() if one.states]

    @property
    def doubts(self) -> tuple[Note, ...]:
        """What every causal answer from it must carry."""
        message = (
            "The graph was learned from data. Answers take it to be right"
            f"{'' if self.graph.kind == 'pag' else ' and to leave out no common cause'}, and "
            "intervals do not allow for its errors."
        )
        return (Note("LEARNED_GRAPH", message),) if self.is_learned else ()

    def require_mechanisms(self) -> dict[str, Mechanism]:
        if not self.mechanisms:
            raise Unanswerable(
                "NOT_FITTED", "The graph has no parameters. Fit it to a table first."
            )
        return self.mechanisms

    def read(
        self, table: Table, categorical: Sequence[str], *, allow_absent: bool
    ) -> tuple[dict[str, Variable], tuple[Note, ...]]:
        """The table's columns, under the names of the nodes."""
        nodes = [name for name in self.graph.nodes if name not in self.graph.hidden]
        absent = [name for name in nodes if not table.has(name)]
        if not allow_absent or len(absent) == len(nodes):
            absent = []
        names = {table.resolve(name, field="graph"): name for name in nodes if name not in absent}
        known = [name for name in self.categories if table.has(name)]
        reading = read_variables(table, list(names), [*categorical, *known])
        reading.require([] if allow_absent else list(names), "graph")
        notes = [Note("NODES_HIDDEN", f"The table lacks {listing(absent)}, which count as hidden.")]
        variables = {names[v.name]: replace(v, name=names[v.name]) for v in reading.variables}
        return variables, (*(notes if absent else ()), *reading.notes)
