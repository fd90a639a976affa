"""Adding a file, and reading it."""

import re
import tempfile
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from starlette.responses import Response

from causecast.errors import Error
from causecast.transport.uploads import FILE_OPTIONS, Dataset
from causecast.web.remedies import FILE_KEYWORDS, finding, remedies
from causecast.web.visits import Visit, address, go_to

MAX_FILE_BYTES = 2**31
"""The server's default limit. A lower one is the server's to apply."""
_described: dict[object, pd.DataFrame] = {}


def start(visit: Visit, error: Error | None = None) -> Response:
    tables = sorted(visit.client.datasets(), key=lambda one: one.create_time, reverse=True)
    choices = remedies(error, FILE_KEYWORDS) if error else []
    words = error and finding(error, choices)
    return visit.page("start.html", error, tables=tables, choices=choices, finding=words)


def upload(visit: Visit) -> Response:
    """The file is the body. One that reads two ways is not kept, but asked about, while the browser
    still holds it."""
    client, query = visit.client, visit.query
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", query.get("file", "").partition(".")[0]).strip("-_")
    options: dict[str, Any] = {name: query.get(name) for name in FILE_OPTIONS}
    try:
        with tempfile.TemporaryDirectory(prefix="causecast-") as folder:
            with (path := Path(folder, "file")).open("wb") as file:
                file.writelines(visit.body(MAX_FILE_BYTES))
            sheet = f"#{query['sheet']}" if query.get("sheet") else ""
            taken = [one.name.partition("/")[2] for one in client.datasets()]
            table = client.upload(f"{path}{sheet}", unused(stem[:40] or "table", taken), **options)
        for problem in describe(visit, table).problem:
            if remedies(refusal := Error.invalid("UNREADABLE_FILE", problem), FILE_KEYWORDS):
                client.delete_dataset(table.name)
                raise refusal
    except Error as error:
        return start(visit, error)
    return go_to(address("start", table.name.partition("/")[2]))


def describe(visit: Visit, table: Dataset) -> pd.DataFrame:
    """The latest answer is kept, as each step of the form shows it and a large table is slow."""
    key = table.name, table.create_time
    if (reading := _described.get(key)) is None:
        _described.clear()
        reading = _described[key] = visit.client.describe(table)
    return reading


def unused(name: str, taken: Collection[str]) -> str:
    names = (f"{name}-{copy}" if copy > 1 else name for copy in count(1))
    return next(one for one in names if one not in taken)


def remove(visit: Visit) -> Response:
    visit.client.delete_dataset(visit.name)
    _described.clear()
    return go_to("/start")
