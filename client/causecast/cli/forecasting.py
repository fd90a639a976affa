"""The commands that train a forecaster or change its log."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import (
    ModelName,
    NewModel,
    Seed,
    Several,
    Text,
    split,
)
from causecast.cli.output import note_records, say, show_table
from causecast.forecaster import Forecaster
from causecast.records import to_rows

Events = Annotated[
    str, Argument(metavar="EVENTS", help="A table of date, location, event_type, count.")
]
Outcome = Annotated[str, Option(help="The event type to forecast.")]
TrainUntil = Annotated[Text, Option(metavar="DATE", help="The last period that training may see.")]
Covariates = Annotated[Several, Option(metavar="FILE", help="Numbers by location, date or both.")]
ObservedUntil = Annotated[Text, Option(metavar="DATE", help="The log is complete up to this date.")]
Quiet = Annotated[Several, Option(metavar="DATES", help="Periods that were quiet, not outages.")]
Column = Annotated[Text, Option(metavar="NAME", help="The column's name, if it has another.")]


def _training_options(
    treatments: Annotated[
        Several,
        Option(help="As in crackdown,rumour=surge. By default every other type; '' for none."),
    ] = None,
    edges: Annotated[Text, Option(metavar="FILE", help="Neighbours: source, target.")] = None,
    locations: Annotated[Text, Option(metavar="FILE", help="Places: location, lat, lon.")] = None,
    grid: Annotated[Text, Option(help="Bin lat and lon to cells, as in 10km or 0.5deg.")] = None,
    covariates: Covariates = None,
    known_ahead: Annotated[Several, Option(help="Covariates known for future dates.")] = None,
    mediators: Annotated[
        Several, Option(help="Types or covariates through which treatments act at once.")
    ] = None,
    period: Annotated[Text, Option(help="Such as 6h, 1d, 1w or 1mo.")] = None,
    horizon: Annotated[int, Option(help="How many periods ahead.")] = 1,
    threshold: Annotated[int, Option(help="The outcome is at least this many events.")] = 1,
    surge_window: Annotated[int, Option(help="The periods that a surge is judged against.")] = 7,
    timezone: Annotated[Text, Option(help="Where days begin, such as Africa/Lagos.")] = None,
    week_start: Annotated[Text, Option(help="The weekday on which weeks begin.")] = None,
    observed_until: ObservedUntil = None,
    quiet: Quiet = None,
    date_column: Column = None,
    location_column: Column = None,
    event_type_column: Column = None,
    count_column: Column = None,
    lat_column: Column = None,
    lon_column: Column = None,
    gate: Annotated[bool, Option(help="Reweight inputs by the estimated effects.")] = True,
    bounds: Annotated[
        bool, Option(help="Penalise forecasts outside the potential outcomes.")
    ] = True,
    bounds_weight: Annotated[float | None, Option(help="That penalty's weight.")] = None,
    noise_augmentation: Annotated[bool, Option(help="Train for a noisy feed.")] = False,
    seed: Seed = 0,
) -> None:
    """The options that `train` and `backtest` share."""


def _for_client(options: dict[str, Any]) -> dict[str, Any]:
    for name in ("treatments", "known_ahead", "mediators", "quiet"):
        options[name] = split(options[name])
    if options["treatments"] is not None:
        options["treatments"] = dict(item.partition("=")[::2] for item in options["treatments"])
    return options


@command(_training_options, FILES, ANSWER, REPORT)
def train(
    run: Invocation,
    events: Events,
    outcome: Outcome,
    name: NewModel = None,
    train_until: TrainUntil = None,
    wait: Annotated[bool, Option(help="Or print the job's name; this needs --address.")] = True,
    **options: Any,
) -> None:
    """Train a forecaster on an event log."""
    if not (wait or run.address):
        raise BadParameter("a private server ends with this command.", param_hint="--no-wait")
    if run.report and not wait:
        raise BadParameter("a report needs the trained model.", param_hint="--no-wait")
    job = run.client.train_forecaster(
        events,
        outcome=outcome,
        name=name,
        train_until=train_until,
        wait=False,
        **_for_client(options),
    )
    if wait:
        show_forecaster(job.wait_or_cancel(), run)
    elif run.deliver({"name": job.name}, [{"name": job.name}]):
        say(job.name)


@command(_training_options, FILES, ANSWER, REPORT)
def backtest(
    run: Invocation,
    events: Events,
    outcome: Outcome,
    test_from: Annotated[str, Option(metavar="DATE", help="The first period to forecast.")],
    refit_every: Annotated[int | None, Option(help="Train again every so many periods.")] = None,
    **options: Any,
) -> None:
    """Score forecasts of the past. --output writes the forecasts."""
    result = run.client.backtest(
        events,
        outcome=outcome,
        test_from=test_from,
        refit_every=refit_every,
        **_for_client(options),
    )
    record = result.to_dict()
    if run.output:
        record["predictions"] = to_rows(result.predictions)
    if run.deliver(record, record.get("predictions", ()), result.warnings):
        say(f"Scores from {result.cuts[0]}, over {len(result.cuts)} fit(s)")
        show_table(record["scores"], places=4)
        say()
        say("Calibration")
        show_table(record["calibration"])
    run.write_report(result)


@command(ANSWER, REPORT)
def retrain(
    run: Invocation,
    model: ModelName,
    train_until: TrainUntil = None,
) -> None:
    """Train a new version on all of a model's events so far."""
    show_forecaster(run.client.forecaster(model).retrain(train_until), run)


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
) -> None:
    """Add events to a model's log. The next forecast uses them."""
    result = run.client.forecaster(model).append(
        events,
        batch_id,
        replace=split(replace),
        observed_until=observed_until,
        quiet=split(quiet),
        covariates=[*(covariates or ())],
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
    places = f"{len(model.locations):,} places"
    treatments = ", ".join(f"{name} ({kind})" for name, kind in model.treatments.items())
    say(f"{model.name}@{model.version} forecasts {model.outcome} in {places}", "bold")
    say(f"Trained on {record['first_period']} to {until}, in periods of {record['period']}.")
    say(f"Graph: {record['graph']}. Treatments: {treatments or 'none'}.")
    say()
    say(f"Validation, {record['validation_from']} to {until}")
    show_table(record["validation"], places=4)
