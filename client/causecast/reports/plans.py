"""A plan's answer: what it changes, beside another plan's, or as the best within a budget."""

import math
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import pandas as pd
from markupsafe import Markup

from causecast.reports.charts import BLUE, GREY, ORANGE, Series, bars, plot
from causecast.reports.outlook import Outlook
from causecast.reports.page import Section, Summary, Tile
from causecast.reports.tables import Columns, Table, dates
from causecast.results.forecaster import Forecaster
from causecast.transport.records import to_rows
from causecast.wording import count, day, listed, percent, period_name, rounded, signed, span

NAMES = ("Plan A", "Plan B")
MAX_BARS, MIN_BAR = 10, 0.01
"""A bar that is under this share of the longest cannot be seen."""
CHANGE = ("count_change", "count_low", "count_high")
COUNTS: Columns = {
    "count0": ("Without", count),
    "count1": ("With", count),
    CHANGE: "Change (95% interval)",
}
CAUSAL = "It holds only if the data records everything that drives both the action and the outcome."


def compose(model: Forecaster, plan: pd.DataFrame) -> tuple[Summary, list[Section]]:
    """`plan` is an answer of `scenario`."""
    if not has_total(plan):
        return _summary(model, [plan], plan.attrs["statement"] + _why_not(plan)), []
    total = plan.attrs["total"]
    ratio = total["count_change"] / (total["count0"] or math.inf)
    share = f"{percent(abs(ratio))} {'less' if ratio < 0 else 'more'}" if ratio else ""
    without, with_it = (
        rounded(total[n], total["count_high"] - total["count_low"]) for n in ("count0", "count1")
    )
    tiles = [
        Tile("Without the plan", without, f"expected over {_length(model, plan)}"),
        Tile("With the plan", with_it, share),
        _change("Change", [total[name] for name in CHANGE]),
    ]
    summary = _summary(model, [plan], plan.attrs["statement"], tiles)
    return summary, [paths(model, plan), *_by_place(plan)]


def compare(model: Forecaster, *pair: pd.DataFrame) -> tuple[Summary, list[Section]]:
    """Two answers of `scenario`, which were followed for the same time."""
    named = dict(zip(NAMES, pair, strict=True))
    words = [f"{name}: {one.attrs['statement']}{_why_not(one)}" for name, one in named.items()]
    totals = {name: [one.attrs["total"][key] for key in CHANGE] for name, one in named.items()}
    if not all(map(has_total, pair)):
        answer = "The plans cannot be compared, as the data gives no total for one or both."
        return _summary(model, pair, answer), [Section("The two plans", "", points=words)]
    answer = which_does_more(totals, model.outcome, _length(model, pair[0]))
    changes = _changes(model, named)
    charts = [_chart(one, name) for name, one in named.items()]
    return _summary(model, pair, answer, [_change(*one) for one in totals.items()]), [
        Section("Side by side", "", charts, points=words, side_by_side=True),
        Section("What each changes", "Each is shaded with its 95% interval.", [changes]),
    ]


def which_does_more(totals: dict[str, list[float]], outcome: str, length: str) -> str:
    """Each plan's total is its change and that change's limits."""
    (lower, (least, _, top)), (higher, (most, bottom, _)) = sorted(
        totals.items(), key=itemgetter(1)
    )
    if all(low <= 0 <= high for _, low, high in totals.values()):
        return f"Neither plan has a clear effect on {outcome} over {length}."
    if top < 0 < bottom:
        return f"{lower} lowers {outcome} over {length}, and {higher} raises it."
    first, way, second = (higher, "raise", lower) if most > -least else (lower, "lower", higher)
    verb, doubt = ("does", "") if top < bottom else ("seems to do", ", but their intervals overlap")
    return f"{first} {verb} more to {way} {outcome} than {second} over {length}{doubt}."


def best(outlook: Outlook, ranking: pd.DataFrame, budget: float) -> tuple[Summary, list[Section]]:
    """`ranking` is an answer of `rank`."""
    model, total = outlook.model, ranking.attrs["total"]
    rows = [row | {"rank": 1 + outlook.places.index(row["location"])} for row in to_rows(ranking)]
    if not rows:
        answer = "No plan is chosen, as nothing that this budget can buy is known to help."
        is_known = pd.notna(total["gain"])
        return _summary(model, [ranking], answer if is_known else ranking.attrs["statement"]), []
    tiles = [
        _change("Change", [total[name] for name in ("gain", "gain_low", "gain_high")]),
        Tile("Cost", _money(total["cost"]), f"of a budget of {_money(budget)}"),
        Tile("Places", f"{ranking.location.nunique():,}", f"of {len(model.locations):,}"),
    ]
    columns: Columns = {
        "location": "Place",
        "treatment": "What to do",
        "rank": "Rank in the forecast",
        **({"value": "Set to"} if "value" in ranking else {}),
        "cost": ("Cost", _money),
        "change": ("Change", signed),
    }
    text = (
        "Each step is judged by what it adds to those above it. The total may be less than their "
        "sum, as it allows for having picked the places that look best."
    )
    sections = [Section("What to do, and where", text, table=Table(rows, columns))]
    if drawn := outlook.map(ranking.location.tolist()):
        sections.append(Section("On the map", "The plan's places are outlined.", [drawn]))
    return _summary(model, [ranking], ranking.attrs["statement"], tiles), sections


