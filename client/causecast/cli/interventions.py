"""The commands that ask a forecaster what a treatment would do."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from causecast.cli.invocation import ANSWER, REPORT, Invocation, command
from causecast.cli.options import (
    Extrapolate,
    ModelName,
    Text,
    split,
)
from causecast.cli.output import say
from causecast.cli.questions import Bound, Locations, worth_reading

if TYPE_CHECKING:
    import pandas as pd

Treatment = Annotated[str, Option(help="One of the model's treatments.")]
At = Annotated[Text, Option(metavar="DATE", help="When to act. By default, the next period.")]


@command(ANSWER, REPORT)
def what_if(
    run: Invocation,
    model: ModelName,
    treatment: Treatment,
    locations: Locations = None,
    start: Bound = None,
    end: Bound = None,
    extrapolate: Extrapolate = False,
) -> None:
    """Give the risk with and without a treatment, at each place on its own."""
    forecaster = run.client.forecaster(model)
    frame = forecaster.what_if(treatment, split(locations), start, end, extrapolate)
    frame = frame.sort_values(
        ["treatment_date", "lead", "supported"], ascending=[True, True, False], kind="stable"
    )
    title = f"Chance of {forecaster.outcome} without (p0) and with (p1) {treatment}{_when(frame)}"
    run.deliver_frame(frame, title, worth_reading(frame, "propensity"))
    if not run.as_json and (unsupported := int((~frame.supported).sum())):
        advice = (
            "their numbers are extrapolated"
            if extrapolate
            else "--extrapolate gives numbers anyway"
        )
        say(
            f"{unsupported:,} of {len(frame):,} rows have no comparable case in the data; {advice}."
        )
    run.write_report(forecaster)


@command(ANSWER, REPORT)
def effects(
    run: Invocation,
    model: ModelName,
) -> None:
    """Give each treatment's average effect, beside the naive difference and the checks."""
    forecaster = run.client.forecaster(model)
    frame = forecaster.effects()
    hidden = (
        "failed_checks",
        "kind",
        "treated",
        "unsupported_share",
        "placebo_std_error",
        "e_value_ci",
    )
    title = f"Effects on the chance of {forecaster.outcome}"
    run.deliver_frame(frame, title, worth_reading(frame, *hidden))
    run.write_report(forecaster)


@command(ANSWER)
def scenario(
    run: Invocation,
    model: ModelName,
    interventions: Annotated[
        list[str], Argument(metavar="TREATMENT=PLACES...", help="As in dialogue=north,east.")
    ],
    at: At = None,
    extrapolate: Extrapolate = False,
) -> None:
    """Give the change everywhere from several interventions at once."""
    chosen: dict[str, list[str]] = {}
    for item in interventions:
        treatment, _, places = item.partition("=")
        if not places:
            raise BadParameter(f"{item!r} is not TREATMENT=PLACES.")
        chosen.setdefault(treatment, []).extend(split([places]) or ())
    forecaster = run.client.forecaster(model)
    frame = forecaster.scenario(chosen, at, extrapolate=extrapolate)
    frame = frame.sort_values(["lead", "treated"], ascending=[True, False], kind="stable")
    if not (run.as_json or run.output):
        frame = frame[frame.treated | (frame.effect != 0)]
    title = (
        f"Chance of {forecaster.outcome} without (p0) and with (p1) the interventions{_when(frame)}"
    )
    run.deliver_frame(frame, title, worth_reading(frame))
    for lead, rows in () if run.as_json else frame.groupby("lead"):
        if rows.effect.notna().all():
            places, events = rows.effect.sum(), rows.count_change.sum()
            say(f"In all, at lead {lead}: {places:+.3f} places affected, {events:+.3f} events.")


@command(ANSWER)
def rank(
    run: Invocation,
    model: ModelName,
    treatment: Treatment,
    k: Annotated[int, Option("--k", "-k", help="How many places.")] = 5,
    at: At = None,
    lead: Annotated[int, Option(help="The lead at which to judge.")] = 1,
    goal: Annotated[str, Option(help="reduce or increase the outcome.")] = "reduce",
    locations: Locations = None,
) -> None:
    """Choose where a few interventions help most, spillover included."""
    forecaster = run.client.forecaster(model)
    frame = forecaster.rank(treatment, k, at=at, lead=lead, goal=goal, locations=split(locations))
    title = f"Where {treatment}{_when(frame)} does most to {goal} {forecaster.outcome}"
    run.deliver_frame(frame, title, worth_reading(frame))


def _when(frame: "pd.DataFrame") -> str:
    dates = frame.treatment_date.unique() if "treatment_date" in frame else []
    return f" on {str(dates[0]).removesuffix(' 00:00:00')}" if len(dates) == 1 else ""
