"""The command that asks what a treatment in a forecaster's log did."""

from typing import Annotated

from typer import Argument, Option

from causecast.cli.invocation import ANSWER, REPORT, Invocation, command
from causecast.cli.options import ModelName
from causecast.cli.studies import show


@command(ANSWER, REPORT)
def log_impact(
    run: Invocation,
    model: ModelName,
    treatment: Annotated[str, Argument(metavar="TREATMENT", help="A type of event in the log.")],
    carryover: Annotated[
        int | None, Option(help="Periods after a spell in which it may still act.  [default: 1]")
    ] = None,
    anticipation: Annotated[
        int | None, Option(help="Periods before a spell in which places may react to it.")
    ] = None,
    level: Annotated[float | None, Option(help="The level of intervals.  [default: 0.95]")] = None,
) -> None:
    """Estimate what a treatment did in a forecaster's log."""
    found = run.client.forecaster(model).impact(
        treatment, carryover=carryover, anticipation=anticipation, level=level
    )
    show(found, run)
