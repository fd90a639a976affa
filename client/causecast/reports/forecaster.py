"""A forecaster's report: what comes next, what acting would change, and how good it has been."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Rectangle

from causecast.errors import DataWarning, Error
from causecast.forecaster import Forecaster
from causecast.records import to_rows
from causecast.reports.backtest import CAVEAT, accuracy, comparison, score_table
from causecast.reports.charts import (
    BLUE,
    GREY,
    ORANGE,
    bars,
    canvas,
    chart,
    intervals,
    label,
    legend,
)
from causecast.reports.page import Section, Summary, Table
from causecast.wording import listed

RISKIEST = 12
MOST_CHOICES = 20_000
"""Limits the page's size. Past this many what-if answers, only the riskiest places are offered."""
RISKS = {
    "location": "Place",
    "probability": "Chance",
    "expected_count": "Expected events",
    "q5": "Low",
    "q95": "High",
}
EFFECTS = {
    "treatment": "Treatment",
    "lead": "Periods ahead",
    "naive": "Plain difference",
    "ate": "Effect",
    "ci_low": "Low",
    "ci_high": "High",
    "e_value": "E-value",
}
ANSWER = [
    "date",
    "location",
    "p0",
    "p1",
    "effect",
    "ci_low",
    "ci_high",
    "spillover",
    "spillover_low",
    "spillover_high",
]


def summarise(model: Forecaster) -> Summary:
    record = model.to_dict()
    return Summary(
        title=f"The forecast of {model.outcome}",
        answer=f"It forecasts {_event(record)} in {len(model.locations):,} places.",
        trust=f"On periods held out from training, {comparison(record['validation'])}. {CAVEAT}",
        warnings=model.warnings,
        source=f"{model.name}@{model.version}, with events up to {record['source']['last_period']}",
        table=score_table(record["validation"]),
    )


