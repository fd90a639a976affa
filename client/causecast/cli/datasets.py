"""The commands on stored tables."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option

from causecast.cli.groups import MOMENT, add_deletion, resource_group
from causecast.cli.invocation import ANSWER, FILES, Invocation, command
from causecast.cli.options import File, Name, Text
from causecast.cli.output import note_records, say
from causecast.client import Client
from causecast.transport.records import to_rows
from causecast.transport.uploads import Dataset


def _row(dataset: Dataset) -> dict[str, Any]:
    created = dataset.create_time.strftime(MOMENT)
    return asdict(dataset) | {"columns": len(dataset.columns), "create_time": created}


datasets = resource_group(
    "datasets",
    "Describe, upload, list and delete tables.",
    lambda client: list(map(_row, client.datasets())),
)
add_deletion(datasets, "Delete a table.", Client.delete_dataset)


@datasets.command()
@command(FILES, ANSWER)
def describe(run: Invocation, table: File) -> None:
    """Show how each column would be read, before anything is fitted."""
    frame = run.client.describe(table)
    rows, about = to_rows(frame), frame.attrs
    problems = [row["problem"] for row in rows if row["problem"]]
    document = about | {"warnings": note_records(about["warnings"]), "columns": rows}
    if run.deliver(document, rows, [*problems, *about["warnings"]]):
        size = f"{about['row_count']:,} rows and {len(rows):,} columns"
        say(f"{size}, read as {about['format']}", "bold")
        run.show_rows(rows, ["name", "type", "missing", "distinct", "summary"])


@datasets.command()
@command(FILES, ANSWER)
def upload(
    run: Invocation,
    file: Annotated[str, Argument(metavar="FILE")],
    name: Annotated[Text, Option(help="Then use datasets/NAME wherever a file goes.")] = None,
) -> None:
    """Store a table."""
    _show(run, run.client.upload(file, name))


@datasets.command()
@command(ANSWER)
def show(run: Invocation, name: Name) -> None:
    """Give a stored table's size and columns."""
    _show(run, run.client.dataset(name))


def _show(run: Invocation, dataset: Dataset) -> None:
    if run.deliver(asdict(dataset), [_row(dataset)]):
        say(f"{dataset.name}: {dataset.rows:,} rows of {', '.join(dataset.columns)}")
