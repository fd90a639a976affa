"""The pages that show what is stored: forecasts and their record, studies, models and graphs."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from starlette.background import BackgroundTask
from starlette.responses import Response

from causecast.client import Client
from causecast.errors import Error
from causecast.reports import forecaster as report
from causecast.reports.backtest import comparison, losses, verdicts
from causecast.reports.markup import templates
from causecast.reports.outlook import RANGE, Outlook
from causecast.reports.page import Section
from causecast.reports.tables import Columns, Table, dates
from causecast.results.forecaster import Forecaster
from causecast.results.model import Model
from causecast.transport.records import to_rows
from causecast.v1.studies_pb2 import ListStoredStudiesRequest
from causecast.web.visits import Visit, address
from causecast.wording import count, day, duration, plural, span

MAX_DESCRIBED = 24
"""Of each kind, on the first page. Describing one opens it, so older ones are only named."""
MAX_PRELOADED = 3
"""Forecasters, from the newest. Each delays the server's start by a second or two."""
GRACE = 1
"""A feed is late once it lacks more finished periods than this."""


class Entry(NamedTuple):
    """One line of the first page."""

    address: str
    title: str
    text: str = ""
    note: str = ""
    is_alarming: bool = False


def home(visit: Visit) -> Response:
    client, connection = visit.client, visit.client._connection
    stored = connection.pages(
        connection.studies.ListStoredStudies, ListStoredStudiesRequest, "studies"
    )
    names = [entry.name for entry in stored][::-1]
    shown = names if "all" in visit.query else names[:MAX_DESCRIBED]
    groups, states = _groups(client, shown), ("running", "queued") * visit.may_write
    jobs = [job for state in states for job in client.jobs(state=state)]
    page = visit.page("home.html", groups=groups, jobs=jobs, has_more=shown != names)
    page.background = BackgroundTask(_ask_totals, client, groups["Forecasts"][:1])
    return page


def preload(client: Client) -> None:
    """Do the work of the first pages, so that the server has their libraries and answers ready."""
    for name in (pages := templates(__package__)).list_templates(["html"]):
        pages.get_template(name)
    with suppress(Error):
        _ask_totals(client, _groups(client, [])["Forecasts"][:MAX_PRELOADED])


def _ask_totals(client: Client, entries: list[Entry]) -> None:
    """After a start, training or an append, a forecast's totals take seconds the first time.
    The server then keeps them."""
    for entry in entries:
        with suppress(Error):
            if (outlook := Outlook(client.forecaster(entry.title).pinned())).is_supported:
                outlook.tiles()
                outlook.every_lead()


def _groups(client: Client, studies: list[str]) -> dict[str, list[Entry]]:
    models = sorted(client.models(), key=lambda one: max(one.versions.values()), reverse=True)
    groups: dict[str, list[Entry]] = {"Forecasts": [], "Studies": [], "Other models": []}
    for index, one in enumerate(models):
        group = "Forecasts" if one.kind == "forecaster" else "Other models"
        groups[group].append(_model(client, one, describe=index < MAX_DESCRIBED))
    for one in map(client.study, studies):
        created = day(one.to_dict()["create_time"])
        groups["Studies"].append(_entry(one, address(*one.name.split("/")), created))
    graphs = [_entry(one, address("graphs", one.name), one.name) for one in client.graphs()]
    return groups | {"Causal graphs": graphs}


def _model(client: Client, model: Model, *, describe: bool) -> Entry:
    page = address("models", model.name)
    if not describe:
        return Entry(page, model.name)
    try:
        opened = getattr(client, model.kind)(model.name)
    except Error as error:
        return Entry(page, model.name, error.message)
    if model.kind != "forecaster":
        return _entry(opened, page, model.name)
    return Entry(page, model.name, report.summarise(opened).answer, *feed_status(opened.to_dict()))


def _entry(result: Any, page: str, note: str) -> Entry:
    """An answer is never shown without word of its warnings."""
    summary = result._report_module().summarise(result)
    note += f": {plural(len(summary.doubts), 'caution')} to read" * bool(summary.doubts)
    return Entry(page, summary.title, summary.answer, note, bool(summary.doubts))


