"""The report of a study with instruments."""

import math
from collections.abc import Iterator

from causecast.reports.charts import intervals
from causecast.reports.page import Section, Summary
from causecast.reports.study_result import labelled, summary_of
from causecast.reports.tables import Table
from causecast.results.instrument_study import InstrumentStudy


def summarise(study: InstrumentStudy) -> Summary:
    treatment, outcome = study.label(study.treatment), study.label(study.outcome)
    trust = (
        f"It is causal only if {study.instrument_names} came about as if by chance"
        f"{', among rows alike in the covariates' if study.covariates else ''}, had no way to "
        f"change {outcome} but through {treatment}, and pushed {treatment} the same way for "
        "everyone. No check can show that. The effect on others may differ."
    )
    return summary_of(study, trust, _stages(study))


def compose(study: InstrumentStudy) -> tuple[Summary, list[Section]]:
    return summarise(study), list(_sections(study))


def _sections(study: InstrumentStudy) -> Iterator[Section]:
    treatment, outcome = study.label(study.treatment), study.label(study.outcome)
    if math.isfinite(study.ci_high - study.ci_low):
        yield Section(
            "The estimate",
            f"The plain regression compares rows with more and less {treatment}, whatever else "
            f"sets them apart. The estimate uses only the differences in {treatment} that come "
            f"from {study.instrument_names}.",
            [
                intervals(
                    [(treatment, study.estimate, study.ci_low, study.ci_high)],
                    f"Change in {study.caption(study.outcome)}",
                    ("Plain regression", [study.naive]),
                    study.interval_name,
                )
            ],
        )
    yield Section(
        "What the instruments do",
        f"The estimate is the change in {outcome} over the change in {treatment}. It is precise "
        f"only if the change in {treatment} is many times its standard error.",
        table=_stages(study),
    )


def _stages(study: InstrumentStudy) -> Table:
    columns = {
        "instrument": "A rise of 1 in",
        "first_stage": f"Changes {study.caption(study.treatment)} by",
        "first_stage_std_error": f"Standard error, {study.label(study.treatment)}",
        "reduced_form": f"Changes {study.caption(study.outcome)} by",
        "reduced_form_std_error": f"Standard error, {study.label(study.outcome)}",
    }
    return Table(labelled(study, "stages", "instrument"), columns)
