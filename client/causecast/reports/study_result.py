"""The parts that the reports of every design share."""

from causecast.reports.page import Section, Summary, Table
from causecast.study_result import StudyResult

UNCONFOUNDED = (
    "It is causal only if the covariates include every common cause of the treatment and the "
    "outcome. No check can show that they do."
)
FIGURES = {"estimate": "Estimate", "ci_low": "Low", "ci_high": "High", "p_value": "p-value"}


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


def for_analyst(study: StudyResult) -> Section:
    """The last section of a report."""
    text = "How it was estimated" + (", and each warning in full." if study.warnings else ".")
    return Section("For the analyst", text, points=[*study.details, *study.warnings])
