"""The commands that train a forecaster or change its log."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import ModelName, Several, Text, split
from causecast.cli.output import note_records, say, show_table, show_tables
from causecast.results.forecaster import Forecaster, most_attended, some_leads
from causecast.transport.generated.forecasts import RUN_BACKTEST, TRAIN_FORECASTER
from causecast.transport.records import to_rows

Events = Annotated[
    str, Argument(metavar="EVENTS", help="A table of date, location, event_type, count.")
]
Covariates = Annotated[Several, Option(metavar="FILE", help="Numbers by location, date or both.")]
ObservedUntil = Annotated[Text, Option(metavar="DATE", help="The log is complete up to this date.")]
Quiet = Annotated[Several, Option(metavar="DATES", help="Periods that were quiet, not outages.")]


@command(Flags(TRAIN_FORECASTER), FILES, ANSWER, REPORT)
def train(
    run: Invocation,
    events: Events,
    wait: Annotated[bool, Option(help="Or print the job's name; this needs --address.")] = True,
    **options: Any,
) -> None:
    """Train a forecaster on an event log."""
    if not (wait or run.address):
        raise BadParameter("a private server ends with this command.", param_hint="--no-wait")
    if run.report and not wait:
        raise BadParameter("a report needs the trained model.", param_hint="--no-wait")
    job = run.client.train_forecaster(events, wait=False, **options)
    if wait:
        show_forecaster(job.wait_or_cancel(), run)
    elif run.deliver({"name": job.name}, [{"name": job.name}]):
        say(job.name)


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


@command(FILES, ANSWER)
def append(
    run: Invocation,
    model: ModelName,
    events: Annotated[Text, Argument(metavar="[EVENTS]", help="The new events.")] = None,
    batch_id: Annotated[Text, Option(help="A batch sent twice under one id counts once.")] = None,
    replace: Annotated[Several, Option(metavar="DATES", help="Periods that this corrects.")] = None,
    observed_until: ObservedUntil = None,
    quiet: Quiet = None,
    covariates: Covariates = None,
    interventions: Annotated[Text, Option(metavar="FILE", help="Spells of treatments.")] = None,
    locations: Annotated[Text, Option(metavar="FILE", help="Regions and populations.")] = None,
) -> None:
    """Add events to a model's log. The next forecast uses them."""
    result = run.client.feed(model).append(
        events,
        batch_id,
        replace=split(replace),
        observed_until=observed_until,
        quiet=split(quiet),
        covariates=[*(covariates or ())],
        interventions=interventions,
        locations=locations,
    )
    record = asdict(result) | {"warnings": note_records(result.warnings)}
    if run.deliver(record, [record], result.warnings):
        done = (
            "That batch was already applied"
            if result.duplicate
            else f"Added {result.events:,} events"
        )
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
