"""What an expert knows before the search, and the rules that this sets it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import (
    InvalidInput,
    check_choice,
    check_range,
    invalid_option,
    listing,
    quote,
)
from causecast_models.graphs.graph import Edge, closure
from causecast_models.tables.names import find


@dataclass(frozen=True)
class Knowledge:
    required: tuple[Edge, ...] = ()
    """An arc, or with `--` an edge in either direction."""
    forbidden: tuple[Edge, ...] = ()
    """One direction, or with `--` both."""
    tiers: tuple[tuple[str, ...], ...] = ()
    """No variable is an ancestor of one in an earlier tier."""
    initial: tuple[Edge, ...] = ()
    connected: bool = False
    targets: tuple[str, ...] = ()
    target_rate: float = 2
    """The targets' BIC penalty is divided by this."""

    def __post_init__(self) -> None:
        check_range("target_rate", self.target_rate, 2, 30)
        for option in ("required", "forbidden", "initial"):
            for edge in getattr(self, option):
                check_choice(option, edge.arrow, ("->",) if option == "initial" else ("->", "--"))

    @property
    def names(self) -> set[str]:
        edges = (*self.required, *self.forbidden, *self.initial)
        ends = {end for edge in edges for end in (edge.source, edge.target)}
        return ends.union(self.targets, *self.tiers)


@dataclass(frozen=True)
class Rules:
    """Knowledge as constraints on the variables' positions. Each matrix is [source, target]."""

    required: Bools
    adjacent: Bools
    """Pairs that are joined one way or the other, those of `required` included."""
    banned: Bools
    precedes: Bools
    """The target is never an ancestor of the source."""
    initial: Bools
    discounts: Floats
    """[node]: what its score's penalty is divided by."""

    @classmethod
    def of(cls, knowledge: Knowledge, names: Sequence[str]) -> "Rules":
        """Raises if the statements cannot all hold."""
        statements = _Statements(names)
        statements.forbid(knowledge.forbidden)
        statements.order(knowledge.tiers)
        statements.require(knowledge.required)
        precedes = statements.precedence()
        initial = statements.start_from(knowledge.initial)
        banned = statements.matrix(statements.forbidden) | precedes.T
        np.fill_diagonal(banned, True)
        if knowledge.connected:
            _check_connectable(~(banned & banned.T), names)
        discounts = np.ones(len(names))
        targets = [statements.find(name, "targets") for name in knowledge.targets]
        discounts[targets] = knowledge.target_rate
        adjacent = statements.matrix(statements.adjacent)
        required = adjacent & precedes
        return cls(required, adjacent | adjacent.T, banned, precedes, initial, discounts)


class _Statements:
    """Each fact is kept with the words that state it, so that a clash can be named."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.forbidden: dict[tuple[int, int], str] = {}
        self.adjacent: set[tuple[int, int]] = set()
        self._before: nx.DiGraph[int] = nx.DiGraph()

    def find(self, name: str, field: str) -> int:
        return find(name, self.names, "column", field=field)

    def matrix(self, pairs: Iterable[tuple[int, int]]) -> Bools:
        matrix = np.zeros((len(self.names),) * 2, bool)
        for pair in pairs:
            matrix[pair] = True
        return matrix

    def forbid(self, edges: Sequence[Edge]) -> None:
        for edge in edges:
            for pair in self._ways(edge, "forbidden"):
                self.forbidden[pair] = f"forbidden {edge}"

    def order(self, tiers: Sequence[Sequence[str]]) -> None:
        """A dummy node (numbered below 0) stands between each two tiers, to keep the arcs few."""
        for gap, (earlier, later) in enumerate(pairwise(filter(None, tiers)), 1):
            for name in earlier:
                words = f"{quote(name)} in tier {gap}"
                self._before.add_edge(self.find(name, "tiers"), -gap, words=words)
            for name in later:
                words = f"{quote(name)} in tier {gap + 1}"
                self._before.add_edge(-gap, self.find(name, "tiers"), words=words)

    def require(self, edges: Sequence[Edge]) -> None:
        for edge in edges:
            ways = self._ways(edge, "required")
            bans = [self.forbidden[way] for way in ways if way in self.forbidden]
            left = [way for way in ways if way not in self.forbidden]
            if not left:
                raise _clash(f"required {edge}", *bans)
            self.adjacent.update(left)
            if len(left) == 1:
                self._before.add_edge(*left[0], words="; ".join([f"required {edge}", *bans]))

    def start_from(self, edges: Sequence[Edge]) -> Bools:
        pairs = [self._ways(edge, "initial")[0] for edge in edges]
        for edge, pair in zip(edges, pairs, strict=True):
            if pair in self.forbidden:
                raise _clash(f"initial {edge}", self.forbidden[pair])
            self._before.add_edge(*pair, words=f"initial {edge}")
        self.precedence()
        return self.matrix(pairs)

    def precedence(self) -> Bools:
        if not nx.is_directed_acyclic_graph(self._before):
            cycle = nx.find_cycle(self._before)
            raise _clash(*(self._before[a][b]["words"] for a, b, *_ in cycle))
        count = len(self.names)
        arcs = np.zeros((count - min([0, *self._before]),) * 2, bool)
        for pair in self._before.edges:
            arcs[pair] = True
        return closure(arcs)[:count, :count]

    def _ways(self, edge: Edge, field: str) -> list[tuple[int, int]]:
        a, b = self.find(edge.source, field), self.find(edge.target, field)
        if a == b:
            raise invalid_option(field, f"has {edge}, which joins a variable to itself")
        return [(a, b)] if edge.arrow == "->" else [(a, b), (b, a)]


def _check_connectable(joinable: Bools, names: Sequence[str]) -> None:
    parts = sorted(nx.connected_components(nx.from_numpy_array(joinable)), key=len)
    if len(parts) > 1:
        cut_off = listing(names[node] for node in sorted(parts[0]))
        raise _clash("connected", f"every edge from {cut_off} to the rest is ruled out")


def _clash(*statements: str) -> InvalidInput:
    message = f"These cannot all hold: {'; '.join(dict.fromkeys(statements))}."
    return InvalidInput("CONTRADICTORY_KNOWLEDGE", message, field="knowledge")
