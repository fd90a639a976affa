"""A plan's answer: what it changes, and the paths with and without it."""

import pandas as pd
from markupsafe import Markup

from causecast.exports import Rows
from causecast.reports.charts import GREY, Series, bars, plot
from causecast.reports.page import Section, Summary, Tile
from causecast.reports.tables import Columns, Table
from causecast.results.forecaster import Forecaster
from causecast.wording import count, day, period_name, signed, span

MAX_BARS = 10
CHANGE = ("count_change", "count_low", "count_high")
COUNTS: Columns = {
    "count0": ("Without", count),
    "count1": ("With", count),
    CHANGE: "Change (95% interval)",
}
CAUSAL = "It is causal only if the log records all that drives both the treatment and the outcome."


def statement(model: Forecaster, plan: pd.DataFrame) -> str:
    total, length = plan.attrs["total"], span(len(plan.attrs["path"]), model.to_dict()["period"])
    if pd.isna(total["count_change"]):
        return "The log holds nothing like this plan, so it has no total."
    change, low, high = (signed(total[name]) for name in CHANGE)
    return f"The plan changes the total over {length} by {change} (95% interval {low} to {high})."


def compose(model: Forecaster, plan: pd.DataFrame) -> tuple[Summary, list[Section]]:
    """`plan` is an answer of `scenario`."""
    has_total = pd.notna(plan.attrs["total"]["count_change"])
    summary = Summary(
        title=f"What a plan would do to {model.outcome}",
        answer=statement(model, plan),
        trust=CAUSAL,
        warnings=plan.attrs["warnings"],
        source=f"{model.name}@{plan.attrs['version']}",
        tiles=_tiles(plan) if has_total else (),
    )
    return summary, [paths(model, plan), *_by_place(plan)] if has_total else []


def paths(
    model: Forecaster, plan: pd.DataFrame, title: str = "Your plan", text: str = ""
) -> Section:
    period = model.to_dict()["period"]
    rows = [row | {"date": day(row["date"], period)} for row in plan.attrs["path"]]
    folded = f"Every {period_name(period)}'s figures"
    text = (
        text or "What is expected with the plan and without it, in all the places that it reaches."
    )
    chart = _chart(plan.attrs["path"], model.outcome)
    return Section(title, text, [chart], Table(rows, {"date": "Date", **COUNTS}, folded))


def _chart(path: Rows, outcome: str) -> Markup:
    rows = [
        {**row, "low": row["count0"] + row["count_low"], "high": row["count0"] + row["count_high"]}
        for row in path
    ]
    series = [
        Series("Without", rows, "date", "count0", colour=GREY, style="dashed"),
        Series("With the plan", rows, "date", "count1", ("low", "high"), band="95% interval"),
    ]
    return plot(series, "", f"Expected {outcome}", zero=True)


def _tiles(plan: pd.DataFrame) -> list[Tile]:
    total = plan.attrs["total"]
    change, low, high = (signed(total[name]) for name in CHANGE)
    share = f"{total['count_change'] / total['count0']:+z.0%}" if total["count0"] else ""
    return [
        Tile("Without the plan", count(total["count0"]), "expected in all"),
        Tile("With the plan", count(total["count1"]), share),
        Tile("Change", change, f"95% interval {low} to {high}"),
    ]


def _by_place(plan: pd.DataFrame) -> list[Section]:
    changes = plan.groupby("location").count_change.sum()
    if len(changes) == 1:
        return []
    largest = changes[changes.abs().nlargest(MAX_BARS).index]
    treated = set(plan.location[plan.treated])
    names = [f"{place}{'' if place in treated else ' (spillover)'}" for place in largest.index]
    text = "The places that change most. Spillover is the change at a place outside the plan."
    return [Section("Where it changes", text, [bars(names, largest.tolist(), "Change", signed)])]
