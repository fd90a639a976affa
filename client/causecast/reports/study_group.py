"""The report of a study of several outcomes: all the tests, and then each outcome's own report."""

import re
from dataclasses import replace

from causecast.reports.page import Section, Summary, Table
from causecast.reports.study_result import FIGURES, summary_of
from causecast.results.study_group import StudyGroup


def summarise(group: StudyGroup) -> Summary:
    """Its advice on trust is what every outcome's own says."""
    trusts = [study._report_module().summarise(study).trust for study in group]
    shared = [set(_sentences(trust)) for trust in trusts]
    trust = " ".join(one for one in _sentences(trusts[0]) if all(one in s for s in shared))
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
        sections.append(Section(name, study.verdict))
        own = study._report_module().compose(study)[1]
        sections += [replace(section, title=f"{name}: {section.title}") for section in own]
    return summarise(group), sections


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.) ", text)


def _tests(group: StudyGroup) -> Table:
    (tests,) = group.printed_tables().values()
    columns = {"outcome": "Outcome", "arm": "Arm", **FIGURES, "adjusted_p_value": "Adjusted"}
    rows = [
        {**row, "outcome": group.caption(row["outcome"]), "arm": group.label(row.get("arm", ""))}
        for row in tests
    ]
    return Table(rows, {name: title for name, title in columns.items() if name in tests[0]})
