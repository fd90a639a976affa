"""The command that asks what a treatment in a forecaster's log did."""

from typing import Annotated, Any

from typer import Argument

from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, REPORT, Invocation, command
from causecast.cli.options import ModelName
from causecast.cli.studies import show
from causecast.transport.generated.impacts import ESTIMATE_LOG_IMPACT


@command(Flags(ESTIMATE_LOG_IMPACT, "treatment"), ANSWER, REPORT)
def log_impact(
    run: Invocation,
    model: ModelName,
    treatment: Annotated[str, Argument(metavar="TREATMENT", help="A type of event in the log.")],
    **options: Any,
) -> None:
    """Estimate what a treatment did in a forecaster's log."""
    show(run.client.forecaster(model).impact(treatment, **options), run)
