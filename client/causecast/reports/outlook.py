"""What a forecaster expects, as the sections that its report and the console share."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from markupsafe import Markup

from causecast.exports import Rows
from causecast.reports.charts import ORANGE, Series, bars, plot
from causecast.reports.maps import draw_map
from causecast.reports.markup import Address, Form
from causecast.reports.page import Section, Tile
from causecast.reports.tables import MAX_ROWS, Columns, Table, dates
from causecast.results.forecaster import Forecaster
from causecast.results.shapes import Shapes, features
from causecast.transport.records import to_rows
from causecast.wording import capital, count, day, event, listed, percent, period_name, span, when

MAX_BARS, MAX_DRIVERS, MAX_OPEN_LEADS, MAX_OPEN_CELLS = 14, 6, 14, 24
MIN_HISTORY = 56
"""Periods drawn: eight weeks of days, or over a year of weeks."""
MAX_CELLS = 3_000
"""Limits a page's size. Past this many forecasts, only the highest places get every lead."""
MAX_JOINED = 250_000
"""The server's limit on the forecasts in one total."""
ALMOST_CERTAIN = 0.9
"""If the outcome is this likely somewhere, chances no longer tell the top places apart."""
RANGE = ("q5", "q95")


class Outlook:
    """Each question is put to the model once, and only if a section needs it."""

    def __init__(
        self,
        model: Forecaster,
        shapes: Shapes | None = None,
        address: Address | None = None,
        *,
        is_issued: bool = False,
    ) -> None:
        """A forecast that a reader asked for `is_issued`, and so enters the track record."""
        self.model, self.record = model, model.to_dict()
        self._shapes, self._address = shapes, address
        self._preview = partial(model.forecast, preview=True)
        self.period: str = self.record["period"]
        self.horizon: int = self.record["options"]["horizon"]
        self.quantity = capital(model.outcome if model.is_amount else f"count of {model.outcome}")
        self._frame = model.forecast(preview=not is_issued)
        self.warnings = list(dict.fromkeys([*self._frame.attrs["warnings"], *model.warnings]))
        self.is_supported = bool(self._frame.expected_count.notna().all())
        first = self._frame[self._frame.lead == 1]
        is_certain = bool(first.probability.max() > ALMOST_CERTAIN)
        self.by_count = model.is_busy or (is_certain and self.record["options"]["threshold"] == 1)
        self._key = "expected_count" if self.by_count else "probability"
        chance = f"Chance of {event(self.record['options'])}"
        self._measure = f"Expected {model.outcome}" if self.by_count else chance
        self._form: Form = count if self.by_count else percent
        first = first.sort_values(self._key, ascending=False, kind="stable")
        self.first = to_rows(first.assign(rank=range(1, len(first) + 1)))
        self.places: list[str] = [row["location"] for row in self.first]
        """From the highest forecast down."""

    def rows(self, places: Sequence[str]) -> list[dict[str, Any]]:
        return to_rows(self._frame[self._frame.location.isin(places)])

    def leads(self, place: str | None = None) -> list[dict[str, Any]]:
        """A row for each lead, of a place or of all together."""
        return self._all_leads if place is None else self.rows([place])

    def total(self, place: str | None = None) -> dict[str, Any]:
        """The sum over all leads."""
        if self.horizon == 1:
            return self.leads(place)[0]
        if place is None:
            return self._all_total
        return to_rows(self._preview(locations=[place], window=self.horizon))[0]

    @cached_property
    def _all_leads(self) -> list[dict[str, Any]]:
        """Where there are too many forecasts to draw jointly, their sums have no range."""
        if len(self.places) == 1:
            return self.rows(self.places)
        if len(self._frame) <= MAX_JOINED:
            return to_rows(self._preview(by="all"))
        sums = self._frame.groupby(["lead", "date"], as_index=False)[["expected_count"]].sum()
        return to_rows(sums.assign(q5=None, q95=None, probability=None))

    @cached_property
    def _all_total(self) -> dict[str, Any]:
        if (last := self._all_leads[-1])["q5"] is None:
            return last | {"expected_count": float(self._frame.expected_count.sum())}
        return to_rows(self._preview(by="all", window=self.horizon))[0]

    def answer(self, place: str | None = None) -> str:
        if not self.is_supported:
            return "There is no forecast, as a covariate is far outside its range in training."
        what, is_one = event(self.record["options"]), place is not None or len(self.places) == 1
        date = capital(when(self.first[0]["date"], self.period))
        where = f" in {place}" * bool(place)
        top = listed([f"{r['location']} ({self._form(r[self._key])})" for r in self.first[:3]])
        if not (self.by_count or is_one):
            return f"{date}, {what} is most likely in {top}."
        row = self.leads(place)[0]
        if not self.by_count:
            return f"{date}, the chance of {what}{where} is {percent(row['probability'])}."
        subject = f"{'' if self.model.is_amount else 'the count of '}{self.model.outcome}{where}"
        about = f"{date}, {subject} is expected to be about {count(row['expected_count'])}"
        limits = f" ({self._range(row)})" * (row["q5"] is not None)
        return f"{about}{limits}." if is_one else f"{about} in all{limits}, and highest in {top}."

    def tiles(self, place: str | None = None) -> list[Tile]:
        if not self.is_supported:
            return []
        ahead = {1: self.leads(place)[0], self.horizon: self.total(place)}
        tiles = [
            Tile(
                f"Expected in the next {self._span(n)}", count(r["expected_count"]), self._range(r)
            )
            for n, r in ahead.items()
        ]
        past = self.model.history(self.horizon, place and [place])
        if past["count"].notna().all():
            last = f"up to {day(self.record['source']['last_period'], self.period)}"
            last = "with reports still to come" if self.record["has_late_reports"] else last
            label = f"Recorded in the last {self._span(len(past))}"
            tiles.append(Tile(label, self._whole(past["count"].sum()), last))
        return tiles

    def map(self, chosen: Sequence[str] = ()) -> Markup:
        found = features(self.record, self.places, self._shapes)
        values = {row["location"]: row[self._key] for row in self.first}
        shapes = {place: one["geometry"] for place, one in found.items() if self.is_supported}
        return draw_map(values, shapes, self._measure, self._form, self._address, chosen)

    def by_place(self) -> Section:
        kind = ("Amounts" if self.model.is_amount else "Counts") if self.by_count else "Risk"
        text = f"{self._measure} {when(self.first[0]['date'], self.period)}."
        found = features(self.record, self.places, self._shapes)
        if found and (missing := [place for place in self.places if place not in found]):
            text += f" The map lacks {listed(missing)}."
        highest, values = self.places[:MAX_BARS], [row[self._key] for row in self.first[:MAX_BARS]]
        caption = f"The {MAX_BARS} highest" if len(self.places) > MAX_BARS else "Highest first"
        figures = [
            self.map(),
            bars(highest, values, caption, self._form, self._address, ranked=True),
        ]
        columns = {"location": "Place", "rank": "Rank", **self._columns(with_chance=True)}
        if "rate" in self._frame:
            columns["rate"] = ("For each 100,000", count)
        table = Table(self.first, columns, "Every place", self._address)
        return Section(f"{kind} by place", text, [*filter(None, figures)], table, side_by_side=True)

    def ahead(self, place: str | None = None) -> Section:
        """The history and the forecast, with every lead and their total."""
        leads = self.leads(place)
        past = to_rows(self.model.history(max(MIN_HISTORY, 2 * self.horizon), place and [place]))
        rows = [row | {"date": day(row["date"], self.period)} for row in leads]
        if self.horizon > 1:
            rows.append(self.total(place) | {"date": f"{span(self.horizon, self.period)} in all"})
        name = period_name(self.period)
        heading = capital(name if name in ("day", "month", "period") else f"{name} from")
        columns = {"date": heading, **self._columns(with_chance=place is not None)}
        folded = f"Every {name}'s figures" * (self.horizon > MAX_OPEN_LEADS)
        where = place or ("all places together" if len(self.places) > 1 else "")
        text = f"What was recorded{f' in {where}' * bool(where)}, and what is expected."
        if any(row["count"] is None for row in past):
            text += " A gap in the line is a time when nothing was being recorded."
        if leads[0]["q5"] is None:
            text += " With so many places and steps ahead, the totals have no range."
        table = Table(rows[-1:] + rows[:-1] if folded else rows, columns, folded)
        title = f"The next {self._span(self.horizon)}{f' in {place}' * bool(place)}"
        chart = self._chart(past, "Recorded", leads)
        if folded or self.horizon == 1:
            return Section(title, text, [chart], table)
        return Section(title, text, [chart, Markup(table)], side_by_side=True)

    def by_region(self) -> Iterator[Section]:
        for region in self.record["regions"] * (self._all_leads[0]["q5"] is not None):
            frame = self._preview(by=region, window=self.horizon)
            rows = to_rows(frame.sort_values("expected_count", ascending=False, kind="stable"))
            text = f"The total expected over the next {self._span(self.horizon)}."
            columns = {"location": capital(region), **self._columns(with_chance=False)}
            yield Section(f"By {region}", text, table=Table(rows, columns))

    def every_lead(self) -> Section:
        """Each place's forecast at each lead, and their total."""
        shown = self.places[: min(max(MAX_CELLS // self.horizon, 1), MAX_ROWS)]
        cells = {place: {"location": place} for place in shown}
        totals = to_rows(self._preview(locations=shown, window=self.horizon))
        columns: dict[Any, Any] = {"location": "Place"}
        for row in [*(total | {"lead": 0} for total in totals), *self.rows(shown)]:
            fields = {f"{name}{row['lead']}": row[name] for name in ("expected_count", *RANGE)}
            cells[row["location"]] |= fields
            heading = day(row["date"], self.period) if row["lead"] else "In all"
            columns[tuple(fields)] = heading, self._whole
        text = "What is expected, with its 90% range."
        if len(shown) < len(self.places):
            text += f" These are the {len(shown):,} highest places of {len(self.places):,}."
        folded = f"The figures for {len(shown):,} places" * (
            len(shown) * self.horizon > MAX_OPEN_CELLS
        )
        table = Table(list(cells.values()), columns, folded, self._address)
        return Section("Each place, {0} by {0}".format(period_name(self.period)), text, table=table)

    def late_reports(self) -> Iterator[Section]:
        if not self.record["has_late_reports"]:
            return
        recent = to_rows(self.model.nowcast(by="all"))
        past, name = to_rows(self.model.history(max(26, 2 * len(recent)))), period_name(self.period)
        columns: Columns = {"date": dates(self.period), "reported": ("In so far", self._whole)}
        yield Section(
            "Reports still to come",
            f"The latest {name}s look low because reports come late. For the last one, "
            f"{self._whole(recent[-1]['reported'])} is in so far, and about "
            f"{count(recent[-1]['expected_count'])} is expected in the end. The forecast "
            "allows for that.",
            [self._chart(past, "In so far", recent)],
            Table(recent[::-1], {**columns, **self._columns(with_chance=False)}, "The figures"),
        )

    def drivers(self, place: str) -> Section:
        drivers = self.model.explain(place)
        usual, others = drivers.contribution.iloc[0], drivers[1 : 1 + MAX_DRIVERS]
        others = others[others.contribution != 0]
        form = "{:+z,.0f}" if others.contribution.abs().max() >= 20 else "{:+z.2f}"
        names, values = list(map(capital, others.driver)), others.contribution.tolist()
        return Section(
            f"What drives the forecast{f' in {place}' * (len(self.places) > 1)}",
            f"Its usual level is {count(usual)} each {period_name(self.period)}, and "
            f"{count(drivers.contribution.sum())} is expected next. {drivers.attrs['note']}",
            [bars(names, values, "Added to the usual level", form.format)],
        )

    def _chart(self, past: Rows, name: str, ahead: Rows) -> Markup:
        band = "90% range" * (ahead[0]["q5"] is not None)
        expected = Series("Expected", ahead, "date", "expected_count", RANGE, ORANGE, "marks", band)
        return plot([Series(name, past, "date", "count"), expected], "", self.quantity, zero=True)

    def _columns(self, *, with_chance: bool) -> Columns:
        chance = {"probability": ("Chance", percent)} if with_chance and not self.by_count else {}
        return {**chance, "expected_count": ("Expected", count), RANGE: ("90% range", self._whole)}

    def _span(self, periods: int) -> str:
        return span(periods, self.period).removeprefix("1 ")

    def _whole(self, value: float) -> str:
        """A count as it is, and an amount or an expected count to three digits."""
        return count(value) if self.model.is_amount or value % 1 else f"{value:,.0f}"

    def _range(self, row: dict[str, Any]) -> str:
        if row["q5"] is None:
            return ""
        return f"90% range {self._whole(row['q5'])} to {self._whole(row['q95'])}"
