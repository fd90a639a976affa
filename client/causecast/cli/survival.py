"""The command for a study of the time to an event."""

from typing import Any

from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import File
from causecast.cli.studies import show
from causecast.v1.survival_options import ESTIMATE_SURVIVAL


@command(Flags(ESTIMATE_SURVIVAL, optional=["covariates"]), FILES, ANSWER, REPORT)
def survival(run: Invocation, table: File, **options: Any) -> None:
    """Estimate what a treatment did to the time until an event."""
    show(run.client.estimate_survival(table, **options), run)
