"""What a server keeps in memory, up to a number of bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from typing import Generic, TypeVar

Value = TypeVar("Value")

SMALL_SHARE = 8
"""Graphs, networks and effect models each get one part in this many of `cache_bytes`. Forecasters,
with their logs, get the rest."""
BYTES_PER_OBJECT = 100
"""Roughly what Python takes for a short string or a small object."""


class SizedCache(Generic[Value]):
    """Drops what was used least recently. The latest entry stays, however large it is, or every
    call about it would load it again."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._held = capacity, 0
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def load(self, key: Hashable, read: Callable[[], Value]) -> Value:
        if (value := self.get(key)) is None:
            self.put(key, value := read(), size_of(value))
        return value

    def put(self, key: Hashable, value: Value, size: int) -> None:
        with self._lock:
            self._held += size - self._entries.pop(key, (value, 0))[1]
            self._entries[key] = value, size
            while self._held > self._capacity and len(self._entries) > 1:
                self._held -= self._entries.popitem(last=False)[1][1]


def size_of(root: object) -> int:
    """About how many bytes an object holds in arrays, through its attributes and containers."""
    seen, pending, size = set(), [root], 0
    while pending:
        if id(item := pending.pop()) in seen:
            continue
        seen.add(id(item))
        size += BYTES_PER_OBJECT
        if isinstance(own := getattr(item, "nbytes", None), int):
            size += own
        elif isinstance(item, str | bytes):
            size += len(item)
        elif isinstance(item, tuple | list) and item and isinstance(item[0], str):
            size += BYTES_PER_OBJECT * len(item)
        elif isinstance(item, tuple | list):
            pending += item
        elif isinstance(item, Mapping):
            pending += item.values()
        elif not callable(item):
            pending += getattr(item, "__dict__", {}).values()
    return size
