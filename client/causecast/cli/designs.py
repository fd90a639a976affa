"""The commands for a treatment that has several arms, or comes in amounts."""

from typing import Any

from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import File
from causecast.cli.studies import show
from causecast.v1.arms_options import ESTIMATE_ARMS
from causecast.v1.doses_options import ESTIMATE_DOSE_RESPONSE


@command(Flags(ESTIMATE_ARMS, optional=["outcome", "covariates", "control"]), FILES, ANSWER, REPORT)
def arms(run: Invocation, table: File, **options: Any) -> None:
    """Compare several treatments with a control, from a table."""
    show(run.client.estimate_arms(table, **options), run)


@command(Flags(ESTIMATE_DOSE_RESPONSE, optional=["outcome", "covariates"]), FILES, ANSWER, REPORT)
def dose_response(run: Invocation, table: File, **options: Any) -> None:
    """Estimate how an outcome depends on a treatment's amount, from a table."""
    show(run.client.estimate_dose_response(table, **options), run)
