"""Graphs, edges and knowledge as Python users write them."""

import os
import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from causecast.arguments import File, Names, reject_unknown, texts
from causecast.errors import Error
from causecast.transport.connection import resource
from causecast.transport.sources import content, split_sheet
from causecast.v1 import graphs_pb2 as pb

MAX_FILE_BYTES = 3 * 2**20
_ARROW = re.compile(r"\s*(<-+>|(?<=\s)o-[o>]|-+>|<-+|--+|[→←↔])\s*")
_SPELLINGS = {"→": "->", "←": "<-", "↔": "<->"}

Edges = str | Iterable[str | Sequence[object]]
"""Each a pair, or text such as `a -> b`, `a -- b` or `a -> b <- c`."""
GraphLike = Any
"""A stored graph or its name, a file, dagitty's text, edges, their frame or a networkx graph."""


def read_knowledge(path: File, keywords: Collection[str]) -> dict[str, Any]:
    try:
        filed = tomllib.loads(bytes(content(path)).decode("utf-8-sig"))
    except ValueError as error:
        message = f'{path} is not UTF-8 TOML, as in required = ["a -> b"]: {error}.'
        raise Error.invalid("UNREADABLE_FILE", message, "knowledge") from None
    filed = {key.lower(): value for key, value in filed.items()}
    reject_unknown(filed, keywords)
    return filed


def to_tiers(tiers: Iterable[Names] | None) -> list[pb.Tier]:
    if not isinstance(tiers or (), Iterable) or isinstance(tiers, str):
        raise Error.invalid("INVALID_OPTION", "tiers is a list of lists of names.", "tiers")
    return [pb.Tier(names=texts(tier)) for tier in tiers or ()]


def graph_source(graph: GraphLike, hidden: Names | None = None) -> pb.GraphSource:
    if hasattr(graph, "resource_name"):
        return pb.GraphSource(name=graph.resource_name, hidden=texts(hidden))
    if isinstance(graph, str) and not os.path.exists(os.path.expanduser(graph)):  # noqa: PTH110, PTH111
        if "{" in graph:
            return pb.GraphSource(file=graph.encode(), hidden=texts(hidden))
        if _ARROW.search(graph):
            graph = re.split(r"[;,\n]", graph)
        elif not Path(graph.partition("#")[0]).suffix[1:].isalpha() or graph.startswith("graphs/"):
            return pb.GraphSource(name=resource("graphs", graph), hidden=texts(hidden))
    if isinstance(graph, str | os.PathLike) or hasattr(graph, "columns"):
        graph, sheet = split_sheet(graph)
        if len(data := content(graph)) > MAX_FILE_BYTES:
            raise Error.invalid(
                "FILE_TOO_LARGE", "A graph's file is up to 3 MiB; gzip it.", "graph"
            )
        return pb.GraphSource(file=bytes(data) or b"\n", sheet=sheet, hidden=texts(hidden))
    pair = "--" if hasattr(graph, "is_directed") and not graph.is_directed() else "->"
    return pb.GraphSource(
        edges=to_edges(getattr(graph, "edges", graph), "graph", pair),
        nodes=texts(getattr(graph, "nodes", None)),
        hidden=texts(hidden),
    )


def to_edges(given: Edges | None, option: str, pair: str = "->") -> Iterator[pb.Edge]:
    if rows := getattr(given, "itertuples", None):
        given = [row[:2] for row in rows(index=False)]
    for item in [given] if isinstance(given, str | int | float) else () if given is None else given:
        if isinstance(item, str):
            parts = _ARROW.split(item.strip())
        else:
            ends = texts(item)
            parts = [ends[0], ends[2] if ends[2:] else pair, ends[1]] if 2 <= len(ends) <= 3 else []
        if parts != [""] and (len(parts) < 3 or not all(parts)):
            message = f"In {option}, {item!r} is not an edge such as 'a -> b' or ('a', 'b')."
            raise Error.invalid("INVALID_OPTION", message, option)
        for left, typed, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
            arrow = _SPELLINGS.get(typed) or re.sub("-+", "-" if typed.strip("-") else "--", typed)
            source, target = (right, left) if arrow == "<-" else (left, right)
            yield pb.Edge(source=source, target=target, arrow="->" if arrow == "<-" else arrow)
