"""A study's report."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from causecast.exports import Rows
from causecast.reports.charts import (
    BLUE,
    ORANGE,
    canvas,
    chart,
    intervals,
    legend,
)
from causecast.reports.page import Section, Summary, Table
from causecast.reports.study_result import UNCONFOUNDED, balance_chart, for_analyst, summary_of
from causecast.results.study import Study
from causecast.wording import listed

BALANCE = {
    "covariate": "Covariate",
    "treated_after": "Treated mean",
    "control_after": "Control mean",
    "smd_before": "Difference before",
    "smd_after": "Difference after",
}
BENCHMARKS = {
    "covariate": "Covariate",
    "bias": "Could move it by",
    "multiple_ci": "Times as strong, to put it in doubt",
    "multiple": "To explain it away",
}
SIDE = {
    "label": "",
    "rows": "Rows",
    "estimate": "Estimate",
    "ci_low": "Low",
    "ci_high": "High",
    "note": "Note",
}
DROPPED = {"column": "Column", "dropped": "Dropped", "kept": "Kept", "smd": "Difference"}
RANDOMIZED = (
    "It is causal if the treatment was assigned at random, and no rows were lost because of it."
)


def summarise(study: Study) -> Summary:
    record = study.to_dict()
    trust = RANDOMIZED if record["randomization"] else UNCONFOUNDED
    if not study.warnings and not record["randomization"]:
        trust = f"No check on balance or overlap failed. {trust}"
    if study.hidden_cause:
        trust += f" {study.hidden_cause}"
    elif (record["e_value_ci"] or 1) > 1:
        trust += (
            " To put the effect in doubt, a hidden common cause would have to make both the "
            f"treatment and the outcome about {record['e_value_ci']:.1f} times as likely."
        )
    title = f"The effect of {study.treatment_label} on {study.label(record['outcome'])}"
    balance = _balance_rows(study)
    summary = summary_of(study, trust, Table(balance, BALANCE) if balance else None)
    return replace(summary, title=title if record["outcome"] else study.headline)


def compose(study: Study) -> tuple[Summary, list[Section]]:
    return summarise(study), [*_sections(study), for_analyst(study)]


def _balance_rows(study: Study) -> Rows:
    return [
        row | {"covariate": study.label(row["covariate"])} for row in study.to_dict()["balance"]
    ]


def _sections(study: Study) -> Iterator[Section]:
    record = study.to_dict()
    if record["randomization"] and record["estimate"] is not None:
        yield Section(
            "The estimate",
            "Chance alone decided who was treated, so the two groups can be compared as they are."
            + " Allowing for the covariates makes that more precise." * bool(record["balance"]),
            [
                intervals(
                    [
                        (
                            study.treatment_label,
                            record["estimate"],
                            record["ci_low"],
                            record["ci_high"],
                        )
                    ],
                    f"Change in {study.caption(record['outcome'])}",
                    None,
                    study.interval_name,
                )
            ],
        )
    elif record["estimate"] is not None:
        yield Section(
            "The estimate",
            "The plain difference compares the two groups as they are. The estimate compares rows "
            "that are alike.",
            [
                intervals(
                    [
                        (
                            study.treatment_label,
                            record["estimate"],
                            record["ci_low"],
                            record["ci_high"],
                        )
                    ],
                    f"Change in {study.caption(record['outcome'])}",
                    ("Plain difference", [record["naive"]]),
                    study.interval_name,
                )
            ],
        )
    if adjustment := record["adjustment"]:
        table = Table(adjustment["covariates"], {"variable": "Variable", "why": "Why"})
        yield Section("What the graph chose", adjustment["explanation"], table=table)
    if balance := _balance_rows(study):
        products = [
            " Of their squares and products, {term} differs most, by {smd_after:.2f}.".format_map(
                row
            )
            for row in record["product_balance"][:1]
        ]
        has_gaps = any(row["ks_after"] is not None for row in balance)
        columns = BALANCE | ({"ks_after": "Largest gap in distribution"} if has_gaps else {})
        yield Section(
            "Balance",
            "How far the treated and the controls differ in each covariate. After adjustment each "
            "should lie in the band, within 0.1 standard deviations, though with few rows chance "
            "can put some outside." + "".join(products),
            [balance_chart(balance, "Standardised mean difference", "smd_")],
            Table(balance, columns, folded="Every covariate's figures"),
        )
    if dropped := record["dropped"]:
        yield Section(
            "Dropped rows",
            f"{record['dropped_rows']:,} rows with missing values were left out. The table gives "
            "their means beside those of the rest, and the difference in standard deviations.",
            table=Table([row | {"column": study.label(row["column"])} for row in dropped], DROPPED),
        )
    if not record["randomization"]:
        yield _overlap_section(record)
    yield from _checks(study)


def _overlap_section(record: dict[str, Any]) -> Section:
    counts = [
        f"{record[f'{how}_rows']:,} {how}"
        for how in ("dropped", "trimmed", "unmatched")
        if record[f"{how}_rows"]
    ]
    return Section(
        "Overlap",
        "The chart shows each group's chance of treatment, given its covariates. An effect can be "
        "measured only where both groups have rows. Of the rows that the estimate is about, "
        "{unsupported_share:.1%} have no counterpart in the other group. After weighting, the "
        "effective sample sizes are {effective_treated_rows:,.0f} treated and "
        "{effective_control_rows:,.0f} control rows.".format_map(record)
        + f" Left out: {listed(counts) or 'none'}.",
        [_overlap(record["overlap"])],
    )


def _checks(study: Study) -> Iterator[Section]:
    record = study.to_dict()
    quantity = f"Change in {study.caption(record['outcome'])}"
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
                f"{bounds['critical_gamma']:.2f}-fold."
                if bounds["critical_gamma"] > 1
                else " In matched pairs, there is no clear effect even with no hidden bias."
            )
            table = Table(bounds["bounds"], {"gamma": "Hidden bias", "p_value": "Largest p-value"})
        yield Section("Sensitivity to hidden confounding", text, [_sensitivity(record)], table)
    if benchmarks := record["benchmarks"]:
        yield Section(
            "A missing cause, beside the measured ones",
            f"{study.hidden_cause} A cause's strength is how much it adds to the other covariates "
            "in predicting both the treatment and the outcome. The figures are for the worst case.",
            table=Table(
                [row | {"covariate": study.label(row["covariate"])} for row in benchmarks],
                BENCHMARKS,
            ),
        )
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
            figures = [intervals(lines, quantity, None, study.interval_name)] if lines else []
            worded = [row | {"note": _in_words(row["note"])} for row in rows]
            yield Section(title, text, figures, Table(worded, SIDE))


def _in_words(note: str) -> str:
    """Warnings' reasons, such as POOR_OVERLAP, as plain words."""
    return note.replace("_", " ").capitalize() if note.isupper() else note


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
