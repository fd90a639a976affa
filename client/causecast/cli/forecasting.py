"""The commands that train a forecaster or change its log."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import ModelName, Text
from causecast.cli.output import note_records, say, show_table, show_tables
from causecast.results.forecaster import Forecaster, most_attended, some_leads
from causecast.transport.generated.forecasts import APPEND_EVENTS, RUN_BACKTEST, TRAIN_FORECASTER
from causecast.transport.jobs import Job
from causecast.transport.records import to_rows

Events = Annotated[
    str, Argument(metavar="EVENTS", help="A table of date, location, event_type, count.")
]
Wait = Annotated[bool, Option(help="Or print the job's name; this needs --address.")]


@command(Flags(TRAIN_FORECASTER), FILES, ANSWER, REPORT)
def train(run: Invocation, events: Events, wait: Wait = True, **options: Any) -> None:
    """Train a forecaster on an event log."""
    follow(run, wait, lambda: run.client.train_forecaster(events, wait=False, **options))


def follow(run: Invocation, wait: bool, start: Callable[[], Job[Forecaster]]) -> Forecaster | None:
    """Start a training, and show its forecaster or, if that is not waited for, its job."""
    if not (wait or run.address):
        raise BadParameter("a private server ends with this command.", param_hint="--no-wait")
    if run.report and not wait:
        raise BadParameter("a report needs the trained model.", param_hint="--no-wait")
    job = start()
    if wait:
        show_forecaster(model := job.wait_or_cancel(), run)
        return model
    if run.deliver({"name": job.name}, [{"name": job.name}]):
        say(job.name)
    return None


@command(Flags(RUN_BACKTEST), FILES, ANSWER, REPORT)
def backtest(run: Invocation, events: Events, **options: Any) -> None:
    """Score forecasts of the past. --output writes the forecasts."""
    result = run.client.backtest(events, **options)
    record = result.to_dict()
    if run.output:
        record["predictions"] = to_rows(result.predictions)
    if run.deliver(record, record.get("predictions", ()), result.warnings):
        say(f"Scores from {result.cuts[0]}, over {len(result.cuts)} fit(s)")
        show_table(some_leads(record["scores"]), places=4)
        say()
        say("Calibration")
        show_table(record["calibration"])
    run.write_report(result)


@command(Flags(APPEND_EVENTS, "events"), FILES, ANSWER)
def append(
    run: Invocation,
    model: ModelName,
    events: Annotated[Text, Argument(metavar="[EVENTS]", help="The new events.")] = None,
    **options: Any,
) -> None:
    """Add events to a model's log. The next forecast uses them."""
    result = run.client.feed(model).append(events, **options)
    record = asdict(result) | {"warnings": note_records(result.warnings)}
    if run.deliver(record, [record], result.warnings):
        added = f"Added {result.events:,} event{'s' * (result.events != 1)}"
        done = "That batch was already applied" if result.duplicate else added
        say(f"{done}. The log is complete up to {result.last_period}.")


def show_forecaster(model: Forecaster, run: Invocation) -> None:
    record = {"name": model.name, "version": model.version, **model.to_dict()}
    if run.deliver(record, record["validation"], model.warnings):
        _describe(model, record)
    run.write_report(model)


def _describe(model: Forecaster, record: dict[str, Any]) -> None:
    until = record["options"]["train_until"]
    places = f"{len(model.locations):,} places" if len(model.locations) > 1 else "one series"
    timing = {one["treatment"]: ", immediate" for one in record["effects"] if one["lead"] == 0}
    treatments = ", ".join(
        f"{n} ({kind}{timing.get(n, '')})" for n, kind in model.treatments.items()
    )
    say(f"{model.name}@{model.version} forecasts {model.outcome} in {places}", "bold")
    say(f"Trained on {record['first_period']} to {until}, in periods of {record['period']}.")
    say(f"Graph: {record['graph']}. Treatments: {treatments or 'none'}.")
    say()
    say(f"Validation, {record['validation_from']} to {until}")
    show_table(some_leads(record["validation"]), places=4)
    show_tables({"What it attends to": most_attended(record["attention"])}, places=2)
