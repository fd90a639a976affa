"""Printing a study of any design, and the commands that list, show and delete them."""

from functools import singledispatch
from typing import Annotated, Any

from typer import BadParameter, Option

from causecast.cli.groups import add_deletion, resource_group
from causecast.cli.invocation import ANSWER, REPORT, Invocation, command
from causecast.cli.options import Name
from causecast.cli.output import say, show_table, show_tables
from causecast.client import Client
from causecast.exports import Rows
from causecast.records import to_rows
from causecast.study import Study


@singledispatch
def show(study: Any, run: Invocation) -> None:
    """Print a `StudyResult`. A design that prints in its own way registers its function."""
    record = study.to_dict()
    summary = {name: value for name, value in record.items() if not isinstance(value, list | dict)}
    summary["warnings"] = " ".join(study.warnings)
    rows = record[next(iter(study.TABLES))] if study.TABLES else [summary]
    if run.deliver(record, rows, study.warnings):
        say(study.headline, "bold")
        for line in study.details:
            say(line)
        show_tables(study.printed_tables())
        say()
        say(f"Stored as {study.name}.")
    run.write_report(study)


def _listing(client: Client) -> Rows:
    fields = ("name", "treatment", "outcome", "method", "estimand", "estimate", "ci_low", "ci_high")
    return [
        {field: getattr(study, field, None) for field in fields} | {"kind": type(study).__name__}
        for study in client.studies()
    ]


studies = resource_group("studies", "List, show and delete studies.", _listing)
add_deletion(studies, "Delete a study.", Client.delete_study)


@studies.command("show")
@command(ANSWER, REPORT)
def show_stored(run: Invocation, name: Name) -> None:
    """Print a study again."""
    show(run.client.study(name), run)


@studies.command("rows")
@command(ANSWER)
def study_rows(
    run: Invocation,
    name: Name,
    matches: Annotated[bool, Option("--matches", help="Give the matched sets instead.")] = False,
) -> None:
    """Give each row's score and weight."""
    if not isinstance(study := run.client.study(name), Study):
        raise BadParameter("only a study of one binary treatment keeps its rows.")
    rows = to_rows(study.matches() if matches else study.rows())
    if run.deliver(rows, rows):
        say(f"Wrote {len(rows):,} rows to {run.output}.") if run.output else show_table(rows)
