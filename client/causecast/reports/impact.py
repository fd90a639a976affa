"""An impact study's report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from causecast.exports import Rows
from causecast.reports.charts import BLUE, GREY, ORANGE, PALE, bars, canvas, chart, label, legend
from causecast.reports.page import Section, Summary, Table
from causecast.results.impact import FAILED_CHECKS, Impact

LIMITS = {"estimate": "Estimate", "ci_low": "Low", "ci_high": "High"}
EVENT_STUDY = {
    "period": "Period",
    "units": "Units",
    "estimate": "Estimate",
    "band_low": "Band, low",
    "band_high": "Band, high",
}
PATH = {"time": "Time", "observed": "With", "counterfactual": "Without", "cumulative": "So far"}
MOST_WEIGHTS = 12
MOST_POINTS = 120
MOST_MARKERS = 40
"""A longer event study is drawn as a line in a shaded band."""


def summarise(impact: Impact) -> Summary:
    record = impact.to_dict()
    scale = "in proportion" if record["method"] == "counts" else "in step"
    trust = (
        f"It is causal only if, without treatment, the treated units would have moved {scale} with "
        "their comparison, and nothing else set them apart at the same time."
    )
    if record["pre_trend"] and not any(note.reason in FAILED_CHECKS for note in impact.warnings):
        trust = f"No check on the periods before treatment failed. {trust}"
    if record["inference"] == "placebo":
        trust += " With so few treated, the interval takes them to be as noisy as the controls."
    model = "{model}@{version}, revision {revision}".format_map(record)
    return Summary(
        title=f"What {impact.label(impact.treatment)} did to {impact.label(impact.outcome)}",
        answer=impact.verdict,
        trust=trust,
        warnings=impact.warnings,
        source=f"{record['name'] or model}, by {record['method']}",
        table=Table(record["by_period"], EVENT_STUDY),
    )


def compose(impact: Impact) -> tuple[Summary, list[Section]]:
    return summarise(impact), list(_sections(impact, impact.to_dict()))


def _sections(impact: Impact, record: dict[str, Any]) -> Iterator[Section]:
    outcome, level = impact.caption(impact.outcome), f"{100 * record['level']:g}%"
    step = _step(record["path"])
    smoothing = f"Each point is the mean of {step} rows of the table. " * (step > 1)
    yield Section(
        "With and without",
        "The mean of the units that were treated, and what it would have been otherwise. Before "
        f"treatment the two lines should agree. {smoothing}{impact.design}",
        [_paths(record["path"], outcome)],
        Table(record["path"], PATH, folded="Every period's figures"),
    )
    yield Section(
        "Before and after the start",
        " ".join([*impact.evidence, f"The {level} band holds in all periods together."]),
        [_event_study(record["by_period"], outcome)],
        Table(record["by_period"], EVENT_STUDY, folded="The event study's figures"),
    )
    yield Section("The effect so far", impact.in_total, [_cumulative(record["path"], outcome)])
    if len(record["by_cohort"]) > 1:
        yield Section(
            "By when treatment began",
            f"The mean effect on each cohort, with its {level} interval.",
            table=Table(
                record["by_cohort"],
                {"cohort": "Began", "units": "Units", **LIMITS},
                folded="Every cohort's figures" * (len(record["by_cohort"]) > MOST_WEIGHTS),
            ),
        )
    if placebos := [one["value"] for one in record["placebos"]]:
        yield Section(
            "Placebos",
            "Each control was put in the treated one's place. A real effect stands apart.",
            [_placebos(placebos, record["estimate"], outcome)],
        )
    if weights := record["unit_weights"]:
        names, values = zip(*(one.values() for one in weights[:MOST_WEIGHTS]), strict=True)
        yield Section(
            "What the comparison is made of",
            f"The {len(names)} largest of {len(weights):,} controls' weights."
            if len(weights) > MOST_WEIGHTS
            else "The controls' weights.",
            [bars(names, values, "Weight", "{:.0%}")],
        )


def _step(rows: Rows) -> int:
    """How many rows of the path make one point of its chart."""
    return 1 if len(rows) <= MOST_POINTS else -(-len(rows) // (MOST_POINTS // 2))


def _columns(rows: Rows, *names: str) -> list[Any]:
    return [np.array([row[name] for row in rows], float) for name in names]


def _over_time(rows: Rows, quantity: str) -> Axes:
    """A canvas with a position for each row, labelled by its time."""
    axes, times = canvas(3.2), [label(row["time"], 16) for row in rows]
    axes.xaxis.set_major_locator(MaxNLocator(min(8, 36 // len(times[0])), integer=True))
    axes.xaxis.set_major_formatter(lambda at, _: times[int(at)] if 0 <= at < len(times) else "")
    axes.set_ylabel(label(quantity))
    return axes


def _shade(axes: Axes, at: Sequence[float], low: Any, high: Any, colour: str) -> None:
    """A band, which is a bar where it has only one point."""
    axes.fill_between(at, low, high, color=colour, alpha=0.2, linewidth=0)
    if np.isfinite(low).sum() == 1:
        axes.vlines(at, low, high, colour, alpha=0.3, linewidth=6)


@chart
def _paths(rows: Rows, outcome: str) -> Axes:
    axes, step = _over_time(rows, outcome), _step(rows)
    names = ("observed", "counterfactual", "counterfactual_low", "counterfactual_high")
    blocks = np.arange(len(rows)) // step
    at, observed, without, low, high = (
        np.bincount(blocks, column) / np.bincount(blocks)
        for column in (np.arange(len(rows)), *_columns(rows, *names))
    )
    if step == 1:  # A mean of limits is not the limit of a mean.
        _shade(axes, at.tolist(), low, high, ORANGE)
    axes.plot(at, without, "--", color=ORANGE, linewidth=2, label="Without")
    axes.plot(at, observed, color=BLUE, linewidth=2, label="Observed")
    first = next(index for index, row in enumerate(rows) if row["treated_units"])
    axes.axvline(first - 0.5, color=GREY, linestyle=":", label="First treated")
    return legend(axes)


@chart
def _event_study(rows: Rows, outcome: str) -> Axes:
    axes = canvas(3.2)
    periods, estimates, low, high = _columns(rows, "period", "estimate", "band_low", "band_high")
    axes.axhline(0, color=GREY, linewidth=0.8)
    for side, colour, name in ((periods < 0, GREY, "Before"), (periods >= 0, BLUE, "After")):
        if len(rows) <= MOST_MARKERS:
            axes.vlines(periods[side], low[side], high[side], colour, linewidth=2)
            axes.plot(periods[side], estimates[side], "o", color=colour, label=name)
        else:
            _shade(axes, periods[side], low[side], high[side], colour)
            axes.plot(periods[side], estimates[side], color=colour, label=name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Periods since treatment began", ylabel=label(f"Gap in {outcome}"))
    return legend(axes)


@chart
def _cumulative(rows: Rows, outcome: str) -> Axes:
    axes = _over_time(rows, f"Total change in {outcome}")
    totals, low, high = _columns(rows, "cumulative", "cumulative_low", "cumulative_high")
    at = np.flatnonzero(np.isfinite(totals)).tolist()
    axes.axhline(0, color=GREY, linewidth=0.8)
    _shade(axes, at, low[at], high[at], BLUE)
    axes.plot(at, totals[at], color=BLUE, marker="o" if len(at) <= MOST_MARKERS else "")
    return axes


@chart
def _placebos(values: Sequence[float], estimate: float, outcome: str) -> Axes:
    axes = canvas(2.2)
    axes.hist(values, bins=20, color=PALE, edgecolor=GREY, label="Controls")
    axes.axvline(estimate, color=BLUE, linewidth=2.5, label="Treated")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(xlabel=label(f"Estimated change in {outcome}", 60), ylabel="Controls")
    return legend(axes)
