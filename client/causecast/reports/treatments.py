"""What a forecaster's treatments do: on average, at each place, and where they help most."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import pandas as pd

from causecast.errors import Error, to_notes
from causecast.exports import Rows
from causecast.reports import plans
from causecast.reports.charts import Series, bars, intervals, plot
from causecast.reports.outlook import Outlook
from causecast.reports.page import Section
from causecast.reports.tables import Columns, Table, dates
from causecast.reports.trust import plain_words
from causecast.transport.records import to_rows
from causecast.v1.common_pb2 import Warning
from causecast.wording import capital, count, percent, period_name, points, span, when

MAX_ANSWERS = 2_000
"""Limits the page's size. Past this many what-if answers, only the highest places are offered."""
MAX_RANKED, TOP, PERIODS, LEADS = 3, 5, 14, 21
EFFECT = ("effect", "ci_low", "ci_high")
CHANCES: Columns = {
    "p0": ("Without", percent),
    "p1": ("With", percent),
    EFFECT: ("Change in points (95% interval)", points),
    ("spillover", "spillover_low", "spillover_high"): ("Next door, in points", points),
}


def sections(outlook: Outlook, *, with_example: bool) -> Iterator[Section]:
    """The example is a plan of the most helpful treatment."""
    model, effects = outlook.model, outlook.record["effects"]
    if not effects:
        return
    for index, treatment in enumerate(helpful(effects)[:MAX_RANKED]):
        if len(ranking := model.rank(treatment, TOP)):
            yield _ranking(outlook, treatment, ranking)
            if with_example and not index:
                yield from _example(outlook, treatment, ranking.location.tolist())
    if switches := [name for name, kind in model.treatments.items() if kind != "amount"]:
        yield _what_if(outlook, switches)
    yield from in_general(outlook)


def in_general(outlook: Outlook) -> Iterator[Section]:
    """Each amount's response curve, and the other treatments' average effects."""
    amounts = [name for name, kind in outlook.model.treatments.items() if kind == "amount"]
    for name in amounts:
        yield _response(outlook, name)
    if effects := [row for row in outlook.record["effects"] if row["treatment"] not in amounts]:
        yield _averages(outlook, effects)


def _response(outlook: Outlook, treatment: str) -> Section:
    curve, outcome = outlook.model.response(treatment), outlook.model.outcome
    rows = to_rows(
        curve.assign(low=curve.count0 + curve.count_low, high=curve.count0 + curve.count_high)
    )
    line = Series("Expected", rows, "value", "count1", ("low", "high"), band="95% interval")
    chart = plot([line], capital(treatment), f"Expected {outcome}", zero=True)
    return Section(
        f"What {treatment} does to {outcome}",
        curve.attrs["statement"].replace("Each row", "Each point", 1),
        [chart] if curve.count1.notna().any() else [],
        Table(rows, {"value": capital(treatment), **plans.COUNTS}, "The figures"),
        _doubts(outlook, curve),
    )


def _doubts(outlook: Outlook, answer: pd.DataFrame) -> list[str]:
    """Those that the top of the page does not give already."""
    notes = [note for note in answer.attrs["warnings"] if note not in outlook.warnings]
    return plain_words(notes, outlook.period)


def helpful(effects: Rows) -> list[str]:
    """The treatments that clearly lower the outcome, the strongest first."""
    limits = "ci_high", "att_ci_high", "count_high", "count_att_high"
    rows = [
        row
        for row in _first_leads(effects)
        if row["kind"] != "amount" and any((row[name] or 0) < 0 for name in limits)
    ]
    return [row["treatment"] for row in sorted(rows, key=lambda row: row["rate_ratio"] or 1)]


def _first_leads(effects: Rows) -> Rows:
    """Each treatment's earliest."""
    by_lead = sorted(effects, key=lambda row: -row["lead"])
    return list({row["treatment"]: row for row in by_lead}.values())


def _ranking(outlook: Outlook, treatment: str, ranking: pd.DataFrame) -> Section:
    model, name = outlook.model, period_name(outlook.period)
    unit = f"Fall in {model.outcome}" if model.is_amount else "Events averted"
    unit = unit if outlook.record["options"]["threshold"] == 1 else "Fall in the summed chance"
    return Section(
        f"Where {treatment} helps most",
        f"What one {name} of it averts, there and next door. Each place is judged by what it adds "
        "to those above it.",
        [bars(ranking.location.tolist(), (-ranking.change).tolist(), unit)],
    )