def _money(cost: float) -> str:
    return f"{cost:,.2f}".removesuffix(".00") if cost >= 0.1 else f"{cost:.2g}"


def has_total(plan: pd.DataFrame) -> bool:
    return bool(pd.notna(plan.attrs["total"]["count_change"]))


def unsupported(plan: pd.DataFrame) -> list[str]:
    """The plan's own places that have no answer."""
    return list(plan.location[plan.treated & ~plan.supported].unique())


def _why_not(plan: pd.DataFrame) -> str:
    """Warnings give any reason that is not about particular places."""
    places = [] if has_total(plan) else unsupported(plan)
    return f" The data holds no comparable case for {listed(places)}." * bool(places)


def _summary(
    model: Forecaster, answers: Sequence[pd.DataFrame], answer: str, tiles: Sequence[Tile] = ()
) -> Summary:
    last = day(answers[0].attrs["last_period"], period := model.to_dict()["period"])
    return Summary(
        title=f"What {'a plan' if len(answers) == 1 else 'two plans'} would do to {model.outcome}",
        answer=answer,
        trust=CAUSAL * bool(tiles),
        warnings=list(dict.fromkeys(note for one in answers for note in one.attrs["warnings"])),
        source=f"{model.name}@{answers[0].attrs['version']}, with events up to {last}",
        tiles=tiles,
        period=period,
    )


def _length(model: Forecaster, plan: pd.DataFrame) -> str:
    return span(len(plan.attrs["path"]), model.to_dict()["period"])


def _change(label: str, figures: Sequence[Any]) -> Tile:
    """Rounded as the plan's sentence is."""
    change, low, high = (rounded(one, figures[2] - figures[1]) for one in figures)
    return Tile(label, f"{'+' * (figures[0] > 0)}{change}", f"95% interval {low} to {high}")


def paths(
    model: Forecaster, plan: pd.DataFrame, title: str = "With and without", text: str = ""
) -> Section:
    period = model.to_dict()["period"]
    folded = f"Every {period_name(period)}'s figures"
    table = Table(plan.attrs["path"], {"date": dates(period), **COUNTS}, folded)
    text = text or "What is expected, in all the places that the plan reaches."
    charts = [_chart(plan, f"Expected {model.outcome}"), _changes(model, {"": plan}, 140)]
    return Section(title, text, charts, table)


def _changes(model: Forecaster, named: dict[str, pd.DataFrame], height: int = 230) -> Markup:
    """Beside the total of many places, a change in a few is too small to see."""
    series = [
        Series(name, one.attrs["path"], "date", CHANGE[0], CHANGE[1:], colour)
        for (name, one), colour in zip(named.items(), (BLUE, ORANGE), strict=False)
    ]
    return plot(series, "", f"Change in {model.outcome}", zero=True, height=height)


def _chart(plan: pd.DataFrame, title: str) -> Markup:
    rows = [
        {**row, "low": row["count0"] + row["count_low"], "high": row["count0"] + row["count_high"]}
        for row in plan.attrs["path"]
    ]
    series = [
        Series("Without", rows, "date", "count0", colour=GREY, style="dashed"),
        Series("With the plan", rows, "date", "count1", ("low", "high"), band="95% interval"),
    ]
    return plot(series, "", title, zero=True)


def _by_place(plan: pd.DataFrame) -> list[Section]:
    changes = plan.groupby("location").count_change.sum()
    largest = changes[changes.abs().nlargest(MAX_BARS).index]
    if len(largest := largest[largest.abs() > MIN_BAR * largest.abs().max()]) < 2:
        return []
    treated = set(plan.location[plan.treated])
    names = [f"{place}{'' if place in treated else ' (spillover)'}" for place in largest.index]
    text = "The places that change most. Spillover is the change at a place outside the plan."
    return [Section("Where it changes", text, [bars(names, largest.tolist(), "Change", signed)])]
