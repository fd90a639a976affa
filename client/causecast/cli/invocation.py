"""What commands share: the options for the server, files and output, and what those lead to."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from causecast.cli.flags import Flags
from causecast.cli.options import Text
from causecast.cli.output import note_records, say, show_table, show_warnings
from causecast.client import Client, connect
from causecast.exports import FORMATS, GEOJSON, ByColumn, Rows, save_rows, to_json
from causecast.results.forecaster import Forecaster
from causecast.results.result import Reportable
from causecast.transport.columns import Columns
from causecast.transport.records import to_columns
from causecast.transport.uploads import FILE_OPTIONS

if TYPE_CHECKING:
    import pandas as pd

Command = Callable[..., None]


def _file_option(*names: str, endings: Sequence[str], summary: str) -> Any:
    def check(path: Path | None) -> Path | None:
        """Before the work, so that none is wasted."""
        if path and path.suffix.lower() not in endings:
            raise BadParameter(f"the name must end in {', '.join(endings)}.")
        if path and not path.parent.is_dir():
            raise BadParameter(f"there is no folder {path.parent}.")
        return path

    return Option(*names, callback=check, metavar="FILE", help=summary)


_ADDRESS = Option(
    envvar="CAUSECAST_ADDRESS",
    metavar="HOST:PORT",
    help="A running server. Without one, a private server is started.",
)
_OUTPUT = _file_option("--output", "-o", endings=FORMATS, summary="Write .csv, .json or .parquet.")
_MAP_OUTPUT = _file_option(
    "--output",
    "-o",
    endings=(*FORMATS, GEOJSON),
    summary="Write .csv, .json, .parquet or .geojson.",
)
_DATE_FORMAT = Option(help="excel, unix, mmwr, week, fiscal, number, or a pattern such as %y%m%d.")
_SHAPES = Option(metavar="FILE", help="The places' shapes, as GeoJSON, for the map and .geojson.")
_REPORT = _file_option(endings=[".html", ".htm"], summary="Write a page to hand on.")


def _server(address: Annotated[Text, _ADDRESS] = None) -> None: ...


def _files(
    decimal: Annotated[Text, Option(help="'.' or ',', if numbers read both ways.")] = None,
    date_order: Annotated[Text, Option(help="dmy or mdy, if dates read both ways.")] = None,
    date_format: Annotated[Text, _DATE_FORMAT] = None,
    encoding: Annotated[Text, Option(help="Such as cp1251, if the text is not Unicode.")] = None,
) -> None: ...


def _answer(
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    output: Annotated[Path | None, _OUTPUT] = None,
) -> None: ...


def _places_answer(
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    output: Annotated[Path | None, _MAP_OUTPUT] = None,
    shapes: Annotated[Path | None, _SHAPES] = None,
) -> None: ...


def _report(report: Annotated[Path | None, _REPORT] = None) -> None: ...


FILES, ANSWER, PLACES_ANSWER, REPORT = _files, _answer, _places_answer, _report


@dataclass
class Invocation:
    address: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    as_json: bool = False
    output: Path | None = None
    report: Path | None = None
    shapes: Path | None = None
    cleanup: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def client(self) -> Client:
        file_options = {name: getattr(self, name) for name in FILE_OPTIONS}
        return self.cleanup.enter_context(connect(self.address, **file_options))

    def deliver(self, document: object, rows: Rows = (), warnings: Iterable[str] = ()) -> bool:
        """Write the file and the JSON, if asked. True if a readable version is still wanted."""
        if self.output:
            save_rows(self.output, document, rows)
        if self.as_json:
            print(to_json(document))
            return False
        show_warnings(warnings)
        return True

    def deliver_rows(self, rows: Rows, columns: Sequence[str] | None = None) -> None:
        if self.deliver(rows, rows):
            self.show_rows(rows, columns)

    def deliver_frame(
        self,
        frame: "pd.DataFrame | Columns",
        title: str,
        columns: Sequence[str],
        model: Forecaster | None = None,
    ) -> None:
        """An answer: its warnings lead, and `columns` are those worth reading. GeoJSON needs the
        `model`."""
        rows = ByColumn(to_columns(frame))
        about: Any = frame.attrs
        document: object = {**about, "warnings": note_records(about["warnings"]), "rows": rows}
        if model and self.output and self.output.suffix.lower() == GEOJSON:
            table = frame.frame() if isinstance(frame, Columns) else frame
            document = model.geojson(table, self.shapes)
        if self.deliver(document, rows, about["warnings"]):
            source = about.get("graph") or "{model}@{version}".format_map(about)
            if "last_period" in about:
                source += f", events up to {about['last_period']}"
            if "statement" in about:
                say(about["statement"], "bold")
                say()
            say(f"{title} ({source.partition('/')[2]})")
            self.show_rows(rows, columns)

    def deliver_predictions(self, frame: "pd.DataFrame", title: str) -> None:
        frame.insert(0, "row", range(1, len(frame) + 1))
        self.deliver_frame(frame, title, list(frame.columns))

    def show_rows(self, rows: Rows, columns: Sequence[str] | None = None) -> None:
        if self.output:
            say(f"Wrote {len(rows):,} rows to {self.output}.")
        else:
            show_table(rows, columns)

    def write_report(self, result: Reportable, plan: "pd.DataFrame | None" = None) -> None:
        if self.report:
            if isinstance(result, Forecaster):
                result.report(self.report, shapes=self.shapes, plan=plan)
            else:
                result.report(self.report)
            if not self.as_json:
                say(f"Wrote the report to {self.report}.")


def command(*groups: Command | Flags) -> Callable[[Command], Command]:
    """Give a command the options of these signatures too, which is where Typer reads them from.

    It is called with an `Invocation`, which takes those that are its fields, and then the rest.
    """

    def decorate(function: Command) -> Command:
        @wraps(function)
        def invoke(**given: Any) -> None:
            shared = {f.name: given.pop(f.name) for f in fields(Invocation) if f.name in given}
            for group in groups:
                if isinstance(group, Flags):
                    given = group(**given)
            with (run := Invocation(**shared)).cleanup:
                function(run, **given)

        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for source in (function, *groups, _server)
            for parameter in inspect.signature(source).parameters.values()
            if parameter.name != "run" and parameter.kind != parameter.VAR_KEYWORD
        ]
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {one.name: one.annotation for one in parameters}
        return invoke

    return decorate
