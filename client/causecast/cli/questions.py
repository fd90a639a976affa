"""The commands that ask a trained forecaster what comes next."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, FILES, PLACES_ANSWER, REPORT, Invocation, command
from causecast.cli.options import ModelName, Several, Text, split
from causecast.cli.output import say, show_tables
from causecast.transport.columns import Columns
from causecast.transport.generated.forecasts import FORECAST, NOWCAST

if TYPE_CHECKING:
    import pandas as pd

SCORES = ["model", "lead", "rows", "brier", "auc", "calibration_error", "pinball", "coverage"]
Locations = Annotated[Several, Option(help="Only these places.")]


@command(Flags(FORECAST), FILES, PLACES_ANSWER, REPORT)
def forecast(run: Invocation, model: ModelName, **options: Any) -> None:
    """Forecast the outcome in each place, or its totals."""
    forecaster, window = run.client.forecaster(model), options["window"] or 1
    table = forecaster.forecast_columns(**options)
    table.sort(lambda row: (row["date"], row["lead"], -max(0, row["expected_count"])))
    title = f"Forecast of {forecaster.outcome}" + f", over {window} periods" * (window > 1)
    run.deliver_frame(table, title, worth_reading(table), forecaster)
    run.write_report(forecaster)


@command(Flags(NOWCAST), PLACES_ANSWER)
def nowcast(run: Invocation, model: ModelName, **options: Any) -> None:
    """Estimate the latest periods, allowing for late reports."""
    frame = (forecaster := run.client.forecaster(model)).nowcast(**options)
    title = f"{forecaster.outcome} once all reports are in"
    run.deliver_frame(frame, f"Nowcast of {title}", list(frame.columns), forecaster)


@command(ANSWER)
def paths(
    run: Invocation,
    model: ModelName,
    n: Annotated[int, Option("--n", "-n", help="How many paths.")] = 1000,
    locations: Locations = None,
    seed: Annotated[int, Option(help="The same seed gives the same paths.")] = 0,
) -> None:
    """Draw joint paths of the coming counts."""
    forecaster = run.client.forecaster(model)
    table = forecaster.path_columns(n, split(locations), seed)
    run.deliver_frame(table, f"Paths of {forecaster.outcome}", list(table))


@command(ANSWER)
def explain(
    run: Invocation,
    model: ModelName,
    location: Annotated[str, Argument(metavar="PLACE", help="The place to explain.")],
    lead: Annotated[int, Option(help="How many periods ahead.")] = 1,
) -> None:
    """Say why a place's forecast is high or low."""
    forecaster = run.client.forecaster(model)
    frame = forecaster.explain(location, lead)
    title = f"The {frame.contribution.sum():,.2f} of {forecaster.outcome} expected in {location}"
    run.deliver_frame(frame, title, list(frame.columns))
    if not run.as_json:
        say(frame.attrs["note"])


@command(ANSWER)
def performance(
    run: Invocation,
    model: ModelName,
    since: Annotated[Text, Option(metavar="DATE", help="Score only from this date on.")] = None,
) -> None:
    """Score the forecasts that were issued, and list counts outside their range."""
    frame = run.client.forecaster(model).performance(since)
    run.deliver_frame(frame, "Scores of the forecasts as issued", SCORES)
    if not run.as_json:
        show_tables({"The latest counts outside their 90% range": frame.attrs["outside"][:20]})


def worth_reading(frame: "pd.DataFrame | Columns", *hidden: str) -> list[str]:
    """Leave out columns that say the same on every row; files and JSON have them all."""
    dull = set(hidden)
    if "in_sample" in frame and not any(frame["in_sample"]):
        dull.add("in_sample")
    if "supported" in frame and "probability" in frame and all(frame["supported"]):
        dull.add("supported")
    if "lead" in frame and set(frame["lead"]) <= {1}:
        dull.add("lead")
    if "treatment_date" in frame and len(set(frame["treatment_date"])) == 1:
        dull.add("treatment_date")
    return [name for name in map(str, frame) if name not in dull]
