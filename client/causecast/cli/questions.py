"""The commands that ask a trained forecaster what comes next."""

from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from causecast.cli.invocation import ANSWER, REPORT, Invocation, command
from causecast.cli.options import (
    ModelName,
    Several,
    Text,
    split,
)

if TYPE_CHECKING:
    import pandas as pd

Locations = Annotated[Several, Option(help="Only these places.")]
Bound = Annotated[Text, Option(metavar="DATE", help="Inclusive. By default, what comes next.")]


@command(ANSWER, REPORT)
def forecast(
    run: Invocation,
    model: ModelName,
    start: Bound = None,
    end: Bound = None,
    locations: Locations = None,
    quantiles: Annotated[Several, Option(help="Of the count, as in 0.1,0.9.")] = None,
) -> None:
    """Forecast the outcome in each place."""
    try:
        levels = [float(level) for level in split(quantiles) or ()]
    except ValueError:
        raise BadParameter("give numbers between 0 and 1.", param_hint="--quantiles") from None
    forecaster = run.client.forecaster(model)
    frame = forecaster.forecast(start, end, locations=split(locations), quantiles=levels)
    frame = frame.sort_values(["date", "lead", "probability"], ascending=[True, True, False])
    title = f"Forecast of {forecaster.outcome}"
    run.deliver_frame(frame, title, worth_reading(frame))
    run.write_report(forecaster)


def worth_reading(frame: "pd.DataFrame", *hidden: str) -> list[str]:
    """Leave out columns that say the same on every row; files and JSON have them all."""
    dull = set(hidden)
    if "in_sample" in frame and not frame.in_sample.any():
        dull.add("in_sample")
    if "lead" in frame and (frame.lead == 1).all():
        dull.add("lead")
    if "treatment_date" in frame and frame.treatment_date.nunique() == 1:
        dull.add("treatment_date")
    return [name for name in frame.columns if name not in dull]
