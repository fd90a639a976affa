"""A forecaster's report: what comes next, what acting would change, and how good it has been."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from causecast.errors import DataWarning
from causecast.reports import plans
from causecast.reports.backtest import CAVEAT, accuracy, comparison, score_table
from causecast.reports.charts import BLUE, ORANGE, bars, canvas, chart, label, legend, whole_counts
from causecast.reports.maps import draw_map
from causecast.reports.page import Section, Summary, Table
from causecast.results.forecaster import Forecaster, most_attended
from causecast.results.shapes import Shapes, geometries
from causecast.transport.records import to_rows
from causecast.wording import count, event, listed, when

HIGHEST, DRIVERS = 12, 6
ALMOST_CERTAIN = 0.9
"""If the outcome is this likely somewhere, chances no longer tell the top places apart."""
PLACES = {
    "location": "Place",
    "probability": "Chance",
    "expected_count": "Expected events",
    "q5": "Low",
    "q95": "High",
}


def summarise(model: Forecaster) -> Summary:
    record = model.to_dict()
    return Summary(
        title=f"The forecast of {model.outcome}",
        answer=f"It forecasts {event(record['options'])} in {len(model.locations):,} places.",
        trust=f"On periods held out from training, {comparison(record['validation'])}. {CAVEAT}",
        warnings=model.warnings,
        source=f"{model.name}@{model.version}, with events up to {record['source']['last_period']}",
        table=score_table(record["validation"]),
    )


def compose(
    stale: Forecaster, shapes: Shapes | None = None, plan: pd.DataFrame | None = None
) -> tuple[Summary, list[Section]]:
    """The page leads with the forecast itself, from the log as it is now."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        model = stale.pinned()
        record, forecast, total = model.to_dict(), model.forecast(), model.forecast(by="all")
        first = forecast[forecast.lead == 1]
        by_count = record["options"]["threshold"] == 1 and first.probability.max() > ALMOST_CERTAIN
        key = "expected_count" if by_count else "probability"
        first = first.sort_values(key, ascending=False, kind="stable")
        sections = [
            _by_place(record, first, key, shapes),
            _history(model, forecast, total, str(first.location.iloc[0])),
            _drivers(model, str(first.location.iloc[0])),
            *_attention(record),
            *plans.sections(model, first.location.tolist(), by_count, plan),
            *accuracy(record["validation"], record["calibration"]),
        ]
        notes = list(dict.fromkeys([*forecast.attrs["warnings"], *model.warnings]))
        answer = _answer(record, first, total, by_count)
        return replace(summarise(model), answer=answer, warnings=notes), sections


def _answer(
    record: dict[str, Any], first: pd.DataFrame, total: pd.DataFrame, by_count: bool
) -> str:
    top, whole, what = to_rows(first[:3]), to_rows(total)[0], event(record["options"])
    date = when(record["period"], whole["date"])
    if not by_count:
        places = listed([f"{row['location']} ({row['probability']:.0%})" for row in top])
        return f"{date}, {what} is most likely in {places}."
    places = listed([f"{row['location']} ({count(row['expected_count'])})" for row in top])
    low, high = (count(whole[name]).partition(".")[0] for name in ("q5", "q95"))
    return (
        f"{date}, the count of {record['options']['outcome']} is expected to be about "
        f"{count(whole['expected_count'])} in all (90% range {low} to {high}), "
        f"and highest in {places}."
    )


def _by_place(
    record: dict[str, Any], first: pd.DataFrame, key: str, shapes: Shapes | None
) -> Section:
    places, values = first.location.tolist(), first[key].tolist()
    title, quantity, form = "Risk by place", f"Chance of {event(record['options'])}", "{:.0%}"
    if key == "expected_count":
        title, quantity = "Counts by place", f"Expected count of {record['options']['outcome']}"
        form = "{:,.0f}" if values[0] >= 20 else "{:.1f}"
    found = geometries(record, places, shapes)
    names = [f"{rank}. {place}" for rank, place in enumerate(places[:HIGHEST], 1)]
    text = f"{quantity} in the next period, with the {len(names)} highest places named."
    if found:
        text += " Numbers on the map are ranks. Point at a place for its name."
    if found and (missing := [place for place in places if place not in found]):
        text += f" The map lacks {listed(missing)}."
    figures = [draw_map(places, values, found, form), bars(names, values[:HIGHEST], quantity, form)]
    columns = PLACES | ({"rate": "For each 100,000"} if "rate" in first else {})
    table = Table(to_rows(first), columns, 2, "Every place, with a 90% range for its count")
    return Section(title, text, [figure for figure in figures if figure], table)


def _history(model: Forecaster, forecast: pd.DataFrame, total: pd.DataFrame, top: str) -> Section:
    return Section(
        "History, and what comes next",
        "Recorded events in all places together, and in the highest one. "
        "A gap in the line is a time when nothing was being recorded.",
        [
            _line(model.history(), total, "All places"),
            _line(model.history(locations=top), forecast[forecast.location == top], top),
        ],
    )


def _drivers(model: Forecaster, place: str) -> Section:
    drivers = model.explain(place)
    usual, others = drivers.contribution.iloc[0], drivers[1 : 1 + DRIVERS]
    form = "{:+,.0f}" if others.contribution.abs().max() >= 20 else "{:+.2f}"
    return Section(
        f"Why {place} is high",
        f"Its usual level is {count(usual)} events, and {count(drivers.contribution.sum())} are "
        f"expected. {drivers.attrs['note']}",
        [bars(others.driver.tolist(), others.contribution.tolist(), "Events added", form)],
    )


def _attention(record: dict[str, Any]) -> Iterator[Section]:
    if rows := most_attended(record["attention"]):
        names = [row["source"] + " (overruled)" * row["overruled"] for row in rows]
        start = "your graph" if record["options"]["knowledge"] else "the estimated effects"
        yield Section(
            "What it attends to",
            f"The chance that each helps to forecast, here or next door. It starts from {start}, "
            "and the data can overrule that. What helps to forecast need not be a cause.",
            [bars(names, [max(r["here"], r["nearby"] or 0) for r in rows], "Attention", "{:.0%}")],
        )


@chart
def _line(past: pd.DataFrame, ahead: pd.DataFrame, title: str) -> Axes:
    axes = canvas(2.1)
    axes.plot(past.date, past["count"], color=BLUE, linewidth=1.1, label=label(title))
    axes.vlines(ahead.date, ahead.q5, ahead.q95, ORANGE, alpha=0.4, linewidth=4, label="90% range")
    axes.plot(ahead.date, ahead.expected_count, "o", color=ORANGE, markersize=4, label="Expected")
    return legend(whole_counts(axes))
