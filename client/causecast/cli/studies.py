"""Printing a study of any design, and the commands that list, show and delete them."""

from typing import Annotated

from typer import BadParameter, Option

from causecast.cli.groups import add_deletion, resource_group
from causecast.cli.invocation import ANSWER, REPORT, Invocation, command
from causecast.cli.options import Name
from causecast.cli.output import say, show_tables
from causecast.client import Client
from causecast.exports import Rows
from causecast.results.study import Study
from causecast.results.study_result import StudyResult
from causecast.transport.records import to_rows


def show(study: StudyResult, run: Invocation) -> None:
    if run.deliver(study.to_dict(), study.saved_rows(), study.warnings):
        say(study.headline, "bold")
        for line in study.details:
            say(line)
        show_tables(study.printed_tables())
        if study.name:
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
    run.deliver_rows(to_rows(study.matches() if matches else study.rows()))