def compose(stale: Forecaster) -> tuple[Summary, list[Section]]:
    """The page leads with the forecast itself, from the log as it is now."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        model = stale.pinned()
        forecast = model.forecast()
        risks = forecast[forecast.lead == 1].sort_values(
            "probability", ascending=False, kind="stable"
        )
        record, first = model.to_dict(), to_rows(risks[:3])
        places = listed([f"{row['location']} ({row['probability']:.0%})" for row in first])
        answer = f"{_when(record, first[0]['date'])}, {_event(record)} is most likely in {places}."
        return replace(summarise(model), answer=answer), list(_sections(model, forecast, risks))


def _event(record: dict[str, Any]) -> str:
    outcome, threshold = record["options"]["outcome"], record["options"]["threshold"]
    outcome = "an event" if outcome == "event" else outcome
    return outcome if threshold == 1 else f"{outcome} ({threshold} events or more)"


def _when(record: dict[str, Any], date: str) -> str:
    return f"On {date}" if record["period"] == "1d" else f"In the period from {date}"


def _sections(model: Forecaster, forecast: pd.DataFrame, risks: pd.DataFrame) -> Iterator[Section]:
    record, top = model.to_dict(), risks[:RISKIEST]
    figures = [
        bars(
            top.location.tolist(), top.probability.tolist(), f"Chance of {_event(record)}", "{:.0%}"
        )
    ]
    yield Section(
        "Risk by place",
        f"The chance in the next period, with the {len(top)} riskiest places named.",
        [_map(risks, record), *figures] if record["positions"] else figures,
        Table(to_rows(risks), RISKS, folded="Every place, with a 90% range for its count"),
    )
    riskiest = str(top.location.iloc[0])
    yield Section(
        "History, and what comes next",
        "Recorded events in all places together, and in the riskiest one. "
        "A gap in the line is a time when nothing was being recorded.",
        [
            _history(
                model.history(), forecast.groupby("date")[["expected_count"]].sum(), "All places"
            ),
            _history(
                model.history(locations=riskiest),
                forecast[forecast.location == riskiest].set_index("date"),
                riskiest,
            ),
        ],
    )
    if model.treatments:
        yield _what_if(model, risks.location.tolist(), forecast.lead.nunique())
        yield _effects(record)
    yield from accuracy(record["validation"], record["calibration"])


def _what_if(model: Forecaster, by_risk: list[str], leads: int) -> Section:
    places, treatments = by_risk[: max(1, MOST_CHOICES // (leads * len(model.treatments)))], []
    for name in model.treatments:
        try:
            frame = model.what_if(name, places)
            rows, checks = (
                to_rows(frame[ANSWER].round(dict.fromkeys(ANSWER[2:], 5))),
                frame.attrs["warnings"],
            )
        except Error as error:
            if error.code.name != "FAILED_PRECONDITION":
                raise
            rows, checks = [], [error.message]
        treatments.append(
            {"name": name, "rows": rows, "checks": [c for c in checks if c not in model.warnings]}
        )
    return Section(
        "What if you act?",
        "Choose one treatment, applied at one place in the next period. Changes are in percentage "
        "points, with 95% intervals. They are causal only if the log records everything that "
        "drives both the treatment and the outcome.",
        what_if={"outcome": model.outcome, "treatments": treatments},
    )


def _effects(record: dict[str, Any]) -> Section:
    known = [row for row in record["effects"] if row["lead"] == 1 and row["ate"] is not None]
    lines = [
        (row["treatment"], 100 * row["ate"], 100 * row["ci_low"], 100 * row["ci_high"])
        for row in known
    ]
    naive = "Plain difference", [100 * row["naive"] for row in known]
    failed = list(dict.fromkeys(row["treatment"] for row in record["effects"] if row["checks"]))
    return Section(
        "Average effects",
        "The plain difference compares periods with and without a treatment. It misleads if the "
        "treatment is applied when trouble is already expected, and the effect adjusts for that."
        + f" Checks failed for {listed(failed)}; choose one above to read them."
        * bool(failed),
        [intervals(lines, "Change in the next period's chance, in percentage points", naive)]
        if lines
        else [],
        Table(record["effects"], EFFECTS, folded="The figures"),
    )


@chart
def _map(risks: pd.DataFrame, record: dict[str, Any]) -> Axes:
    places = risks.merge(pd.DataFrame(record["positions"]), on="location")
    if np.ptp(places.lon.to_numpy()) > 180 > np.ptp(places.lon.to_numpy() % 360):
        places["lon"] %= 360
    axes = canvas(4.6)
    colours: dict[str, Any] = {"cmap": "YlOrRd", "linewidth": 0.4, "edgecolor": GREY}
    if height := record["cell_height"]:
        width = record["cell_width"]
        corners = zip(places.lon - width / 2, places.lat - height / 2, strict=True)
        marks: Any = PatchCollection(
            [Rectangle(corner, width, height) for corner in corners], **colours
        )
        axes.add_collection(marks).set_array(places.probability)
        axes.autoscale_view()
    else:
        size = float(np.clip(16_000 / len(places), 12, 600))
        marks = axes.scatter(
            places.lon[::-1], places.lat[::-1], size, places.probability[::-1], **colours
        )
        extent = places[["lon", "lat"]].agg(["min", "max"]).to_numpy()
        axes.update_datalim(extent + np.ptp(extent, axis=0).max() * np.array([[-0.08], [0.08]]))
    marks.set_clim(0, places.probability.max())
    for rank, place in enumerate(to_rows(places[:5]), 1):
        box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0}
        axes.text(
            place["lon"], place["lat"], str(rank), ha="center", va="center", size=7.5, bbox=box
        )
    axes.set_aspect(1 / max(math.cos(math.radians(places.lat.mean())), 0.15), adjustable="datalim")
    axes.set(xlabel="Longitude", ylabel="Latitude")
    axes.figure.colorbar(
        marks, ax=axes, format="{x:.0%}", label="Chance; the five highest are numbered", shrink=0.8
    )
    return axes


@chart
def _history(past: pd.DataFrame, ahead: pd.DataFrame, title: str) -> Axes:
    axes = canvas(2.1)
    axes.plot(past.date, past["count"], color=BLUE, linewidth=1.1, label=label(title))
    if "q5" in ahead:
        axes.vlines(
            ahead.index, ahead.q5, ahead.q95, ORANGE, alpha=0.4, linewidth=4, label="90% range"
        )
    axes.plot(ahead.index, ahead.expected_count, "o", color=ORANGE, markersize=5, label="Expected")
    axes.set(ylabel="Events", ylim=(0, None))
    axes.yaxis.get_major_locator().set_params(integer=True, nbins=5)  # type: ignore[call-arg]
    return legend(axes)
