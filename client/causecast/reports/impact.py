"""An impact study's report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from markupsafe import Markup

from causecast.exports import Rows
from causecast.reports.charts import BLUE, GREY, ORANGE, Series, bars, intervals, plot
from causecast.reports.page import Section, Summary
from causecast.reports.study_result import estimates
from causecast.reports.tables import Columns, Table
from causecast.results.impact import FAILED_CHECKS, METHODS, Impact
from causecast.wording import percent

BAND = ("band_low", "band_high")
PATH = {"time": "Time", "observed": "With", "counterfactual": "Without", "cumulative": "So far"}
MAX_WEIGHTS = 12
MAX_POINTS = 120
ASSUMPTIONS = {
    "series": "It is causal only if nothing else changed at the same time, and the treatment left "
    "any control series alone.",
    "regression": "It is causal only if the amount was not set in answer to the outcome's own "
    "movements. It takes each unit of the amount to do the same, at once, everywhere.",
}


def summarise(impact: Impact) -> Summary:
    record = impact.to_dict()
    trust = ASSUMPTIONS.get(record["method"]) or (
        "It is causal only if, without treatment, the treated units would have moved "
        f"{'in proportion' if impact.is_proportional else 'in step'} with their comparison, and "
        "nothing else set them apart at the same time."
    )
    if record["pre_trend"] and not any(note.reason in FAILED_CHECKS for note in impact.warnings):
        trust = f"No check on the {impact.period}s before treatment failed. {trust}"
    if record["inference"] == "placebo":
        trust += " With so few treated, the interval takes them to be as noisy as the controls."
    model = "{model}@{version}, revision {revision}".format_map(record)
    return Summary(
        title=f"What {impact.label(impact.treatment)} did to {impact.label(impact.outcome)}",
        answer=impact.verdict,
        trust=trust,
        warnings=impact.warnings,
        source=f"{record['name'] or model}, by {METHODS[record['method']]}",
        table=_event_table(impact, record["by_period"]) if record["by_period"] else None,
        details=[impact.design, *impact.evidence * (not record["path"])],
    )


def compose(impact: Impact) -> tuple[Summary, list[Section]]:
    if (record := impact.to_dict())["path"]:
        return summarise(impact), list(_sections(impact, record))
    slope = (impact.label(impact.treatment), impact.estimate, impact.ci_low, impact.ci_high)
    figure = intervals([slope], f"Change in {impact.caption(impact.outcome)}")
    return summarise(impact), [Section("The effect of each unit", "", [figure])]


def _sections(impact: Impact, record: dict[str, Any]) -> Iterator[Section]:
    outcome, level = impact.caption(impact.outcome), f"{100 * record['level']:g}%"
    period, by_period, is_series = impact.period, record["by_period"], record["method"] == "series"
    since, path = f"{period.capitalize()}s since treatment began", record["path"]
    first = next(index for index, row in enumerate(path) if row["treated_units"])
    recent = path[max(first - max(2 * (len(path) - first), MAX_POINTS // 2), 0) :]
    who = "The outcome" if record["treated_units"] == 1 else "The mean of the treated units"
    text = f"{who}, and what it would have been otherwise. Before treatment the two should agree."
    # By the calendar, units that have not yet begun would dilute the gap of those that have.
    if len(record["by_cohort"]) > 1 and not is_series and by_period[0]["observed"] is not None:
        text += " They began at different times, and are lined up by their starts."
        figure = _since_start(by_period, since, outcome)
    else:
        text += f" Each point is the mean of {_step(recent)} table rows." * (_step(recent) > 1)
        figure = _paths(recent, outcome)
    table = Table(path, PATH, folded=f"Every {period}'s figures")
    yield Section("With and without", text, [figure], table)
    yield Section(
        "After the start" if is_series else "Before and after the start",
        " ".join([*impact.evidence, f"The {level} band holds in all {period}s together."]),
        [_event_study(by_period, since, outcome)],
        _event_table(impact, by_period, "The event study's figures"),
    )
    yield Section("The effect so far", impact.in_total, [_cumulative(path[first:], outcome)])
    if len(record["by_cohort"]) > 1:
        yield Section(
            "By when treatment began",
            f"The mean effect on each cohort, with its {level} interval.",
            table=Table(
                record["by_cohort"],
                {"cohort": "Began", "units": "Units", **estimates(impact)},
                folded="Every cohort's figures" * (len(record["by_cohort"]) > MAX_WEIGHTS),
            ),
        )
    if placebos := [one["value"] for one in record["placebos"]]:
        yield Section(
            "Placebos",
            f"{impact.placebo_design}, these are the estimates. A real effect stands apart.",
            [_placebos(placebos, record["estimate"] * (record["mean_amount"] or 1), outcome)],
        )
    if weights := record["unit_weights"]:
        names, values = zip(*(one.values() for one in weights[:MAX_WEIGHTS]), strict=True)
        yield Section(
            "What the comparison is made of",
            f"The {len(names)} largest of {len(weights):,} controls' weights."
            if len(weights) > MAX_WEIGHTS
            else "The controls' weights.",
            [bars(names, values, "Weight", percent)],
        )


def _step(rows: Rows) -> int:
    """How many rows of the path make one point of its chart."""
    return 1 if len(rows) <= MAX_POINTS else -(-len(rows) // (MAX_POINTS // 2))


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


def _since_start(rows: Rows, since: str, outcome: str) -> Markup:
    parts = {"without": "estimate", "low": "ci_high", "high": "ci_low"}
    rows = [{**row, **{n: row["observed"] - row[gap] for n, gap in parts.items()}} for row in rows]
    series = [
        Series("Without", rows, "period", "without", ("low", "high"), ORANGE, "dashed"),
        Series("Observed", rows, "period", "observed"),
    ]
    return plot(series, since, outcome, rules={"Start": 0})


def _event_table(impact: Impact, rows: Rows, folded: str = "") -> Table:
    names: Columns = {"period": impact.period.capitalize(), "units": "Units"}
    return Table(rows, {**names, "estimate": "Estimate", BAND: "Band"}, folded=folded)


def _event_study(rows: Rows, since: str, outcome: str) -> Markup:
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
        if is_after or rows[0]["period"] < 0
    ]
    return plot(series, since, f"Gap in {outcome}", zero=True)


def _cumulative(rows: Rows, outcome: str) -> Markup:
    total = Series("", rows, "time", "cumulative", ("cumulative_low", "cumulative_high"))
    return plot([total], "", f"Total change in {outcome}", zero=True)


def _placebos(values: list[float], estimate: float, outcome: str) -> Markup:
    counts, edges = np.histogram(values, 20)
    middles = (edges[1:] + edges[:-1]) / 2
    rows = [{"x": x, "y": y} for x, y in zip(middles.tolist(), counts.tolist(), strict=True)]
    controls = Series("Placebos", rows, "x", "y", colour=GREY, style="area")
    titles = f"Estimated change in {outcome}", "Placebos"
    return plot([controls], *titles, zero=True, rules={"Treated": estimate}, height=150)
