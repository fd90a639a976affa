"""A study's report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from causecast.exports import Rows
from causecast.reports.charts import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    canvas,
    chart,
    intervals,
    legend,
    rows_of,
)
from causecast.reports.page import Section, Summary, Table
from causecast.study import Study
from causecast.wording import contrast, listed, rounded

AMONG = {
    "att": "Among those who had it",
    "ate": "Across all rows",
    "atc": "Among those who did not have it",
    "ato": "Among rows that could have gone either way",
}
BALANCE = {
    "covariate": "Covariate",
    "treated_after": "Treated mean",
    "control_after": "Control mean",
    "smd_before": "Difference before",
    "smd_after": "Difference after",
}
SIDE = {
    "label": "",
    "rows": "Rows",
    "estimate": "Estimate",
    "ci_low": "Low",
    "ci_high": "High",
    "note": "Note",
}
MOST_COVARIATES = 40


def summarise(study: Study) -> Summary:
    record = study.to_dict()
    trust = (
        "It is causal only if the covariates include every common cause of the treatment and the "
        "outcome. No check can show that they do."
    )
    if not study.warnings:
        trust = f"No check on balance or overlap failed. {trust}"
    if (record["e_value_ci"] or 1) > 1:
        trust += (
            " To put the effect in doubt, a hidden common cause would have to make both the "
            f"treatment and the outcome about {record['e_value_ci']:.1f} times as likely."
        )
    return Summary(
        title=f"The effect of {contrast(record)} on {record['outcome']}"
        if record["outcome"]
        else study.headline,
        answer=_answer(record),
        trust=trust,
        warnings=study.warnings,
        source="{name}, by {method}, on {treated_rows:,} treated and {control_rows:,} control "
        "rows".format_map(record),
        table=Table(record["balance"], BALANCE),
    )


def _answer(record: dict[str, Any]) -> str:
    if record["estimate"] is None:
        worst = max((abs(row["smd_after"]) for row in record["balance"]), default=0)
        return (
            f"After adjustment, the two groups differ by at most {worst:.2f} standard deviations."
        )
    is_share = record["risk_ratio"] is not None
    scale, unit = (100, " percentage points") if is_share else (1, "")
    what = f"the chance of {record['outcome']}" if is_share else record["outcome"]
    estimate, low, high = (scale * record[name] for name in ("estimate", "ci_low", "ci_high"))
    lead, error = f"{AMONG[record['estimand']]}, {contrast(record)}", scale * record["std_error"]
    if low <= 0 <= high:
        return (
            f"{lead} has no clear effect on {what}: the estimate is "
            f"{rounded(estimate, error)}{unit}, "
            f"and anything from {rounded(low, error)} to {rounded(high, error)} fits the data."
        )
    least, most = (rounded(size, error) for size in sorted((abs(low), abs(high))))
    verb = "raise" if estimate > 0 else "lower"
    return (
        f"{lead} is estimated to {verb} {what} by {rounded(abs(estimate), error)}{unit} on "
        f"average (95% interval {least} to {most})."
    )


def compose(study: Study) -> tuple[Summary, list[Section]]:
    return summarise(study), list(_sections(study))


def _sections(study: Study) -> Iterator[Section]:
    record = study.to_dict()
    if record["estimate"] is not None:
        yield Section(
            "The estimate",
            "The plain difference compares the two groups as they are. The estimate compares rows "
            "that are alike.",
            [
                intervals(
                    [(record["method"], record["estimate"], record["ci_low"], record["ci_high"])],
                    f"Change in {record['outcome']}",
                    ("Plain difference", [record["naive"]]),
                )
            ],
        )
    if adjustment := record["adjustment"]:
        table = Table(adjustment["covariates"], {"variable": "Variable", "why": "Why"})
        yield Section("What the graph chose", adjustment["explanation"], table=table)
    if balance := record["balance"]:
        yield Section(
            "Balance",
            "How far the treated and the controls differ in each covariate. After adjustment each "
            "should lie in the band, within 0.1 standard deviations.",
            [_balance(balance)],
            Table(balance, BALANCE, folded="Every covariate's figures"),
        )
    counts = [
        f"{record[f'{how}_rows']:,} {how}"
        for how in ("dropped", "trimmed", "unmatched")
        if record[f"{how}_rows"]
    ]
    yield Section(
        "Overlap",
        "The chart shows each group's chance of treatment, given its covariates. An effect can be "
        "measured only where both groups have rows. Of the rows that the estimate is about, "
        "{unsupported_share:.1%} have no counterpart in the other group. After weighting, the "
        "effective sample sizes are {effective_treated_rows:,.0f} treated and "
        "{effective_control_rows:,.0f} control rows.".format_map(record)
        + f" Left out: {listed(counts) or 'none'}.",
        [_overlap(record["overlap"])],
    )
    yield from _checks(record)


def _checks(record: dict[str, Any]) -> Iterator[Section]:
    if record["e_value"] is not None:
        text = (
            "A confounder that was not measured would explain the estimate away if it lay above "
            "the solid line: for instance, if it made both treatment and outcome {e_value:.2f} "
            "times as likely (the E-value)."
        ).format_map(record)
        table = None
        if bounds := record["rosenbaum"]:
            text += (
                " In matched pairs, the result holds until the odds of treatment differ "
                "{critical_gamma:.2f}-fold."
            ).format_map(bounds)
            table = Table(bounds["bounds"], {"gamma": "Hidden bias", "p_value": "Largest p-value"})
        yield Section("Sensitivity to hidden confounding", text, [_sensitivity(record)], table)
    for title, text, rows in (
        ("Subgroups", "The effect is estimated separately in each subgroup.", record["subgroups"]),
        (
            "Other methods",
            "They rest on different models, and should roughly agree.",
            record["methods"],
        ),
        ("A placebo", "A made-up treatment should show no effect.", [record["placebo"]]),
    ):
        if rows := [row for row in rows if row]:
            known = [[row[n] for n in ("label", "estimate", "ci_low", "ci_high")] for row in rows]
            lines = [
                (name, value, low, high) for name, value, low, high in known if value is not None
            ]
            figures = [intervals(lines, f"Change in {record['outcome']}")] if lines else []
            yield Section(title, text, figures, Table(rows, SIDE))


@chart
def _balance(rows: Rows) -> Axes:
    """If there are too many covariates to draw, those least balanced after adjustment are shown."""
    rows = sorted(rows, key=lambda row: -abs(row["smd_after"]))[:MOST_COVARIATES]
    rows = sorted(rows, key=lambda row: -abs(row["smd_before"]))
    axes = rows_of([row["covariate"] for row in rows], "Standardised mean difference")
    axes.axvspan(-0.1, 0.1, color=PALE, linewidth=0)
    before, after = ([row[name] for row in rows] for name in ("smd_before", "smd_after"))
    axes.hlines(range(len(rows)), before, after, GREY, linewidth=0.7)
    axes.plot(before, range(len(rows)), "o", color=ORANGE, markerfacecolor="white", label="Before")
    axes.plot(after, range(len(rows)), "o", color=BLUE, label="After")
    return legend(axes)


@chart
def _overlap(bins: Rows) -> Axes:
    axes, edges = canvas(2.5), [0, *(row["high"] for row in bins)]
    for arm, colour in (("control", ORANGE), ("treated", BLUE)):
        counts = np.array([row[f"{arm}_rows"] for row in bins])
        axes.stairs(
            counts / counts.sum(), edges, fill=True, alpha=0.5, color=colour, label=arm.title()
        )
    axes.set(xlabel="Propensity score", ylabel="Share of the group", xlim=(0, edges[-1]))
    axes.yaxis.set_major_formatter("{x:.0%}")
    return legend(axes)


@chart
def _sensitivity(record: dict[str, Any]) -> Axes:
    """A confounder with risk ratios a and b can bias a risk ratio by at most a b / (a + b - 1)."""
    axes, reach = canvas(2.9), min(2.5 * record["e_value"], 1e6)
    for name, style, words in (
        ("e_value", "-", "Explains it away"),
        ("e_value_ci", "--", "Puts it in doubt"),
    ):
        if (value := record[name]) > 1:
            ratio = value**2 / (2 * value - 1)
            strengths = ratio + np.geomspace(1e-4, reach, 200)
            axes.plot(
                strengths,
                ratio * (strengths - 1) / (strengths - ratio),
                style,
                color=BLUE,
                label=words,
            )
            axes.plot(value, value, "o", color=BLUE)
    axes.set(xlim=(1, reach), ylim=(1, reach))
    axes.set(xlabel="Its risk ratio with the treatment", ylabel="With the outcome")
    return legend(axes) if record["e_value"] > 1 else axes
