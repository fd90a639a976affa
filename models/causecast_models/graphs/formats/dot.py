"""Graphviz's DOT, and dagitty's dialect of it.

pydot is not used: it cannot read `a, b -> c`, nor dagitty's arrows.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import product

from causecast_models.errors import InvalidInput, listing
from causecast_models.graphs.formats.tokens import Tokens, quoted
from causecast_models.graphs.graph import (
    ARROW,
    ARROW_BY_MARKS,
    CIRCLE,
    MAX_EDGES,
    MAX_NODES,
    TAIL,
    Edge,
    Graph,
)

HEADINGS = ("digraph", "graph", "dag", "pdag", "mag", "pag")
MAX_DEPTH = 20  # Bounds the parser's recursion.

_OPERATORS = {
    "<->": (ARROW, ARROW),
    "@->": (CIRCLE, ARROW),
    "<-@": (ARROW, CIRCLE),
    "@-@": (CIRCLE, CIRCLE),
    "->": (TAIL, ARROW),
    "<-": (ARROW, TAIL),
    "--": (TAIL, TAIL),
}
_DIRECTIONS = {"forward": (TAIL, ARROW), "back": (ARROW, TAIL)}
_DIRECTIONS |= {"none": (TAIL, TAIL), "both": (ARROW, ARROW)}
_HEADS = {"none": TAIL, "odot": CIRCLE}
_STYLES = {
    "->": "",
    "--": " [dir=none]",
    "<->": " [dir=both]",
    "o->": " [dir=both, arrowtail=odot]",
    "o-o": " [dir=both, arrowtail=odot, arrowhead=odot]",
}
_HIDDEN = ("latent", "unobserved", "l", "u")
_NUMBERED = re.compile(r"(n|node_?)?\d+", re.IGNORECASE)
_FALSE = ("false", "no", "0", "")
_WORD = r"-?(?:[\w.]|[^\x00-\x7f\s←-⇿])+"
"""Graphviz takes any character past ASCII for a letter. An arrow is surely a mistake."""

Attributes = dict[str, str]
Defaults = dict[str, Attributes]
"""For `node` and for `edge`."""


@dataclass
class _Subgraph:
    """One that has a name may be opened again, and keeps all this."""

    nodes: dict[str, None] = field(default_factory=dict)
    defaults: Defaults = field(default_factory=dict)
    children: dict[str, "_Subgraph"] = field(default_factory=dict)


def read_dot(text: str) -> Graph:
    return _Reader(text).read()


def write_dot(graph: Graph) -> Iterator[str]:
    yield "digraph {"
    yield f"  kind={graph.kind};"
    for node in graph.nodes:
        yield f"  {quoted(node)}{' [latent=true, style=dashed]' if node in graph.hidden else ''};"
    for edge in graph.edges:
        style = " [tentative=true, style=dashed]" if edge.tentative else _STYLES[edge.arrow]
        yield f"  {quoted(edge.source)} -> {quoted(edge.target)}{style};"
    yield "}"


class _Reader:
    def __init__(self, text: str) -> None:
        punctuation = "|".join([*_OPERATORS, r"[{}\[\];,=:+]"])
        self._tokens = tokens = Tokens(text, punctuation, _WORD, is_dot=True)
        self._is_strict, self._heading = tokens.accept("strict"), tokens.expect(*HEADINGS)
        self._nodes: dict[str, Attributes] = {}
        self._edges: dict[tuple[str, str, str, int], Attributes] = {}
        """By their ends, operator and number. A strict graph merges those that repeat."""
        self._settings: Attributes = {}

    def read(self) -> Graph:
        tokens = self._tokens
        if not tokens.accept("{"):
            tokens.name()
            tokens.expect("{")
        self._block(_Subgraph(), {}, 0)
        tokens.accept(";")
        if tokens:
            raise tokens.error("the file goes on after its graph")
        names = self._names()
        nodes = [(names[node], attributes) for node, attributes in self._nodes.items()]
        hidden = [n for n, its in nodes if _any(its, *_HIDDEN) or its.get("observed") in _FALSE[:3]]
        if selected := [name for name, its in nodes if _any(its, "selected", "s")]:
            why = "rows are taken to be a fair sample"
            message = f"Selection on {listing(selected)} is not supported: {why}."
            raise InvalidInput("INVALID_GRAPH_FILE", message, field="graph")
        edges = [
            self._edge(names[left], names[right], operator, attributes)
            for (left, right, operator, _), attributes in self._edges.items()
            if "invis" not in attributes.get("style", "")
        ]
        kind = "pag" if self._heading in ("mag", "pag") else self._settings.get("kind", "")
        return Graph.of(edges, names.values(), hidden, kind)

    def _names(self) -> dict[str, str]:
        """Programs number their nodes, as `0` or `n0`, and give the variable's name as the label.
        Any other node's label is only a caption."""
        names = {}
        for node, attributes in self._nodes.items():
            label = attributes.get("label", "").replace("\\N", node).strip()
            names[node] = label if label and _NUMBERED.fullmatch(node) else node
        if repeated := [name for name, uses in Counter(names.values()).items() if uses > 1]:
            message = f"Several nodes are labelled {listing(repeated)}. Give each its own label."
            raise InvalidInput("INVALID_GRAPH_FILE", message, field="graph")
        return names

    def _block(self, graph: _Subgraph, outer: Defaults, depth: int) -> None:
        """The statements up to a closing brace."""
        tokens, own = self._tokens, graph.defaults
        if depth > MAX_DEPTH:
            raise tokens.error(f"braces are nested over {MAX_DEPTH} deep")
        while not tokens.accept("}"):
            if kind := tokens.accept("node", "edge"):
                own.setdefault(kind, {}).update(self._attributes())
            elif tokens.accept("graph"):
                self._settings |= self._attributes()
            elif not tokens.accept(";", ","):
                defaults = {k: outer.get(k, {}) | own.get(k, {}) for k in ("node", "edge")}
                self._statement(graph, defaults, depth)

    def _statement(self, graph: _Subgraph, defaults: Defaults, depth: int) -> None:
        tokens = self._tokens
        groups, operators = [self._group(graph, defaults, depth)], []
        while operator := tokens.accept(*_OPERATORS):
            operators.append(operator)
            groups.append(self._group(graph, defaults, depth))
        attributes = self._attributes()
        for name in () if operators else groups[0]:
            self._nodes[name] |= attributes
        for left, operator, right in zip(groups, operators, groups[1:], strict=False):
            if len(self._edges) + len(left) * len(right) > MAX_EDGES:
                raise tokens.error(f"a graph has at most {MAX_EDGES:,} edges")
            for a, b in product(left, right):
                key = a, b, operator, 0 if self._is_strict else len(self._edges)
                self._edges[key] = self._edges.get(key, defaults["edge"]) | attributes

    def _group(self, graph: _Subgraph, defaults: Defaults, depth: int) -> Collection[str]:
        """The nodes of a subgraph, or of a list such as `a, b`. In dagitty's dialect a comma ends
        the statement instead. A setting such as `rankdir=LR` has no nodes."""
        tokens, names = self._tokens, dict[str, None]()
        if opening := tokens.accept("subgraph", "{"):
            inner = _Subgraph()
            if opening == "subgraph" and not tokens.accept("{"):
                inner = graph.children.setdefault(tokens.name(), inner)
                tokens.expect("{")
            self._block(inner, defaults, depth + 1)
            graph.nodes |= inner.nodes
            return inner.nodes
        while not names or (self._heading in ("digraph", "graph") and tokens.accept(",")):
            name = tokens.name()
            if not names and tokens.accept("="):
                self._settings[name] = tokens.name()
                break
            while tokens.accept(":"):
                tokens.name()
            self._nodes.setdefault(name, dict(defaults["node"]))
            if len(self._nodes) > MAX_NODES:
                raise tokens.error(f"a graph has at most {MAX_NODES:,} nodes")
            names[name] = graph.nodes[name] = None
        return names

    def _attributes(self) -> Attributes:
        tokens, found = self._tokens, {}
        while tokens.accept("["):
            while not tokens.accept("]"):
                if not tokens.accept(",", ";"):
                    key = tokens.name().lower()
                    value = tokens.name() if tokens.accept("=") else "true"
                    found[key] = value if key == "label" else value.lower()
        return found

    def _edge(self, left: str, right: str, operator: str, attributes: Attributes) -> Edge:
        marks, tentative = _marks(operator, attributes), _any(attributes, "tentative")
        if marks in ARROW_BY_MARKS:
            return Edge(left, right, ARROW_BY_MARKS[marks], tentative=tentative)
        if marks[::-1] in ARROW_BY_MARKS:
            return Edge(right, left, ARROW_BY_MARKS[marks[1], marks[0]], tentative=tentative)
        raise self._tokens.error("an edge with a circle and a tail is not supported")


def _any(attributes: Attributes, *flags: str) -> bool:
    return any(attributes.get(flag, "") not in _FALSE for flag in flags)


def _marks(operator: str, attributes: Attributes) -> tuple[int, int]:
    start, end = _DIRECTIONS.get(attributes.get("dir", ""), _OPERATORS[operator])
    return (
        _HEADS.get(attributes.get("arrowtail", ""), start) if start == ARROW else start,
        _HEADS.get(attributes.get("arrowhead", ""), end) if end == ARROW else end,
    )
