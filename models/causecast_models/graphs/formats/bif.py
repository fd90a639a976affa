"""The Bayesian Interchange Format: a DAG of categories with their probabilities.

BIF has no way to say that a direction is not known. A comment says so, which other programs skip.
"""

import json
import math
import re
from collections.abc import Iterator

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.errors import InvalidInput, Unanswerable, listing, quote
from causecast_models.graphs.formats.tokens import Tokens, quoted
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.mechanisms.mechanism import Mechanism, ProbabilityTable
from causecast_models.progress import checkpoint

_WORD = r'(?:[^\s,;(){}\[\]|"/]|/(?![/*]))+'
_OPEN = "// The direction of this edge is not known, and is only chosen below: "
_KIND = "// The graph with those edges undirected is of the kind: "


def read_bif(text: str) -> tuple[Graph, dict[str, Mechanism]]:
    tokens = Tokens(text, r"[,;(){}\[\]|]", _WORD)
    states: dict[str, tuple[str, ...]] = {}
    mechanisms: dict[str, Mechanism] = {}
    while tokens:
        block = tokens.expect("network", "variable", "probability")
        if block == "network":
            tokens.skip_past("}")
        elif block == "variable":
            if (name := tokens.name()) in states:
                raise tokens.error(f"{quote(name)} is declared twice")
            states[name] = _read_states(tokens)
        else:
            tokens.expect("(")
            family = _names(tokens, ")")
            if not family or len(set(family)) < len(family) or family[0] in mechanisms:
                raise tokens.error("each variable has one block, which names each parent once")
            if undeclared := [name for name in family if name not in states]:
                raise tokens.error(f"{listing(undeclared)} must be declared first")
            name, *parents = family
            table = _read_table(tokens, name, [states[p] for p in parents], states[name])
            mechanisms[name] = Mechanism(tuple(parents), states[name], ProbabilityTable(table))
    if bare := [name for name in states if name not in mechanisms]:
        raise InvalidInput("INVALID_GRAPH_FILE", f"No probabilities are given for {listing(bare)}.")
    comments = set(text.splitlines())
    arcs = (Edge(parent, name) for name, one in mechanisms.items() for parent in one.parents)
    edges = [next((e for e in _openings(arc) if _comment(e) in comments), arc) for arc in arcs]
    return Graph.of(edges, states, kind="cpdag" if _KIND + "cpdag" in comments else ""), mechanisms


def _openings(arc: Edge) -> list[Edge]:
    a, b = arc.source, arc.target
    return [Edge(a, b, "--"), Edge(b, a, "--"), Edge(a, b, tentative=True)]


def _comment(edge: Edge) -> str:
    return f"{_OPEN}{json.dumps(edge.source)} {edge.arrow} {json.dumps(edge.target)}"


def write_bif(graph: Graph, mechanisms: dict[str, Mechanism]) -> Iterator[str]:
    if comments := [_comment(edge) for edge in graph.edges if edge.is_open]:
        yield from (*comments, _KIND + graph.kind)
    yield "network unknown {\n}"
    for name, one in mechanisms.items():
        yield f"variable {_spell(name)} {{"
        yield f"  type discrete [ {len(one.states)} ] {{ {_spell(*one.states)} }};\n}}"
    for name, one in mechanisms.items():
        if one.table is None:
            message = f"BIF holds only categories, and {quote(name)} or a parent is a number."
            raise Unanswerable("NOT_DISCRETE", f"{message} Use DOT.")
        given = f" | {_spell(*one.parents)}" if one.parents else ""
        yield f"probability ( {_spell(name)}{given} ) {{"
        for cell in np.ndindex(one.table.probabilities.shape[:-1]):
            checkpoint()
            states = (mechanisms[p].states[s] for p, s in zip(one.parents, cell, strict=True))
            row = ", ".join(map(repr, one.table.probabilities[cell].tolist()))
            yield f"  ({_spell(*states)}) {row};" if cell else f"  table {row};"
        yield "}"


def _spell(*names: str) -> str:
    return ", ".join(name if re.fullmatch(_WORD, name) else quoted(name) for name in names)


def _names(tokens: Tokens, end: str) -> list[str]:
    names = []
    while not tokens.accept(end):
        if not tokens.accept(",", "|"):
            names.append(tokens.name())
    return names


def _read_states(tokens: Tokens) -> tuple[str, ...]:
    states: list[str] = []
    tokens.expect("{")
    while not tokens.accept("}"):
        if tokens.expect("type", "property") == "type":
            tokens.expect("discrete")
            tokens.skip_past("{")
            states = _names(tokens, "}")
            tokens.accept(";")
        else:
            tokens.skip_past(";")
    if not 0 < len(states) == len(set(states)):
        raise tokens.error("a variable needs states, each named once")
    return tuple(states)


def _read_table(
    tokens: Tokens, name: str, parents: list[tuple[str, ...]], states: tuple[str, ...]
) -> Floats:
    shape = (*map(len, parents), len(states))
    ProbabilityTable.check_size(name, math.prod(shape))
    table, default = np.full(shape, np.nan), np.full(len(states), np.nan)
    tokens.expect("{")
    while not tokens.accept("}"):
        entry = tokens.expect("(", "table", "default", "property")
        if entry == "property":
            tokens.skip_past(";")
        elif entry == "default":
            default = _numbers(tokens, len(states))
        elif entry == "table":
            # The variable's own state changes slowest.
            table = np.moveaxis(_numbers(tokens, table.size).reshape(shape[-1], *shape[:-1]), 0, -1)
        else:
            given = _names(tokens, ")")
            if len(given) != len(parents) or any(map(lambda s, p: s not in p, given, parents)):
                raise tokens.error(f"{listing(given)} are not states of the parents, in order")
            table[tuple(map(tuple.index, parents, given))] = _numbers(tokens, len(states))
    table = np.where(np.isnan(table), default, table)
    totals = table.sum(axis=-1, keepdims=True)
    if not ((table >= 0).all() and (np.abs(totals - 1) < 0.02).all()):
        raise tokens.error(f"{quote(name)} needs probabilities that sum to 1 for every case")
    return np.asarray(table / totals)


def _numbers(tokens: Tokens, count: int) -> Floats:
    try:
        return np.array(_names(tokens, ";"), float).reshape(count)
    except ValueError:
        raise tokens.error(f"{count:,} numbers were expected") from None
