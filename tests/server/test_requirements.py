"""A library that only the development tools bring along is missing from a user's installation."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def distribution(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def imported(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("package", "project", "extras"),
    [
        ("client/causecast", "client", []),
        ("client/causecast", ".", []),
        ("models/causecast_models", ".", ["chronos"]),
        ("server/causecast_server", ".", ["cluster", "tracing"]),
    ],
)
def test_every_library_that_is_imported_is_required(package, project, extras):
    declared = tomllib.loads((ROOT / project / "pyproject.toml").read_text())["project"]
    requirements = list(declared["dependencies"])
    for extra in extras:
        requirements += declared["optional-dependencies"][extra]
    required = set(map(distribution, requirements))
    providers = packages_distributions() | {"chronos": ["chronos-forecasting"]}  # If not installed.

    missing = {
        name
        for name in set(imported(ROOT / package)) - sys.stdlib_module_names - {"_typeshed"}
        if not name.startswith("causecast")
        and required.isdisjoint(map(distribution, providers[name]))
    }

    assert missing == set()
