"""A command for each design of study that the contract declares."""

from typing import Any

from causecast.calls.generated import COMMANDS
from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, FILES, REPORT, Command, Invocation, command
from causecast.cli.options import File
from causecast.cli.studies import show
from causecast.transport.options import RequestOptions


def _command(name: str, method: str, options: RequestOptions, summary: str) -> Command:
    def run_study(run: Invocation, table: File, **given: Any) -> None:
        show(getattr(run.client, method)(table, **given), run)

    run_study.__name__, run_study.__doc__ = name, summary
    return command(Flags(options), FILES, ANSWER, REPORT)(run_study)


commands = [_command(*declared) for declared in COMMANDS]