def feed_status(record: dict[str, Any]) -> tuple[str, bool]:
    """How far the log reaches, in words, and whether that is late."""
    last, period = record["source"]["last_period"], record["period"]
    reach = f"Data up to {day(last, period)}"
    if last.lstrip("-").isdigit():  # Numbered periods have no dates.
        return reach, False
    now = datetime.now(ZoneInfo(record["timezone"]) if record["timezone"] else None)
    lacking = (now.replace(tzinfo=None) - datetime.fromisoformat(last)) // duration(period) - 1
    delay = "over a year" if lacking * duration(period) > timedelta(366) else span(lacking, period)
    return (f"{reach}: the feed is {delay} late", True) if lacking > GRACE else (reach, False)


def heading(model: Forecaster, tab: str) -> dict[str, object]:
    """What the top of each of a forecaster's pages shows."""
    return {"model": model, "tab": tab, "feed": feed_status(model.to_dict())}


def open_forecaster(visit: Visit) -> Forecaster:
    """One version answers all of a page's questions."""
    return visit.client.forecaster(visit.name).pinned()


def model(visit: Visit) -> Response:
    if (kind := visit.client.model(visit.name.partition("@")[0]).kind) != "forecaster":
        return _report(visit, getattr(visit.client, kind)(visit.name))
    forecaster, place = open_forecaster(visit), visit.query.get("place") or None
    links = None if visit.is_download else lambda name: address("models", visit.name, place=name)
    outlook, sections = Outlook(forecaster, address=links, is_issued=True), []
    if place:  # The server names the place as the log does, or says which was meant.
        place = forecaster.history(1, [place]).location.iloc[0]
    if outlook.is_supported:
        sections = [outlook.ahead(place)] if place else [*report.overview(outlook)]
        if place or len(outlook.places) == 1:
            sections.append(outlook.drivers(place or outlook.places[0]))
    summary = report.headline(outlook, place)
    return visit.view(
        "forecast.html",
        replace(summary, title=summary.title + f" in {place}" * bool(place)),
        sections,
        lambda: outlook.rows([place] if place else outlook.places),
        place=place,
        **heading(forecaster, ""),
    )


def record(visit: Visit) -> Response:
    """How the forecasts that were issued have fared, and then how the model did in its tests."""
    forecaster = open_forecaster(visit)
    about, issued = forecaster.to_dict(), forecaster.performance()
    summary, scores, sections = report.summarise(forecaster), to_rows(issued), []
    answer = "None of its forecasts has come due yet, so here are its tests."
    if scores:
        answer = f"In the forecasts that it issued, {comparison(scores)}."
        text = "Each forecast as it stood when it was first asked for, against what followed."
        sections = [Section("Since it was trained", text, table=verdicts(scores, about["period"]))]
    if outside := issued.attrs["outside"]:
        whole = "{:,.6g}".format
        columns: Columns = {
            "location": "Place",
            "date": dates(about["period"]),
            "count": ("Recorded", whole),
            "expected_count": ("Expected", count),
            RANGE: ("90% range", whole),
        }
        text = "Where what happened fell outside the range. Up to one in ten will, by chance."
        sections.append(Section("Surprises", text, table=Table(outside, columns)))
    notes = [note for note in issued.attrs["warnings"] if note.reason != "NOTHING_TO_SCORE"]
    summary = replace(
        summary,
        title=f"The track record of the forecast of {forecaster.outcome}",
        answer=answer,
        warnings=list(dict.fromkeys([*notes, *forecaster.warnings])),
        details=losses(scores or about["validation"]),
    )
    sections += [*report.tested(about), *report.attention(about)]
    rows_of = {"issued": scores, "tests": about["validation"]}
    table = [{"scored_on": on, **row} for on, rows in rows_of.items() for row in rows]
    return visit.view(
        "model.html", summary, sections, lambda: table, **heading(forecaster, "record")
    )


def study(visit: Visit) -> Response:
    return _report(visit, visit.client.study(visit.name))


def graph(visit: Visit) -> Response:
    return _report(visit, visit.client.graph(visit.name))


def _report(visit: Visit, result: Any) -> Response:
    """Its CSV is what a command would save or, for a model or a graph, its summary's table."""
    summary, sections = result._report_module().compose(result)
    rows = getattr(result, "saved_rows", lambda: summary.table.rows)
    return visit.view("view.html", summary, sections, rows)
