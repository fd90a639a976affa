"""The report of a study of several outcomes: all the tests, and then each outcome's own report."""

from dataclasses import replace

from causecast.reports.page import Section, Summary
from causecast.reports.study_result import LIMITS, P_VALUES, estimates, summary_of
from causecast.reports.tables import Table
from causecast.results.study_group import StudyGroup
from causecast.wording import sentences


def summarise(group: StudyGroup) -> Summary:
    """Its advice on trust is what every outcome's own says."""
    trusts = [study._report_module().summarise(study).trust for study in group]
    shared = [set(sentences(trust)) for trust in trusts]
    trust = " ".join(one for one in sentences(trusts[0]) if all(one in s for s in shared))
    title = f"The effect of {group.label(group.treatment)} on {len(group)} outcomes"
    return replace(summary_of(group, trust, _tests(group)), title=title)


def compose(group: StudyGroup) -> tuple[Summary, list[Section]]:
    text = (
        "Among many tests, some look clear by chance. The adjusted p-value allows for that, by "
        "Holm's method. The intervals, and the sections below, take each outcome alone."
    )
    sections = [Section("All outcomes", text, table=_tests(group))]
    for study in group:
        name = study.label(study.outcome)
        summary, own = study._report_module().compose(study)
        sections.append(Section(name, study.verdict, points=summary.details))
        sections += [replace(section, title=f"{name}: {section.title}") for section in own]
    return summarise(group), sections


def _tests(group: StudyGroup) -> Table:
    (tests,) = group.printed_tables().values()
    columns = {"outcome": "Outcome", "arm": "Arm", **estimates(group), **P_VALUES}
    rows = [
        {**row, "outcome": group.caption(row["outcome"]), "arm": group.label(row.get("arm", ""))}
        for row in tests
    ]
    given = {*tests[0], *[LIMITS] * ("ci_low" in tests[0])}
    return Table(rows, {key: title for key, title in columns.items() if key in given})
