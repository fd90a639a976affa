"""The commands that ask what a past intervention did."""

from typing import Annotated, Any

from typer import Argument, Option

from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import File, ModelName
from causecast.cli.output import say, show_table
from causecast.impact import Impact
from causecast.v1.impacts_options import ESTIMATE_IMPACT

NEAREST_PERIODS = 12
"""The event study is printed this far each way. The JSON and the report have all of it."""


@command(Flags(ESTIMATE_IMPACT), FILES, ANSWER, REPORT)
def impact(run: Invocation, table: File, **options: Any) -> None:
    """Estimate what an intervention did, from units followed over time."""
    show_impact(run.client.estimate_impact(table, **options), run)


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
    show_impact(found, run)


def show_impact(found: Impact, run: Invocation) -> None:
    record = found.to_dict()
    if run.deliver(record, record["path"], found.warnings):
        say(found.verdict, "bold")
        for line in (*found.evidence, found.in_total, found.design):
            say(line)
        say()
        say("By period since treatment began, with a band that holds in all periods", "bold")
        show_table(
            [row for row in record["by_period"] if abs(row["period"]) <= NEAREST_PERIODS],
            ["period", "units", "estimate", "band_low", "band_high"],
        )
        if found.name:
            say()
            say(f"Stored as {found.name}.")
    run.write_report(found)
