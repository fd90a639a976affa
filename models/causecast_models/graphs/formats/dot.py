"""Graphviz's DOT, and dagitty's dialect of it."""

from collections.abc import Iterator
from itertools import product

from causecast_models.errors import InvalidInput, listing
from causecast_models.graphs.formats.tokens import Tokens, quoted
from causecast_models.graphs.graph import (
    ARROW,
    ARROW_BY_MARKS,
    CIRCLE,
    MOST_EDGES,
    TAIL,
    Edge,
    Graph,
)

HEADINGS = ("digraph", "graph", "dag", "pdag", "mag", "pag")
DEEPEST = 20  # Bounds the parser's recursion.

_OPERATORS = {
    "<->": (ARROW, ARROW),
    "@->": (CIRCLE, ARROW),
    "<-@": (ARROW, CIRCLE),
    "@-@": (CIRCLE, CIRCLE),
    "->": (TAIL, ARROW),
    "<-": (ARROW, TAIL),
    "--": (TAIL, TAIL),
}
_DIRECTIONS = {"none": (TAIL, TAIL), "back": (ARROW, TAIL), "both": (ARROW, ARROW)}
_HEADS = {"none": TAIL, "odot": CIRCLE}
_STYLES = {
    "->": "",
    "--": " [dir=none]",
    "<->": " [dir=both]",
    "o->": " [dir=both, arrowtail=odot]",
    "o-o": " [dir=both, arrowtail=odot, arrowhead=odot]",
}
_HIDDEN = ("latent", "unobserved", "l", "u")

Attributes = dict[str, str]
Defaults = dict[str, Attributes]
"""For `node` and for `edge`."""


def read_dot(text: str) -> Graph:
    return _Reader(text).read()


def write_dot(graph: Graph) -> Iterator[str]:
    yield "digraph {"
    yield f"  kind={graph.kind};"
    for node in graph.nodes:
        yield f"  {quoted(node)}{' [latent=true, style=dashed]' if node in graph.hidden else ''};"
    for edge in graph.edges:
        yield f"  {quoted(edge.source)} -> {quoted(edge.target)}{_STYLES[edge.arrow]};"
    yield "}"


class _Reader:
    def __init__(self, text: str) -> None:
        self._tokens = Tokens(text, "|".join([*_OPERATORS, r"[{}\[\];,=:]"]), r"-?[\w.]+")
        self._nodes: dict[str, Attributes] = {}
        self._edges: list[Edge] = []
        self._settings: Attributes = {}

    def read(self) -> Graph:
        tokens = self._tokens
        tokens.accept("strict")
        heading = tokens.expect(*HEADINGS)
        if not tokens.accept("{"):
            tokens.name()
            tokens.expect("{")
        self._block({}, 0)
        tokens.accept(";")
        if tokens:
            raise tokens.error("the file goes on after its graph")
        hidden = [
            name
            for name, attributes in self._nodes.items()
            if any(attributes.get(key, "false") != "false" for key in _HIDDEN)
        ]
        if selected := [
            name for name, its in self._nodes.items() if its.keys() & {"selected", "s"}
        ]:
            message = (
                f"Selection on {listing(selected)} is not supported: rows are taken to be a "
                "fair sample."
            )
            raise InvalidInput("INVALID_GRAPH_FILE", message, field="graph")
        kind = "pag" if heading in ("mag", "pag") else self._settings.get("kind", "")
        return Graph.of(self._edges, self._nodes, hidden, kind)

    def _block(self, defaults: Defaults, depth: int) -> list[str]:
        """The statements up to a closing brace. Returns the nodes that they name."""
        tokens, named = self._tokens, []
        if depth > DEEPEST:
            raise tokens.error(f"braces are nested over {DEEPEST} deep")
        while not tokens.accept("}"):
            if kind := tokens.accept("graph", "node", "edge"):
                defaults = defaults | {kind: defaults.get(kind, {}) | self._attributes()}
            elif not tokens.accept(";", ","):
                named += self._statement(defaults, depth)
        return list(dict.fromkeys(named))

    def _statement(self, defaults: Defaults, depth: int) -> list[str]:
        tokens = self._tokens
        groups, operators = [self._group(defaults, depth)], []
        if len(groups[0]) == 1 and tokens.accept("="):
            self._settings[groups[0][0]] = tokens.name()
            return []
        while operator := tokens.accept(*_OPERATORS):
            operators.append(operator)
            groups.append(self._group(defaults, depth))
        attributes = self._attributes()
        named = [name for group in groups for name in group]
        for name in named:
            self._nodes.setdefault(name, dict(defaults.get("node", {}))).update(
                {} if operators else attributes
            )
        for left, operator, right in zip(groups, operators, groups[1:], strict=False):
            if len(self._edges) + len(left) * len(right) > MOST_EDGES:
                raise tokens.error(f"a graph has at most {MOST_EDGES:,} edges")
            if (style := defaults.get("edge", {}) | attributes).get("style") != "invis":
                marks = _marks(operator, style)
                self._edges += [self._edge(a, b, marks) for a, b in product(left, right)]
        return named

    def _group(self, defaults: Defaults, depth: int) -> list[str]:
        tokens = self._tokens
        if tokens.accept("subgraph"):
            tokens.skip_past("{")
        elif not tokens.accept("{"):
            name = tokens.name()
            while tokens.accept(":"):
                tokens.name()
            return [name]
        return self._block(defaults, depth + 1)

    def _attributes(self) -> Attributes:
        tokens, found = self._tokens, {}
        while tokens.accept("["):
            while not tokens.accept("]"):
                if not tokens.accept(",", ";"):
                    key = tokens.name().lower()
                    found[key] = tokens.name().lower() if tokens.accept("=") else "true"
        return found

    def _edge(self, left: str, right: str, marks: tuple[int, int]) -> Edge:
        if marks in ARROW_BY_MARKS:
            return Edge(left, right, ARROW_BY_MARKS[marks])
        if marks[::-1] in ARROW_BY_MARKS:
            return Edge(right, left, ARROW_BY_MARKS[marks[1], marks[0]])
        raise self._tokens.error("an edge with a circle and a tail is not supported")


def _marks(operator: str, attributes: Attributes) -> tuple[int, int]:
    start, end = _DIRECTIONS.get(attributes.get("dir", ""), _OPERATORS[operator])
    if attributes.get("dir") == "forward":
        start, end = TAIL, ARROW
    return (
        _HEADS.get(attributes.get("arrowtail", ""), start) if start == ARROW else start,
        _HEADS.get(attributes.get("arrowhead", ""), end) if end == ARROW else end,
    )
