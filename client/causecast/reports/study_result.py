"""The parts that the reports of every design share."""

from matplotlib.axes import Axes

from causecast.exports import Rows
from causecast.reports.charts import BLUE, GREY, ORANGE, PALE, chart, legend, rows_of
from causecast.reports.page import Section, Summary, Table
from causecast.results.study_result import StudyResult

UNCONFOUNDED = (
    "It is causal only if the covariates include every common cause of the treatment and the "
    "outcome. No check can show that they do."
)
RANDOMIZED = (
    "It is causal if the treatment was truly assigned at random, and the rows that lack an outcome "
    "are like the others."
)
MOST_COVARIATES = 40
FIGURES = {"estimate": "Estimate", "ci_low": "Low", "ci_high": "High", "p_value": "p-value"}


def assumption(study: StudyResult) -> str:
    """For a design that may be `randomized`."""
    return RANDOMIZED if study.randomized else UNCONFOUNDED


def summary_of(study: StudyResult, trust: str, table: Table | None = None) -> Summary:
    """A warning's first sentence is its finding. The rest is advice, for `for_analyst`."""
    return Summary(
        title=f"The effect of {study.label(study.treatment)} on {study.label(study.outcome)}",
        answer=study.verdict,
        trust=trust,
        warnings=[f"{note.partition('. ')[0].removesuffix('.')}." for note in study.warnings],
        source=study.name or "Part of a study of several outcomes",
        table=table,
    )


def imbalance_sections(study: StudyResult, text: str, measure: str) -> list[Section]:
    """One, if the study has covariates. Its `balance` holds `Imbalance` messages."""
    rows = [
        row | {"covariate": study.label(row["covariate"])} for row in study.to_dict()["balance"]
    ]
    columns = {"covariate": "Covariate", "before": "Before", "after": "After"}
    table = Table(rows, columns, folded="Every covariate's figures")
    return [Section("Balance", text, [balance_chart(rows, measure)], table)] if rows else []


@chart
def balance_chart(rows: Rows, measure: str, prefix: str = "") -> Axes:
    """Of the rows' `before` and `after`, whose names may have a `prefix`. If there are too many
    covariates to draw, those least balanced after adjustment are shown."""
    rows = sorted(rows, key=lambda row: -abs(row[f"{prefix}after"]))[:MOST_COVARIATES]
    rows = sorted(rows, key=lambda row: -abs(row[f"{prefix}before"]))
    axes = rows_of([row["covariate"] for row in rows], measure)
    before, after = ([row[prefix + name] for row in rows] for name in ("before", "after"))
    axes.axvspan(-0.1 if min(*before, *after) < 0 else 0, 0.1, color=PALE, linewidth=0)
    axes.hlines(range(len(rows)), before, after, GREY, linewidth=0.7)
    axes.plot(before, range(len(rows)), "o", color=ORANGE, markerfacecolor="white", label="Before")
    axes.plot(after, range(len(rows)), "o", color=BLUE, label="After")
    return legend(axes)


def for_analyst(study: StudyResult) -> Section:
    """The last section of a report."""
    text = "How it was estimated" + (", and each warning in full." if study.warnings else ".")
    return Section("For the analyst", text, points=[*study.details, *study.warnings])
