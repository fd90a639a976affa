"""The commands that ask a forecaster what a treatment would do, or did."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, PLACES_ANSWER, REPORT, Invocation, command
from causecast.cli.options import (
    Extrapolate,
    ModelName,
    Several,
    Text,
    numbers,
    numbers_by_name,
    split,
)
from causecast.cli.output import say
from causecast.cli.questions import Locations, worth_reading
from causecast.cli.studies import show
from causecast.results.forecast_frames import CHANCES
from causecast.results.forecaster import Forecaster
from causecast.results.interventions import COUNT_CHANGE
from causecast.transport.generated.impacts import ESTIMATE_LOG_IMPACT

if TYPE_CHECKING:
    import pandas as pd

Treatment = Annotated[str, Option(help="One of the model's treatments.")]
At = Annotated[Text, Option(metavar="DATE", help="When to act. By default, the next period.")]
Bound = Annotated[Text, Option(metavar="DATE", help="Inclusive. By default, what comes next.")]
Periods = Annotated[int, Option(help="For how many periods to act.")]
Leads = Annotated[int | None, Option(help="For how many periods to follow the outcome.")]
Values = Annotated[Several, Option(metavar="NUMBERS", help="The values of an amount to try.")]
RATIOS = ("rate_ratio", "rate_ratio_low", "rate_ratio_high")
COUNT_DETAILS = (
    *("count0", "count1", "count_spillover", "count_spillover_low", "count_spillover_high"),
    *("count_naive", "count_history_only", "count_placebo"),
)
"""Left to files and JSON, unless the outcome is busy. Then its chances are."""


@command(PLACES_ANSWER, REPORT)
def what_if(
    run: Invocation,
    model: ModelName,
    treatment: Treatment,
    locations: Locations = None,
    start: Bound = None,
    end: Bound = None,
    value: Annotated[float | None, Option(help="Set an amount to this.")] = None,
    change: Annotated[float | None, Option(help="Or move it so far from the usual.")] = None,
    percent: Annotated[float | None, Option(help="Or by so many percent.")] = None,
    extrapolate: Extrapolate = False,
) -> None:
    """Give the outcome with and without a treatment, at each place on its own."""
    forecaster = run.client.forecaster(model)
    frame = forecaster.what_if(
        treatment,
        split(locations),
        start,
        end,
        extrapolate,
        value=value,
        change=change,
        percent=percent,
    )
    frame = frame.sort_values(
        ["treatment_date", "lead", "supported"], ascending=[True, True, False], kind="stable"
    )
    title = f"{forecaster.outcome} without (0) and with (1) the intervention{_when(frame)}"
    _deliver(run, forecaster, frame, title, "propensity", *RATIOS)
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


@command(ANSWER)
def response(
    run: Invocation,
    model: ModelName,
    treatment: Annotated[str, Option(help="A treatment that is an amount, such as a price.")],
    locations: Locations = None,
    at: At = None,
    values: Values = None,
    leads: Leads = None,
    extrapolate: Extrapolate = False,
) -> None:
    """Give the outcome at each value of an amount, and its elasticity."""
    forecaster, tried = run.client.forecaster(model), numbers(values, "--values")
    frame = forecaster.response(
        treatment, split(locations), at=at, values=tried, leads=leads, extrapolate=extrapolate
    )
    title = f"{forecaster.outcome} at the usual {treatment} (0) and at each value (1)"
    run.deliver_frame(frame, title, _filled(frame, worth_reading(frame)))


@command(ANSWER, REPORT)
def effects(run: Invocation, model: ModelName) -> None:
    """Give each treatment's average effect, beside the naive difference and the checks."""
    forecaster = run.client.forecaster(model)
    hidden = (
        *("failed_checks", "kind", "timing", "treated", "unsupported_share", "placebo_std_error"),
        *("e_value_ci", "count_att", "count_att_low", "count_att_high", *RATIOS[1:]),
    )
    scales = "count" if forecaster.is_busy else "chance, and the count,"
    title = f"Effects on the {scales} of {forecaster.outcome}"
    _deliver(run, forecaster, forecaster.effects(), title, *hidden)
    run.write_report(forecaster)


