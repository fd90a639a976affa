"""The parts that the reports of every design share."""

from markupsafe import Markup

from causecast.exports import Rows
from causecast.reports.charts import Strip, strips
from causecast.reports.page import Section, Summary
from causecast.reports.tables import Columns, Table
from causecast.results.study_result import StudyResult
from causecast.wording import p_value

UNCONFOUNDED = (
    "It is causal only if what was adjusted for includes everything that drives both the treatment "
    "and the outcome. No check can show that it does."
)
RANDOMIZED = (
    "It is causal if the treatment was truly assigned at random, and the rows that lack an outcome "
    "are like the others."
)
MAX_COVARIATES = 40
LIMITS = ("ci_low", "ci_high")
P_VALUES: Columns = {
    "p_value": ("p-value", p_value),
    "adjusted_p_value": ("Adjusted p-value", p_value),
}


def assumption(study: StudyResult) -> str:
    """For a design that may be `randomized`."""
    return RANDOMIZED if study.randomized else UNCONFOUNDED


def estimates(study: StudyResult, heading: str = "Estimate") -> Columns:
    return {"estimate": heading, LIMITS: study.interval_name}


def labelled(study: StudyResult, table: str, field: str = "covariate") -> Rows:
    """A table's rows, with the caller's labels for the columns that this field names."""
    return [row | {field: study.label(row[field])} for row in study.to_dict()[table]]


def summary_of(study: StudyResult, trust: str, table: Table | None = None) -> Summary:
    return Summary(
        title=f"The effect of {study.label(study.treatment)} on {study.label(study.outcome)}",
        answer=study.verdict,
        trust=trust,
        warnings=study.warnings,
        source=study.name or "Part of a study of several outcomes",
        table=table,
        details=study.details,
    )


def imbalance_sections(study: StudyResult, text: str, measure: str) -> list[Section]:
    """One, if the study has covariates. Its `balance` holds `Imbalance` messages."""
    rows = labelled(study, "balance")
    columns = {"covariate": "Covariate", "before": "Before", "after": "After"}
    table = Table(rows, columns, folded="Every covariate's figures")
    return [Section("Balance", text, [balance_chart(rows, measure)], table)] if rows else []


def balance_chart(rows: Rows, measure: str, prefix: str = "") -> Markup:
    """Of the rows' `before` and `after`, whose names may have a `prefix`. If there are too many
    covariates to draw, those least balanced after adjustment are shown."""
    pairs = [(row["covariate"], row[f"{prefix}before"], row[f"{prefix}after"]) for row in rows]
    pairs = sorted(pairs, key=lambda pair: -abs(pair[2]))[:MAX_COVARIATES]
    pairs.sort(key=lambda pair: -abs(pair[1]))
    lines = [Strip(name, after, before, after, before) for name, before, after in pairs]
    is_signed = any(min(pair[1:]) < 0 for pair in pairs)
    return strips(lines, measure, "After", "Before", (-0.1 * is_signed, 0.1))
