"""Groups of commands on one kind of stored thing. Each group lists by default."""

from collections.abc import Callable

import typer

from causecast.cli.invocation import ANSWER, Invocation, command
from causecast.cli.options import Name
from causecast.cli.output import say
from causecast.client import Client
from causecast.exports import Rows

MOMENT = "%Y-%m-%d %H:%M:%SZ"


def resource_group(name: str, summary: str, read: Callable[[Client], Rows]) -> typer.Typer:
    group = typer.Typer(name=name, help=summary, rich_markup_mode=None)

    @group.command("list")
    @command(ANSWER)
    def list_all(run: Invocation) -> None:
        """List them."""
        run.deliver_rows(read(run.client))

    @group.callback(invoke_without_command=True)
    @command(ANSWER)
    def default(run: Invocation, context: typer.Context) -> None:
        if context.invoked_subcommand is None:
            run.deliver_rows(read(run.client))
        else:
            # An --address before the subcommand must not leave it acting on the local store.
            given = {"address": run.address, "as_json": run.as_json, "output": run.output}
            context.default_map = {context.invoked_subcommand: given}

    return group


def add_deletion(group: typer.Typer, summary: str, delete: Callable[[Client, str], None]) -> None:
    @group.command("delete", help=summary)
    @command()
    def delete_one(run: Invocation, name: Name) -> None:
        delete(run.client, name)
        say(f"Deleted {name}.")
