"""The command for a study with instruments."""

from typing import Any

from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import File
from causecast.cli.studies import show
from causecast.v1.instruments_options import ESTIMATE_WITH_INSTRUMENT

FLAGS = Flags(ESTIMATE_WITH_INSTRUMENT, optional=["outcome", "instruments", "covariates"])


@command(FLAGS, FILES, ANSWER, REPORT)
def instrument(run: Invocation, table: File, **options: Any) -> None:
    """Estimate what a treatment did, from instruments that moved it."""
    show(run.client.estimate_with_instrument(table, **options), run)
