"""The commands that retrain a forecaster and judge the new version."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from causecast.cli.forecasting import show_forecaster
from causecast.cli.invocation import ANSWER, REPORT, Invocation, command
from causecast.cli.options import ModelName, Text, assignments
from causecast.cli.output import say, show_tables
from causecast.results.forecaster import some_leads

TrainUntil = Annotated[Text, Option(metavar="DATE", help="The last period that training may see.")]
Timing = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="As in flyer=immediate.")]
IfNoWorse = Annotated[
    bool, Option("--if-no-worse", help="Promote it only if it forecasts no worse.")
]


@command(ANSWER, REPORT)
def retrain(
    run: Invocation,
    model: ModelName,
    train_until: TrainUntil = None,
    promote: Annotated[bool, Option(help="Or keep the new version as a candidate.")] = True,
    if_no_worse: IfNoWorse = False,
    timing: Timing = None,
    wait: Annotated[bool, Option(help="Or print the job's name; this needs --address.")] = True,
) -> None:
    """Train a new version on a model's events so far."""
    if not wait and (run.report or not run.address):
        raise BadParameter("this needs --address, and writes no report.", param_hint="--no-wait")
    stated = assignments(timing or [], "--timing")
    job = run.client.forecaster(model).retrain(
        train_until, promote=promote, if_no_worse=if_no_worse, timing=stated, wait=False
    )
    if not wait:
        if run.deliver({"name": job.name}, [{"name": job.name}]):
            say(job.name)
        return
    show_forecaster(new := job.wait_or_cancel(), run)
    if not run.as_json:
        say()
        if new.comparison and (new.comparison.is_no_worse or not promote):  # Or a warning had it.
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
