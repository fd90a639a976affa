"""The commands that retrain a forecaster and judge the new version."""

from typing import Annotated, Any

from typer import Argument, Option

from causecast.cli.flags import Flags
from causecast.cli.forecasting import Wait, follow
from causecast.cli.invocation import ANSWER, REPORT, Invocation, command
from causecast.cli.options import ModelName, Text
from causecast.cli.output import say, show_tables
from causecast.results.forecaster import some_leads
from causecast.transport.generated.forecasts import RETRAIN_FORECASTER


@command(Flags(RETRAIN_FORECASTER), ANSWER, REPORT)
def retrain(run: Invocation, model: ModelName, wait: Wait = True, **options: Any) -> None:
    """Train a new version on a model's events so far."""
    new = follow(run, wait, lambda: run.client.forecaster(model).retrain(wait=False, **options))
    if new and not run.as_json:
        say()
        if new.comparison and all(note.reason != "NOT_PROMOTED" for note in new.warnings):
            say(new.comparison.headline)
        say(f"Version {new.version} is {'a candidate' if new.is_candidate else 'now current'}.")


@command(ANSWER)
def compare(
    run: Invocation,
    model: ModelName,
    version: Annotated[int | None, Argument(metavar="[VERSION]", help="Or the newest.")] = None,
    against: Annotated[int | None, Option(help="By default, the current version.")] = None,
    since: Annotated[Text, Option(metavar="DATE", help="Score only from this date on.")] = None,
) -> None:
    """Compare two versions on periods that neither trained on."""
    result = run.client.forecaster(model).compare(version, against=against, since=since)
    record = result.to_dict()
    if run.deliver(record, record["rows"]):
        say(result.headline)
        show_tables({"Scores": some_leads(record["rows"])}, places=4)
