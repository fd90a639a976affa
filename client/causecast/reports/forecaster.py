"""A forecaster's report: what comes next, what acting would change, and how good it has been."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from causecast.errors import DataWarning
from causecast.reports import plans, treatments
from causecast.reports.backtest import CAVEAT, accuracy, comparison, losses, verdicts
from causecast.reports.charts import bars
from causecast.reports.outlook import Outlook
from causecast.reports.page import Section, Summary
from causecast.results.forecaster import Forecaster, most_attended, some_leads
from causecast.results.shapes import Shapes
from causecast.wording import day, event, listed, percent, period_name, plural, span


def summarise(model: Forecaster) -> Summary:
    record, places = model.to_dict(), len(model.locations)
    period, last = record["period"], record["source"]["last_period"]
    where = "one series" if places == 1 else plural(places, "place")
    ahead = span(record["options"]["horizon"], period)
    levers = f" You can ask what-if about {listed([*model.treatments])}." * bool(model.treatments)
    return Summary(
        title=f"The forecast of {model.outcome}",
        answer=f"It forecasts {event(record['options'])} in {where}, {ahead} ahead.{levers}",
        trust=f"Tested on {period_name(period)}s that it had not seen, "
        f"{comparison(record['validation'])}.{f' {CAVEAT}' * (not model.is_amount)}",
        warnings=model.warnings,
        source=f"{model.name}@{model.version}, with events up to {day(last, period)}",
        table=verdicts(some_leads(record["validation"]), period),
        details=losses(record["validation"]),
        period=period,
    )


def compose(
    stale: Forecaster, shapes: Shapes | None = None, plan: pd.DataFrame | None = None
) -> tuple[Summary, list[Section]]:
    """The page leads with the plan, if one is given, or else with the forecast as it is now."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        outlook = Outlook(stale.pinned(), shapes, is_issued=True)
        summary, sections = headline(outlook), list[Section]()
        if plan is not None:
            summary, sections = plans.compose(outlook.model, plan)
            sections.append(
                Section("The forecast", outlook.answer(), points=headline(outlook).doubts)
            )
        if outlook.is_supported:
            top = outlook.places[0]
            sections += overview(outlook)
            if len(outlook.places) > 1:
                sections.append(outlook.ahead(top))
            sections += [outlook.drivers(top), *attention(outlook.record)]
            sections += treatments.sections(outlook, with_example=plan is None)
        return summary, [*sections, *tested(outlook.record)]


def headline(outlook: Outlook, place: str | None = None) -> Summary:
    answer, tiles = outlook.answer(place), outlook.tiles(place)
    return replace(summarise(outlook.model), answer=answer, tiles=tiles, warnings=outlook.warnings)


def overview(outlook: Outlook) -> Iterator[Section]:
    if has_several := len(outlook.places) > 1:
        yield outlook.by_place()
    yield outlook.ahead()
    yield from outlook.by_region()
    if has_several and outlook.horizon > 1:
        yield outlook.every_lead()
    yield from outlook.late_reports()


def tested(record: dict[str, Any]) -> Iterator[Section]:
    title = "How it did in its tests"
    return accuracy(record["validation"], record["calibration"], record["period"], title)


def attention(record: dict[str, Any]) -> Iterator[Section]:
    if rows := most_attended(record["attention"]):
        names = [row["source"] + " (overruled)" * row["overruled"] for row in rows]
        start = "your graph" if record["options"]["knowledge"] else "the estimated effects"
        chances = [max(row["here"], row["nearby"] or 0) for row in rows]
        yield Section(
            "What it attends to",
            f"It starts from {start}, and the data can overrule that. What helps to forecast need "
            "not be a cause.",
            [bars(names, chances, "Chance that it helps to forecast, here or next door", percent)],
        )
