"""One sentence for each answer about treatments: what is done, and what it is compared with."""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from causecast.v1 import forecasts_pb2 as pb
from causecast.wording import capital, day, duration, listed, period_name, rounded, span, when

Interval = tuple[float, ...]
"""An estimate and its 95% limits."""
MAX_TREATMENTS, MAX_PLACES = 3, 4  # Judgements of what one sentence can hold.


def of_plan(
    model: pb.Forecaster,
    reply: pb.RunScenarioResponse | pb.RankInterventionsResponse,
    total: Interval,
    over: str,
    is_chance: bool,
) -> str:
    """`total` is the change in the outcome's count or in its summed chance, `over` some time."""
    outcome = _outcome(model)
    if is_chance:
        outcome = (
            f"the number of times that a place has {model.options.threshold:,} {outcome} or more"
        )
    if not reply.plan:
        useless = "No intervention is at once supported, affordable and of help."
        return "The data gives no ranking." if math.isnan(total[0]) else useless
    action, against = _action(model, reply.plan), _against(reply.plan, reply.versus)
    if math.isnan(total[0]):
        return f"The data gives no total for {action}, against {against}."
    estimate, low, high = total
    if low <= 0 <= high:
        change = f"has no clear effect on {outcome}"
    else:
        low, high = sorted([abs(low), abs(high)])
        size = rounded(abs(estimate), high - low)
        change = f"{'raises' if estimate > 0 else 'lowers'} {outcome} by about {size}"
    interval = f"{rounded(low, high - low)} to {rounded(high, high - low)}"
    return f"{capital(action)} {change} {over} (95% interval {interval}), against {against}."


def of_one_period(model: pb.Forecaster, treatment: str, is_amount: bool) -> str:
    verb, other = ("setting", "its usual amount") if is_amount else ("applying", "withholding it")
    return (
        f"Each row is for {verb} {treatment} for one {period_name(model.period)} at that place "
        f"alone, against {other} then. Afterwards it runs on as it usually would."
    )


def of_response(
    model: pb.Forecaster, request: pb.GetResponseCurveRequest, elasticity: Interval
) -> str:
    where = _where(model, request.locations or model.locations)
    sentence = (
        f"Each row is for setting {request.treatment} to that value{where} for one "
        f"{period_name(model.period)}, against its usual amount."
    )
    estimate, low, high = elasticity
    if math.isnan(estimate):
        return sentence
    return (
        f"{sentence} Each 1% more changes {_outcome(model)} by {estimate:+.2f}% (95% interval "
        f"{low:+.2f}% to {high:+.2f}%)."
    )


def _outcome(model: pb.Forecaster) -> str:
    return "events" if model.options.outcome == "event" else model.options.outcome


def _where(model: pb.Forecaster, places: Sequence[str]) -> str:
    if len(places) < len(model.locations):
        return f" in {listed(places, MAX_PLACES)}"
    return " everywhere" if len(places) > 1 else ""


def _action(model: pb.Forecaster, plan: Sequence[pb.PlanStep]) -> str:
    clauses = []
    for treatment, group in groupby(sorted(plan, key=lambda s: s.treatment), lambda s: s.treatment):
        steps = list(group)
        where = _where(model, list(dict.fromkeys(step.location for step in steps)))
        if steps[0].HasField("value"):
            value, usual = _range([s.value for s in steps]), _range([s.usual for s in steps])
            clauses.append(f"setting {treatment} to {value} (usually {usual}){where}")
        else:
            clauses.append(f"applying {treatment}{where}")
    first, last = min((s.start for s in plan), key=_order), max((s.end for s in plan), key=_order)
    period, levers = model.period, {(step.treatment, step.location) for step in plan}
    length = _length(first, last, period)
    dates = f"for {span(length, period)} from {day(first, period)}"
    if length == 1:
        dates = when(first, period)
    elif sum(_length(step.start, step.end, period) for step in plan) < length * len(levers):
        dates = f"at times from {day(first, period)} to {day(last, period)}"
    return f"{listed(clauses, MAX_TREATMENTS)} {dates}"


def _against(plan: Sequence[pb.PlanStep], versus: str) -> str:
    switches = list(dict.fromkeys(step.treatment for step in plan if not step.HasField("value")))
    if versus == "usual" or not switches:
        return "business as usual"
    is_all = not any(step.HasField("value") for step in plan)
    pronoun = "it" if len(switches) == 1 else "them"
    return f"withholding {pronoun}" if is_all else f"usual amounts and no {listed(switches)}"


def _range(values: list[float]) -> str:
    ends = min(values), max(values)
    low, high = (f"{one:.3g}" if abs(one) < 100 else f"{one:,.0f}" for one in ends)
    return low if low == high else f"between {low} and {high}"


def _length(first: str, last: str, period: str) -> int:
    """In periods, with both ends."""
    if first.lstrip("-").isdigit():
        return int(last) - int(first) + 1
    elapsed = datetime.fromisoformat(last) - datetime.fromisoformat(first)
    return round(elapsed / duration(period)) + 1


def _order(label: str) -> tuple[int, str]:
    """Dates sort as text, and so do the numbers of periods that are equally long."""
    return len(label), label
