"""The commands that ask a forecaster what a treatment would do."""

import math
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from causecast.cli.invocation import ANSWER, PLACES_ANSWER, REPORT, Invocation, command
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
Periods = Annotated[int, Option(help="For how many periods to act.")]
Leads = Annotated[int | None, Option(help="For how many periods to follow the outcome.")]
COUNTS = ("count_change", "count_low", "count_high")
DETAILS = ("count0", "count1", "rate_ratio", "rate_ratio_low", "rate_ratio_high")


@command(PLACES_ANSWER, REPORT)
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
    run.deliver_frame(frame, title, worth_reading(frame, "propensity", *DETAILS), forecaster)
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
        *("count_att", "count_att_low", "count_att_high", "rate_ratio_low", "rate_ratio_high"),
    )
    title = f"Effects on the chance, and the count, of {forecaster.outcome}"
    run.deliver_frame(frame, title, worth_reading(frame, *hidden))
    run.write_report(forecaster)


@command(PLACES_ANSWER, REPORT)
def scenario(
    run: Invocation,
    model: ModelName,
    interventions: Annotated[
        list[str], Argument(metavar="TREATMENT=PLACES...", help="As in dialogue=north,east.")
    ],
    at: At = None,
    periods: Periods = 1,
    leads: Leads = None,
    versus: Annotated[str, Option(help="Compare with: withheld, or usual.")] = "withheld",
    extrapolate: Extrapolate = False,
) -> None:
    """Give the change everywhere from a plan of interventions."""
    chosen: dict[str, list[str]] = {}
    for item in interventions:
        treatment, _, places = item.partition("=")
        if not places:
            raise BadParameter(f"{item!r} is not TREATMENT=PLACES.")
        chosen.setdefault(treatment, []).extend(split([places]) or ())
    forecaster = run.client.forecaster(model)
    plan = forecaster.scenario(
        chosen, at, periods=periods, leads=leads, versus=versus, extrapolate=extrapolate
    )
    frame = plan.sort_values(["lead", "treated"], ascending=[True, False], kind="stable")
    title = f"{forecaster.outcome} without (0) and with (1) the plan{_when(frame)}"
    if run.as_json or run.output:
        run.deliver_frame(frame, title, (), forecaster)
    elif periods == 1:
        frame = frame[frame.treated | (frame.effect != 0)]
        run.deliver_frame(frame, title, worth_reading(frame, *DETAILS))
    else:
        path = _as_frame(plan)
        run.deliver_frame(path, f"{title}, in all places", ["date", *DETAILS[:2], *COUNTS])
    if not (run.as_json or math.isnan((total := plan.attrs["total"])["effect"])):
        change, low, high = (f"{total[name]:+,.2f}" for name in COUNTS)
        unit = f"of {forecaster.outcome}" if forecaster.is_amount else "events"
        say(f"In all: {change} {unit} ({low} to {high}),")
        limits = "{ci_low:+,.2f} to {ci_high:+,.2f}".format_map(total)
        say(f"and {total['effect']:+,.2f} place-periods affected ({limits}).")
    run.write_report(forecaster, plan)


def _as_frame(plan: "pd.DataFrame") -> "pd.DataFrame":
    """A plan's path, with the plan's source and warnings."""
    path = type(plan)(plan.attrs["path"])
    path.attrs = plan.attrs
    return path


@command(PLACES_ANSWER)
def rank(
    run: Invocation,
    model: ModelName,
    treatment: Treatment,
    k: Annotated[int, Option("--k", "-k", help="How many places.")] = 5,
    at: At = None,
    periods: Periods = 1,
    leads: Leads = None,
    lead: Annotated[int | None, Option(help="Judge at this lead alone.")] = None,
    goal: Annotated[str, Option(help="reduce or increase the outcome.")] = "reduce",
    locations: Locations = None,
) -> None:
    """Choose where a few interventions help most, spillover included."""
    forecaster = run.client.forecaster(model)
    frame = forecaster.rank(
        treatment,
        k,
        at=at,
        lead=lead,
        periods=periods,
        leads=leads,
        goal=goal,
        locations=split(locations),
    )
    title = f"Where {treatment}{_when(frame)} does most to {goal} {forecaster.outcome}"
    run.deliver_frame(frame, title, worth_reading(frame), forecaster)


def _when(frame: "pd.DataFrame") -> str:
    dates = frame.treatment_date.unique() if "treatment_date" in frame else []
    return f" on {str(dates[0]).removesuffix(' 00:00:00')}" if len(dates) == 1 else ""
