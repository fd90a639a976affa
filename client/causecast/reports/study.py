"""A study's report."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from markupsafe import Markup

from causecast.exports import Rows
from causecast.reports.charts import BLUE, ORANGE, Series, intervals, plot
from causecast.reports.page import Section, Summary
from causecast.reports.study_result import (
    RANDOMIZED,
    UNCONFOUNDED,
    balance_chart,
    estimates,
    labelled,
    summary_of,
)
from causecast.reports.tables import Table
from causecast.results.study import Study
from causecast.wording import listed, p_value, percent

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
DROPPED = {"column": "Column", "dropped": "Dropped", "kept": "Kept", "smd": "Difference"}


def summarise(study: Study) -> Summary:
    record = study.to_dict()
    trust = RANDOMIZED if record["randomization"] else UNCONFOUNDED
    if not study.warnings and not record["randomization"]:
        trust = f"The checks found the groups alike enough to compare. {trust}"
    if study.hidden_cause:
        trust += f" {study.hidden_cause}"
    elif (record["e_value_ci"] or 1) > 1:
        trust += (
            " To put the effect in doubt, a hidden common cause would have to make both the "
            f"treatment and the outcome about {record['e_value_ci']:.1f} times as likely."
        )
    title = f"The effect of {study.cause()} on {study.label(record['outcome'])}"
    balance = labelled(study, "balance")
    summary = summary_of(study, trust, Table(balance, BALANCE) if balance else None)
    return replace(summary, title=title if record["outcome"] else study.headline)


def compose(study: Study) -> tuple[Summary, list[Section]]:
    return summarise(study), list(_sections(study))


def _sections(study: Study) -> Iterator[Section]:
    record = study.to_dict()
    if record["estimate"] is not None:
        yield _estimate(study)
    if adjustment := record["adjustment"]:
        table = Table(adjustment["covariates"], {"variable": "Variable", "why": "Why"})
        yield Section("What the graph chose", adjustment["explanation"], table=table)
    if balance := labelled(study, "balance"):
        worst = " Of their squares and products, {term} differs most, by {smd_after:.2f}."
        products = map(worst.format_map, record["product_balance"][:1])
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
    if dropped := labelled(study, "dropped", "column"):
        yield Section(
            "Dropped rows",
            f"{record['dropped_rows']:,} rows with missing values were left out. The table gives "
            "their means beside those of the rest, and the difference in standard deviations.",
            table=Table(dropped, DROPPED),
        )
    if not record["randomization"]:
        yield _overlap_section(record)
    yield from _checks(study)


def _estimate(study: Study) -> Section:
    text = (
        "The plain difference compares the two groups as they are. The estimate compares rows "
        "that are alike."
    )
    if study.randomization:
        text = "Chance alone decided who was treated, so the groups can be compared as they are."
        text += " Allowing for the covariates makes that more precise." * bool(len(study.balance))
    row = study.cause(), study.estimate, study.ci_low, study.ci_high
    plain = None if study.randomization else ("Plain difference", [study.naive])
    chart = intervals(
        [row], f"Change in {study.caption(study.outcome)}", plain, study.interval_name
    )
    return Section("The estimate", text, [chart])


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
        + f" Left out: {listed(counts)}." * bool(counts),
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
            table = Table(
                bounds["bounds"], {"gamma": "Hidden bias", "p_value": ("Largest p-value", p_value)}
            )
        yield Section("Sensitivity to hidden confounding", text, _sensitivity(record), table)
    if benchmarks := labelled(study, "benchmarks"):
        yield Section(
            "A missing cause, beside the measured ones",
            f"{study.hidden_cause} A cause's strength is how much it adds to the other covariates "
            "in predicting both the treatment and the outcome. The figures are for the worst case.",
            table=Table(benchmarks, BENCHMARKS),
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
            columns = {"label": "Of", "rows": "Rows", **estimates(study), "note": "Note"}
            yield Section(title, text, figures, Table(worded, columns, "The figures"))


def _in_words(note: str) -> str:
    """Warnings' reasons, such as POOR_OVERLAP, as plain words."""
    return note.replace("_", " ").capitalize() if note.isupper() else note


def _overlap(bins: Rows) -> Markup:
    series = []
    for arm, colour in (("control", ORANGE), ("treated", BLUE)):
        total = sum(row[f"{arm}_rows"] for row in bins)
        rows = [{"x": (r["low"] + r["high"]) / 2, "y": r[f"{arm}_rows"] / total} for r in bins]
        series.append(Series(arm.title(), rows, "x", "y", colour=colour, style="area"))
    titles = "Chance of treatment (the propensity score)", "Share of the group"
    return plot(series, *titles, x_form=percent, y_form=percent, zero=True, height=180)


def _sensitivity(record: dict[str, Any]) -> list[Markup]:
    """A confounder with risk ratios a and b can bias a risk ratio by at most a b / (a + b - 1)."""
    series: list[Series] = []
    reach = min(2.5 * record["e_value"], 1e6)
    for name, words in (("e_value", "Explains it away"), ("e_value_ci", "Puts it in doubt")):
        if (value := record[name]) > 1 and (ratio := value**2 / (2 * value - 1)) < reach:
            least = ratio * (reach - 1) / (reach - ratio)
            strengths = ratio + np.geomspace(least - ratio, reach - ratio, 60)
            rows = [{"a": a, "b": ratio * (a - 1) / (a - ratio)} for a in strengths.tolist()]
            series.append(Series(words, rows, "a", "b", style="dashed" if series else "line"))
    titles = "Its risk ratio with the treatment", "Its risk ratio with the outcome"
    return [plot(series, *titles)] if series else []
