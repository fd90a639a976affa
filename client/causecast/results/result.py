"""What every result shares: its message, its warnings and, for most, a report."""

import html
import re
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from causecast.arguments import File
from causecast.errors import to_notes
from causecast.exports import save
from causecast.transport.connection import Connection
from causecast.transport.jobs import Job
from causecast.transport.records import to_record

RESULTS: dict[type, Callable[[Connection, Any], Any]] = {}
"""For each class of message, the class or function that wraps it as a result."""


def to_result(connection: Connection, message: Any) -> Any:
    return RESULTS[type(message)](connection, message)


def to_job(connection: Connection, operation: Any) -> Job[Any]:
    return Job(connection, operation, lambda message: to_result(connection, message))


class Result:
    """`class Graph(Result, message=pb.Graph)` makes a `Graph` of any such message that a job
    ends with."""

    def __init_subclass__(cls, message: type | None = None) -> None:
        if message:
            RESULTS[message] = cls

    def __init__(self, connection: Connection, message: Any) -> None:
        self._connection, self._message = connection, message
        self.warnings = to_notes(message.warnings)

    def __repr__(self) -> str:
        return "\n".join([*(f"Warning: {note}" for note in self.warnings), self.headline])

    @property
    def headline(self) -> str:
        """The answer as it is printed for the analyst."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        return to_record(self._message)


class Report(str):
    """A whole page of HTML."""

    def __repr__(self) -> str:
        return f"<Report of {len(self):,} characters>"

    def _repr_html_(self) -> str:
        style = "width:100%;height:48em;border:0"
        return (
            f'<iframe sandbox="allow-scripts" style="{style}" '
            f'srcdoc="{html.escape(self)}"></iframe>'
        )


class Reportable(Result):
    """Its pages come from the module of `causecast.reports` that is named after its class."""

    def report(self, path: File | None = None) -> Report:
        """One self-contained page. It is written to `path`, if given, and shows in a notebook."""
        return self._report(path)

    def _report(self, path: File | None, **extras: object) -> Report:
        page = Report(_render("page.html", *self._report_module().compose(self, **extras)))
        if path is not None:
            save(path, page.encode())
        return page

    def _repr_html_(self) -> str:
        return _render("notebook.html", self._report_module().summarise(self))

    def _report_module(self) -> ModuleType:
        name = re.sub(r"\B(?=[A-Z])", "_", type(self).__name__).lower()
        return import_module(f"causecast.reports.{name}")


def _render(template: str, *parts: object) -> str:
    return str(import_module("causecast.reports.page").render(template, *parts))
