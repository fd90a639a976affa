"""A graph as it is kept: its structure, any parameters, and where they came from."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.errors import InvalidInput, Unanswerable, listing, quote
from causecast_models.graphs.auditing import read_audited
from causecast_models.graphs.graph import Graph
from causecast_models.graphs.mechanisms.mechanism import Mechanism
from causecast_models.graphs.upgrades import to_format_2
from causecast_models.graphs.variables import (
    MAX_STATES,
    MIN_ROWS,
    Reading,
    Variable,
    read_variables,
)
from causecast_models.notes import Note
from causecast_models.tables import Table
from causecast_models.tables.audit import TableOptions
from causecast_models.tables.names import match_levels


@dataclass(frozen=True)
class StoredGraph:
    UPGRADES = (to_format_2,)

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

    def coded(self, table: Table, numeric: Iterable[str] = ()) -> list[str]:
        """Its categories that this table holds as numeric codes, but for those called `numeric`."""
        amounts = {table.resolve(name, field="numeric") for name in numeric}
        names = [name for name, one in self.mechanisms.items() if one.states and table.has(name)]
        return [n for n in names if not (table.is_categorical(n) or table.resolve(n) in amounts)]

    @property
    def caveats(self) -> tuple[Note, ...]:
        """The warnings that every causal answer from this graph must carry."""
        message = (
            "The graph was learned from data. Answers take it to be right"
            f"{'' if self.graph.kind == 'pag' else ' and to leave out no common cause'}, and "
            "intervals do not allow for its errors."
        )
        gaps = tuple(note for note in self.notes if note.reason == "MISSING_AT_RANDOM")
        return (Note("LEARNED_GRAPH", message), *gaps) if self.is_learned else gaps

    def require_mechanisms(self) -> dict[str, Mechanism]:
        if not self.mechanisms:
            message = "The graph has no parameters. Fit it to a table first."
            raise Unanswerable("NOT_FITTED", message)
        return self.mechanisms

    @property
    def fitted_dag(self) -> Bools | None:
        """The DAG that the mechanisms were fitted on. It obeys any knowledge used in learning."""
        nodes = self.graph.nodes
        if not self.mechanisms:
            return None
        return np.column_stack([np.isin(nodes, self.mechanisms[name].parents) for name in nodes])

    def columns(self, table: Table, *, allow_absent: bool) -> dict[str, str]:
        """The table's columns, each with its node."""
        nodes = [name for name in self.graph.nodes if name not in self.graph.hidden]
        found: dict[str, str] = {}
        for node in (allow_absent and list(filter(table.has, nodes))) or nodes:
            column = table.resolve(node, field="graph")
            if (other := found.setdefault(column, node)) != node:
                message = f"The nodes {listing([other, node])} both match the column "
                message += f"{quote(column)}. Rename one, or call it hidden."
                raise InvalidInput("AMBIGUOUS_NODE", message, field="graph")
        return found

    def read(self, table: Table, options: TableOptions, *, allow_absent: bool) -> Reading:
        """The table's columns, under the names of the nodes, and with any states that they know."""
        coded = self.coded(table, options.numeric)
        options = replace(options, categorical=(*options.categorical, *coded))
        return read_audited(table, options, partial(self._read, allow_absent=allow_absent))[0]

    def _read(self, table: Table, options: TableOptions, *, allow_absent: bool) -> Reading:
        columns = self.columns(table, allow_absent=allow_absent)
        known = {
            node: one for c, node in columns.items() if (one := self._as_known(table, c, node))
        }
        variables, notes = dict(known), list[Note]()
        if rest := [column for column, node in columns.items() if node not in known]:
            reading = read_variables(table, rest, options)
            reading.require([] if allow_absent else rest, "graph")
            for one in reading.variables:
                variables[columns[one.name]] = replace(one, name=columns[one.name])
            notes += reading.notes
        present = {*self.graph.hidden, *columns.values()}
        if absent := [node for node in self.graph.nodes if node not in present]:
            message = f"The table lacks {listing(absent)}, which count as hidden."
            notes.append(Note("NODES_HIDDEN", message))
        return Reading(tuple(variables.values()), {}, tuple(notes))

    def _as_known(self, table: Table, column: str, node: str) -> Variable | None:
        """The column coded with the node's fitted states, even those that this table lacks."""
        states = self.mechanisms[node].states if self.mechanisms else ()
        if not 0 < len(states) <= MAX_STATES or len(table) < MIN_ROWS:
            return None
        is_label = "NA" in states
        labels = table.labels(column, na_is_label=is_label, as_spelled=True, allow_missing=True)
        if (codes := match_levels(labels.names, states)).size and codes.min() >= 0:
            return Variable(node, np.append(codes, -1).astype(np.int8)[labels.codes], states)
        return None
