"""The part of a forecaster's report about acting: where it helps most, and what would follow."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from causecast.errors import Error
from causecast.reports.charts import (
    BLUE,
    GREY,
    bars,
    canvas,
    chart,
    intervals,
    label,
    legend,
    whole_counts,
)
from causecast.reports.page import Section, Table
from causecast.results.forecaster import Forecaster
from causecast.transport.frames import as_dates
from causecast.transport.records import to_rows
from causecast.wording import count, listed

MOST_CHOICES = 20_000
"""Limits the page's size. Past this many what-if answers, only the highest places are offered."""
TOP, PERIODS, LEADS = 5, 14, 21
MOST_RANKED = 3
EFFECTS = {
    "treatment": "Treatment",
    "lead": "Periods ahead",
    "ate": "Effect on the chance",
    "ci_low": "Low",
    "ci_high": "High",
    "count_ate": "On the count",
    "rate_ratio": "Rate ratio",
    "e_value": "E-value",
}
CHANCES = [
    "p0",
    "p1",
    "effect",
    "ci_low",
    "ci_high",
    "spillover",
    "spillover_low",
    "spillover_high",
]
COUNTS = ["count0", "count1", "count_change", "count_low", "count_high"]
CAUSAL = "They are causal only if the log records all that drives both treatment and outcome."


def sections(
    model: Forecaster, places: list[str], by_count: bool, plan: pd.DataFrame | None
) -> Iterator[Section]:
    """`plan` is an answer of `scenario`. Without one, the most helpful treatment gets a plan."""
    if not (record := model.to_dict())["effects"]:
        return
    places = [place for place in places if place not in record["new_locations"]]
    if plan is not None:
        yield _path(model, "Your plan", "With the plan", plan)
    first = [row for row in record["effects"] if row["lead"] == 1]
    helpful = [row for row in first if _helps(row)]
    helpful.sort(key=lambda row: row["rate_ratio"] or 1)
    for index, row in enumerate(helpful[:MOST_RANKED]):
        ranking = model.rank(row["treatment"], TOP)
        if len(ranking):
            yield _ranking(model, row["treatment"], ranking, record["options"]["threshold"])
            if plan is None and not index:
                yield from _example(model, row["treatment"], ranking.location.tolist())
    yield _what_if(model, places, max(row["lead"] for row in record["effects"]), by_count)
    yield _effects(record["effects"], first, by_count)


def _helps(effect: dict[str, Any]) -> bool:
    limits = (effect[name] for name in ("ci_high", "att_ci_high", "count_high", "count_att_high"))
    return any(limit is not None and limit < 0 for limit in limits)


def _ranking(model: Forecaster, treatment: str, ranking: pd.DataFrame, threshold: int) -> Section:
    unit = f"Fall in {model.outcome}" if model.is_amount else "Events averted"
    unit = unit if threshold == 1 else "Fall in the summed chance"
    names = [f"{row['rank']}. {row['location']}" for row in to_rows(ranking)]
    form = "{:,.0f}" if -ranking.change.min() >= 20 else "{:.2f}"
    return Section(
        f"Where {treatment} helps most",
        "What one period of it averts in the next, there and next door. Each place is judged by "
        "what it adds to those above it.",
        [bars(names, (-ranking.change).tolist(), unit, form)],
    )


def _example(model: Forecaster, treatment: str, places: list[str]) -> Iterator[Section]:
    try:
        plan = model.scenario({treatment: places}, periods=PERIODS, leads=LEADS)
    except Error as error:
        if error.reason not in ("RETRAIN_NEEDED", "ANSWER_TOO_LARGE"):
            raise
        return
    if pd.notna(plan.attrs["total"]["count_change"]):
        lead = f"With {treatment} in {listed(places)} for {PERIODS} periods"
        yield _path(model, f"A plan of {treatment}", lead, plan)


def _path(model: Forecaster, title: str, lead: str, plan: pd.DataFrame) -> Section:
    total, path, notes = (
        plan.attrs["total"],
        pd.DataFrame(plan.attrs["path"]),
        plan.attrs["warnings"],
    )
    if pd.isna(total["count_change"]):
        return Section(title, "The log holds nothing like it, so it has no total.", points=notes)
    change, low, high = (count(total[name], "+") for name in COUNTS[2:])
    return Section(
        title,
        f"{lead}, the total over {len(path)} periods goes from {count(total['count0'])} to "
        f"{count(total['count1'])}: a change of {change} (95% interval {low} to {high}).",
        [_paths(path.assign(date=as_dates(path.date)), model)],
        points=notes,
    )


@chart
def _paths(path: pd.DataFrame, model: Forecaster) -> Axes:
    axes = canvas(2.6)
    limits = path.count0 + path.count_low, path.count0 + path.count_high
    axes.plot(path.date, path.count0, ".-", color=GREY, label="Without")
    axes.plot(path.date, path.count1, ".-", color=BLUE, label="With")
    axes.fill_between(path.date, *limits, color=BLUE, alpha=0.2, linewidth=0, label="95% interval")
    return legend(of_outcome(axes, model))


def of_outcome(axes: Axes, model: Forecaster) -> Axes:
    """With the outcome's count or amount up the side."""
    whole_counts(axes)
    if model.is_amount:
        axes.set_ylabel(label(model.outcome))
        axes.locator_params("y", integer=False)
    return axes


def _what_if(model: Forecaster, by_risk: list[str], leads: int, by_count: bool) -> Section:
    places, treatments = by_risk[: max(1, MOST_CHOICES // (leads * len(model.treatments)))], []
    figures = [*CHANCES, *COUNTS]
    for name in model.treatments:
        frame = model.what_if(name, places)
        rows = frame[["treatment_date", "date", "location", *figures]]
        checks = [note for note in frame.attrs["warnings"] if note not in model.warnings]
        treatments.append(
            {"name": name, "rows": to_rows(rows.round(dict.fromkeys(figures, 5))), "checks": checks}
        )
    return Section(
        "What if you act?",
        "Choose one treatment, applied at one place in the next period, and compare it with "
        f"withholding that treatment there. Changes have 95% intervals. {CAUSAL}",
        what_if={
            "outcome": model.outcome,
            "isAmount": model.is_amount,
            "byCount": bool(by_count),
            "treatments": treatments,
        },
    )


def _effects(effects: list[dict[str, Any]], first: list[dict[str, Any]], by_count: bool) -> Section:
    failed = list(dict.fromkeys(row["treatment"] for row in effects if row["checks"]))
    text = f" Checks failed for {listed(failed)}; choose one above to read them." * bool(failed)
    if by_count and (known := [row for row in first if row["rate_ratio"] is not None]):
        names = "rate_ratio", "rate_ratio_low", "rate_ratio_high"
        lines: list[Any] = [(r["treatment"], *(100 * (r[n] - 1) for n in names)) for r in known]
        figures = [intervals(lines, "Change in the next period's count, in percent")]
        text = f"How each treatment changes the count, adjusted for when it is applied.{text}"
    else:
        known = [row for row in first if row["ate"] is not None]
        lines = [
            (r["treatment"], *(100 * r[n] for n in ("ate", "ci_low", "ci_high"))) for r in known
        ]
        naive = "Plain difference", [100 * row["naive"] for row in known]
        quantity = "Change in the next period's chance, in percentage points"
        figures = [intervals(lines, quantity, naive)] if lines else []
        text = (
            "The plain difference compares periods with and without a treatment. It misleads if it "
            f"is applied when trouble is already expected, and the effect adjusts for that.{text}"
        )
    return Section("Average effects", text, figures, Table(effects, EFFECTS, folded="The figures"))
