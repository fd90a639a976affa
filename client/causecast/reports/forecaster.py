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
from causecast.reports.charts import BLUE, ORANGE, bars, canvas, chart, label, legend
from causecast.reports.maps import draw_map
from causecast.reports.page import Section, Summary, Table
from causecast.results.forecaster import Forecaster, most_attended
from causecast.results.shapes import Shapes, features
from causecast.transport.records import to_rows
from causecast.wording import count, event, listed, when

HIGHEST, DRIVERS, MAX_BARS = 12, 6, 12
ALMOST_CERTAIN = 0.9
"""If the outcome is this likely somewhere, chances no longer tell the top places apart."""
PLACES = {
    "location": "Place",
    "probability": "Chance",
    "expected_count": "Expected",
    "q5": "Low",
    "q95": "High",
}


def summarise(model: Forecaster) -> Summary:
    record, places = model.to_dict(), f"{len(model.locations):,} places"
    places = "one series" if len(model.locations) == 1 else places
    return Summary(
        title=f"The forecast of {model.outcome}",
        answer=f"It forecasts {event(record['options'])} in {places}.",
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
        notes = list(dict.fromkeys([*forecast.attrs["warnings"], *model.warnings]))
        if forecast.expected_count.isna().any():
            answer = "There is no forecast, as a covariate is far outside its range in training."
            sections = list(accuracy(record["validation"], record["calibration"]))
            return replace(summarise(model), answer=answer, warnings=notes), sections
        first = forecast[forecast.lead == 1]
        by_count = record["options"]["threshold"] == 1 and first.probability.max() > ALMOST_CERTAIN
        by_count = by_count or record["is_amount"]
        key = "expected_count" if by_count else "probability"
        first = first.sort_values(key, ascending=False, kind="stable")
        sections = [
            *([_by_place(record, first, key, shapes)] if len(first) > 1 else []),
            _history(model, forecast, total, str(first.location.iloc[0])),
            *([_late_reports(model)] if record["has_late_reports"] else []),
            _drivers(model, str(first.location.iloc[0])),
            *_attention(record),
            *plans.sections(model, first.location.tolist(), by_count, plan),
            *accuracy(record["validation"], record["calibration"]),
        ]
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
    low, high = (
        count(whole[name]) if record["is_amount"] else f"{whole[name]:,}" for name in ("q5", "q95")
    )
    subject = f"{'' if record['is_amount'] else 'the count of '}{record['options']['outcome']}"
    about = f"{date}, {subject} is expected to be about {count(whole['expected_count'])}"
    if len(first) == 1:
        return f"{about} (90% range {low} to {high})."
    return f"{about} in all (90% range {low} to {high}), and highest in {places}."


def _by_place(
    record: dict[str, Any], first: pd.DataFrame, key: str, shapes: Shapes | None
) -> Section:
    places, values = first.location.tolist(), first[key].tolist()
    title, quantity, form = "Risk by place", f"Chance of {event(record['options'])}", "{:.0%}"
    if key == "expected_count":
        title, quantity = "Counts by place", f"Expected count of {record['options']['outcome']}"
        if record["is_amount"]:
            title, quantity = "Amounts by place", f"Expected {record['options']['outcome']}"
        form = "{:,.0f}" if values[0] >= 20 else "{:.3g}"
    found = {place: one["geometry"] for place, one in features(record, places, shapes).items()}
    names = [f"{rank}. {place}" for rank, place in enumerate(places[:HIGHEST], 1)]
    text = f"{quantity} in the next period, with the {len(names)} highest places named."
    if found:
        text += " Numbers on the map are ranks. Point at a place for its name."
    if found and (missing := [place for place in places if place not in found]):
        text += f" The map lacks {listed(missing)}."
    figures = [draw_map(places, values, found, form), bars(names, values[:HIGHEST], quantity, form)]
    columns = PLACES | ({"rate": "For each 100,000"} if "rate" in first else {})
    if record["is_amount"]:
        del columns["probability"]
    table = Table(to_rows(first), columns, 2, "Every place, with its 90% range")
    return Section(title, text, [figure for figure in figures if figure], table)


def _history(model: Forecaster, forecast: pd.DataFrame, total: pd.DataFrame, top: str) -> Section:
    periods, has_several = max(90, 2 * len(total)), len(model.locations) > 1
    lines = [
        _line(model.history(periods), total, "All places" if has_several else "Recorded", model)
    ]
    if has_several:
        lines.append(
            _line(model.history(periods, top), forecast[forecast.location == top], top, model)
        )
    return Section(
        "History, and what comes next",
        f"What was recorded{' in all places together, and in the highest one' * has_several}. "
        "A gap in the line is a time when nothing was being recorded.",
        lines,
    )


def _late_reports(model: Forecaster) -> Section:
    recent = model.nowcast(by="all")
    latest, past = recent.iloc[-1], model.history(max(26, 2 * len(recent)))
    columns = {"date": "Date", "reported": "In so far", "expected_count": "Expected"}
    return Section(
        "Reports still to come",
        f"The latest periods look low because reports come late. For the last one, "
        f"{latest.reported:,.10g} is in so far, and about {count(latest.expected_count)} is "
        "expected in the end. The forecast allows for that.",
        [_line(past, recent, "In so far", model)],
        Table(to_rows(recent[::-1]), columns | {"q5": "Low", "q95": "High"}, 1, "The figures"),
    )


def _drivers(model: Forecaster, place: str) -> Section:
    drivers = model.explain(place)
    usual, others = drivers.contribution.iloc[0], drivers[1 : 1 + DRIVERS]
    form = "{:+,.0f}" if others.contribution.abs().max() >= 20 else "{:+.2f}"
    return Section(
        f"Why {place} is high" if len(model.locations) > 1 else "What the forecast is made of",
        f"Its usual level is {count(usual)}, and {count(drivers.contribution.sum())} is "
        f"expected. {drivers.attrs['note']}",
        [bars(others.driver.tolist(), others.contribution.tolist(), "Added to the forecast", form)],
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
def _line(past: pd.DataFrame, ahead: pd.DataFrame, title: str, model: Forecaster) -> Axes:
    axes = canvas(2.1)
    axes.plot(past.date, past["count"], color=BLUE, linewidth=1.1, label=label(title))
    band: dict[str, Any] = {"color": ORANGE, "alpha": 0.4, "label": "90% range"}
    if is_long := len(ahead) > MAX_BARS:
        axes.fill_between(ahead.date, ahead.q5, ahead.q95, linewidth=0, **band)
    else:
        axes.vlines(ahead.date, ahead.q5, ahead.q95, linewidth=4, **band)
    style = "-" if is_long else "o"
    axes.plot(ahead.date, ahead.expected_count, style, color=ORANGE, markersize=4, label="Expected")
    return legend(plans.of_outcome(axes, model))