def _example(outlook: Outlook, treatment: str, places: list[str]) -> Iterator[Section]:
    model = outlook.model
    try:
        plan = model.scenario({treatment: places}, periods=PERIODS, leads=LEADS)
    except Error as error:
        if error.reason not in ("RETRAIN_NEEDED", "ANSWER_TOO_LARGE"):
            raise
        return
    if plans.has_total(plan):
        section = plans.paths(model, plan, f"A plan of {treatment}", plan.attrs["statement"])
        yield replace(section, points=_doubts(outlook, plan))


def _what_if(outlook: Outlook, switches: list[str]) -> Section:
    model, choices = outlook.model, {}
    known = [place for place in outlook.places if place not in outlook.record["new_locations"]]
    places = known[: max(1, MAX_ANSWERS // len(outlook.record["effects"]))]
    rank = {place: index for index, place in enumerate(places)}
    for treatment in switches:
        frame = model.what_if(treatment, places)
        checks = _doubts(outlook, frame)
        rows = sorted(to_rows(frame), key=lambda row: (rank[row["location"]], row["lead"]))
        for place, own in groupby(rows, lambda row: row["location"]):
            choice = _choice(outlook, treatment, place, list(own))
            choices[treatment, place] = replace(choice, points=checks)
    text = (
        f"Choose one treatment, applied at one place for one {period_name(outlook.period)}, and "
        f"compare it with withholding it there. {plans.CAUSAL}"
    )
    return Section("What if you act?", text, choices=choices)


def _choice(outlook: Outlook, treatment: str, place: str, rows: list[dict[str, Any]]) -> Section:
    first, period = rows[0], outlook.period
    if first["effect"] is None:
        return Section("", f"The data holds no comparable case of {treatment} in {place}.")
    what, applied, withheld = "chance of", percent(first["p1"]), percent(first["p0"])
    if outlook.by_count:
        what = "expected" if outlook.model.is_amount else "expected count of"
        applied, withheld = count(first["count1"]), count(first["count0"])
    _, low, high = (first[name] for name in (plans.CHANGE if outlook.by_count else EFFECT))
    text = (
        f"With {treatment} in {place} {when(first['treatment_date'], period)}, the {what} "
        f"{outlook.model.outcome} there {when(first['date'], period)} is {applied}, against "
        f"{withheld} without it.{' The interval includes no change.' * (low <= 0 <= high)}"
    )
    columns = plans.COUNTS if outlook.by_count else CHANCES
    return Section("", text, table=Table(rows, {"date": dates(period), **columns}))


def _averages(outlook: Outlook, effects: Rows) -> Section:
    model, by_count, period = outlook.model, outlook.by_count, outlook.period
    first, name = _first_leads(effects), period_name(period)
    if by_count and (known := [row for row in first if row["rate_ratio"] is not None]):
        fields = "rate_ratio", "rate_ratio_low", "rate_ratio_high"
        lines = [(row["treatment"], *(100 * (row[n] - 1) for n in fields)) for row in known]
        figures = [intervals(lines, f"Change in one {name}'s {model.outcome}, in percent")]
        text = "What each treatment does soonest, adjusted for when it is applied."
    else:
        known = [row for row in first if row["ate"] is not None]
        lines = [(r["treatment"], *(100 * r[n] for n in ("ate", *EFFECT[1:]))) for r in known]
        naive = "Plain difference", [100 * row["naive"] for row in known]
        quantity = f"Change in one {name}'s chance, in percentage points"
        figures = [intervals(lines, quantity, naive)] if lines else []
        text = (
            f"The plain difference compares {name}s with and without a treatment. It misleads if "
            "that is applied in answer to events, and the estimate adjusts for it."
        )
    text = text if figures else "The data gives none."
    failed = {
        f"{row['treatment']}: {words}": None
        for row in effects
        for words in plain_words(to_notes(Warning(**check) for check in row["checks"]), period)
    }
    chance = {("ate", *EFFECT[1:]): ("Change in the chance, in points", points)}
    columns: Columns = {
        "treatment": "Treatment",
        "after": "After",
        **({} if by_count else chance),
        ("count_ate", *plans.CHANGE[1:]): f"Change in {model.outcome}",
        "rate_ratio": "Rate ratio",
        "e_value": "E-value",
    }
    rows = [{**row, "after": span(row["lead"], period)} for row in effects]
    return Section(
        "Average effects", text, figures, Table(rows, columns, "The figures"), list(failed)
    )
