"""An impact study's report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from markupsafe import Markup

from causecast.exports import Rows
from causecast.reports.charts import BLUE, GREY, ORANGE, Series, bars, plot
from causecast.reports.page import Section, Summary
from causecast.reports.study_result import estimates
from causecast.reports.tables import Columns, Table
from causecast.results.impact import FAILED_CHECKS, Impact
from causecast.wording import percent

BAND = ("band_low", "band_high")
EVENT_STUDY: Columns = {"period": "Period", "units": "Units", "estimate": "Estimate", BAND: "Band"}
PATH = {"time": "Time", "observed": "With", "counterfactual": "Without", "cumulative": "So far"}
MOST_WEIGHTS = 12
MOST_POINTS = 120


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
                {"cohort": "Began", "units": "Units", **estimates(impact)},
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
            [bars(names, values, "Weight", percent)],
        )


def _step(rows: Rows) -> int:
    """How many rows of the path make one point of its chart."""
    return 1 if len(rows) <= MOST_POINTS else -(-len(rows) // (MOST_POINTS // 2))


def _paths(rows: Rows, outcome: str) -> Markup:
    step = _step(rows)
    blocks = [rows[at : at + step] for at in range(0, len(rows), step)]
    began = next(block[0]["time"] for block in blocks if any(r["treated_units"] for r in block))
    if step > 1:
        names = "observed", "counterfactual"
        rows = [{**b[0], **{n: np.mean([r[n] for r in b]) for n in names}} for b in blocks]
    # A mean of limits is not the limit of a mean.
    limits = ("counterfactual_low", "counterfactual_high") if step == 1 else None
    series = [
        Series("Without", rows, "time", "counterfactual", limits, ORANGE, "dashed"),
        Series("Observed", rows, "time", "observed"),
    ]
    return plot(series, "", outcome, rules={"First treated": began})


def _event_study(rows: Rows, outcome: str) -> Markup:
    series = [
        Series(
            name,
            [r for r in rows if (r["period"] >= 0) == is_after],
            "period",
            "estimate",
            BAND,
            colour,
            "marks",
        )
        for name, is_after, colour in (("Before", False, GREY), ("After", True, BLUE))
    ]
    return plot(series, "Periods since treatment began", f"Gap in {outcome}", zero=True)


def _cumulative(rows: Rows, outcome: str) -> Markup:
    total = Series("", rows, "time", "cumulative", ("cumulative_low", "cumulative_high"))
    return plot([total], "", f"Total change in {outcome}", zero=True)


def _placebos(values: list[float], estimate: float, outcome: str) -> Markup:
    counts, edges = np.histogram(values, 20)
    middles = (edges[1:] + edges[:-1]) / 2
    rows = [{"x": x, "y": y} for x, y in zip(middles.tolist(), counts.tolist(), strict=True)]
    controls = Series("Controls", rows, "x", "y", colour=GREY, style="area")
    titles = f"Estimated change in {outcome}", "Controls"
    return plot([controls], *titles, zero=True, rules={"Treated": estimate}, height=150)
