"""The report of a study of several arms."""

from causecast.exports import Rows
from causecast.reports.charts import intervals
from causecast.reports.page import Section, Summary
from causecast.reports.study_result import (
    P_VALUES,
    assumption,
    estimates,
    imbalance_sections,
    summary_of,
)
from causecast.reports.tables import Table
from causecast.results.arms_study import ArmsStudy


def summarise(study: ArmsStudy) -> Summary:
    return summary_of(study, assumption(study), _contrasts(study))


def compose(study: ArmsStudy) -> tuple[Summary, list[Section]]:
    contrasts, means = _rows(study, "contrasts"), _rows(study, "means")
    chart = intervals(
        [(row["arm"], row["estimate"], row["band_low"], row["band_high"]) for row in contrasts],
        f"Change in {study.caption(study.outcome)}",
        ("Plain difference", [row["naive"] - means[0]["naive"] for row in means[1:]]),
        f"joint {study.interval_name}",
    )
    return summarise(study), [
        Section(
            f"Each arm against {means[0]['arm']}",
            "The chart's intervals hold for all arms together, and so does the adjusted p-value. "
            "The table's intervals take each arm alone.",
            [chart],
            _contrasts(study),
        ),
        Section(
            "The outcome in each arm",
            f"The mean of {study.caption(study.outcome)} if the same rows had all been in each "
            "arm. The plain mean is that of the rows that were.",
            table=Table(
                means,
                {"arm": "Arm", **estimates(study, "Mean"), "naive": "Plain mean", "rows": "Rows"},
            ),
        ),
        *imbalance_sections(
            study,
            "The largest difference between two arms in each covariate. After adjustment it "
            "should lie in the band, within 0.1 standard deviations.",
            "Standard deviations",
        ),
    ]


def _contrasts(study: ArmsStudy) -> Table:
    return Table(_rows(study, "contrasts"), {"arm": "Arm", **estimates(study), **P_VALUES})


def _rows(study: ArmsStudy, table: str) -> Rows:
    return [row | {"arm": study.arm_label(row["arm"])} for row in study.to_dict()[table]]
