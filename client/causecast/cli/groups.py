"""Groups of commands on one kind of stored thing. Each group lists by default."""

from collections.abc import Callable

import typer

from causecast.cli.invocation import ANSWER, Command, Invocation, command
from causecast.cli.options import Name
from causecast.cli.output import say
from causecast.client import Client
from causecast.exports import Rows

MOMENT = "%Y-%m-%d %H:%M:%SZ"


def resource_group(
    name: str, summary: str, read: Callable[..., Rows], *filters: Command
) -> typer.Typer:
    """`read` is given the client, and the options of `filters` as keywords."""
    group = typer.Typer(name=name, help=summary, rich_markup_mode=None)

    @group.command("list")
    @command(*filters, ANSWER)
    def list_all(run: Invocation, **wanted: object) -> None:
        """List them."""
        run.deliver_rows(read(run.client, **wanted))

    @group.callback(invoke_without_command=True)
    @command(*filters, ANSWER)
    def default(run: Invocation, context: typer.Context, **wanted: object) -> None:
        if context.invoked_subcommand is None:
            run.deliver_rows(read(run.client, **wanted))
        else:
            # An --address before the subcommand must not leave it acting on the local store.
            given = {"address": run.address, "as_json": run.as_json, "output": run.output}
            context.default_map = {context.invoked_subcommand: given | wanted}

    return group


def add_deletion(group: typer.Typer, summary: str, delete: Callable[[Client, str], None]) -> None:
    @group.command("delete", help=summary)
    @command()
    def delete_one(run: Invocation, name: Name) -> None:
        delete(run.client, name)
        say(f"Deleted {name}.")