@command(PLACES_ANSWER, REPORT)
def scenario(
    run: Invocation,
    model: ModelName,
    interventions: Annotated[
        list[str],
        Argument(
            metavar="TREATMENT=PLACES...",
            help="As in flyer=north,east. An amount has a value or a change for each place, as in "
            "price=north:1.99,east:-10%, or one for all, as in price=-10%.",
        ),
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
        {name: _settings(forecaster, name, items) for name, items in chosen.items()},
        at,
        periods=periods,
        leads=leads,
        versus=versus,
        extrapolate=extrapolate,
    )
    frame = plan.sort_values(["lead", "treated"], ascending=[True, False], kind="stable")
    title = f"{forecaster.outcome} without (0) and with (1) the plan"
    if run.as_json or run.output:
        _deliver(run, forecaster, frame, title)
    elif periods == 1:
        frame = frame[frame.treated | (frame.count_change != 0)]
        _deliver(run, forecaster, frame, title, *RATIOS)
    else:
        path = type(plan)(plan.attrs["path"])
        path.attrs = plan.attrs
        columns = ["date", "count0", "count1", *COUNT_CHANGE]
        run.deliver_frame(path, f"{title}, in all places", columns)
    if not (run.as_json or forecaster.is_busy) and (total := plan.attrs["total"])["p0"] >= 0:
        limits = "{ci_low:+,.2f} to {ci_high:+,.2f}".format_map(total)
        say(f"In all, {total['effect']:+,.2f} place-periods affected ({limits}).")
    run.write_report(forecaster, plan)


@command(PLACES_ANSWER)
def rank(
    run: Invocation,
    model: ModelName,
    treatment: Annotated[list[str], Option(help="A treatment. Repeat it to choose among several.")],
    k: Annotated[int | None, Option("--k", "-k", help="How many; 5 if there is no budget.")] = None,
    budget: Annotated[float | None, Option(help="The most that the plan may cost.")] = None,
    costs: Annotated[
        Several, Option(metavar="NAME=COST", help="By place or by treatment; 1 for the rest.")
    ] = None,
    per_unit: Annotated[
        bool, Option("--per-unit", help="An amount's cost is for each unit that it is moved.")
    ] = False,
    values: Values = None,
    at: At = None,
    periods: Periods = 1,
    leads: Leads = None,
    lead: Annotated[int | None, Option(help="Judge at this lead alone.")] = None,
    goal: Annotated[str, Option(help="reduce or increase the outcome.")] = "reduce",
    locations: Locations = None,
) -> None:
    """Choose the interventions that help most, so many or within a budget."""
    forecaster = run.client.forecaster(model)
    frame = forecaster.rank(
        treatment,
        k,
        budget=budget,
        costs=numbers_by_name(costs, "--costs") or None,
        per_unit=per_unit,
        values=numbers(values, "--values"),
        at=at,
        lead=lead,
        periods=periods,
        leads=leads,
        goal=goal,
        locations=split(locations),
    )
    hidden = ["treatment"] if len(treatment) == 1 else []
    hidden += ["cost", "total_cost"] if budget is None and not costs else []
    _deliver(run, forecaster, frame, f"What does most to {goal} {forecaster.outcome}", *hidden)


@command(Flags(ESTIMATE_LOG_IMPACT, "treatment"), ANSWER, REPORT)
def log_impact(
    run: Invocation,
    model: ModelName,
    treatment: Annotated[str, Argument(metavar="TREATMENT", help="A type of event in the log.")],
    **options: Any,
) -> None:
    """Estimate what a treatment did in a forecaster's log."""
    show(run.client.forecaster(model).impact(treatment, **options), run)


def _deliver(
    run: Invocation, model: Forecaster, frame: "pd.DataFrame", title: str, *hidden: str
) -> None:
    columns = worth_reading(frame, *hidden, *(CHANCES if model.is_busy else COUNT_DETAILS))
    run.deliver_frame(frame, title, _filled(frame, columns), model)


def _filled(frame: "pd.DataFrame", columns: list[str]) -> list[str]:
    """With no neighbours, there is no spillover to show."""
    return [name for name in columns if "spillover" not in name or frame[name].notna().any()]


def _settings(model: Forecaster, treatment: str, items: list[str]) -> Any:
    """A treatment's part of a plan, from places or, for an amount, from PLACE:VALUE or VALUE."""
    if model.treatments.get(treatment) != "amount":
        return items
    amounts = dict(item.rpartition(":")[::2] for item in items)
    if "" in amounts and len(items) > 1:
        raise BadParameter(f"{treatment!r} takes one value, or PLACE:VALUE for each place.")
    return amounts.get("", amounts)


def _when(frame: "pd.DataFrame") -> str:
    dates = frame.treatment_date.unique() if "treatment_date" in frame else []
    return f" on {str(dates[0]).removesuffix(' 00:00:00')}" if len(dates) == 1 else ""
