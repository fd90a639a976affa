"""Each module here may define `COVERAGE` and `SPEED`, which map the names of its cases to them.

A case of coverage takes a numpy generator, simulates a table, and returns whether the interval
covered: a bool, a share, or None if the study was refused. It may also return a mapping of
several such measures. A case of speed is a `Race`.
"""

import importlib
import pkgutil
from collections.abc import Sequence
from typing import Any


def find(kind: str, wanted: Sequence[str]) -> dict[str, Any]:
    """The cases whose names, "module: case", contain any of `wanted`, or all of them."""
    cases = {}
    for module in pkgutil.iter_modules(__path__):
        own = getattr(importlib.import_module(f"{__name__}.{module.name}"), kind, {})
        cases |= {f"{module.name}: {name}": case for name, case in own.items()}
    return {
        name: one for name, one in cases.items() if any(part in name for part in wanted or [""])
    }
