"""The report of a study of the time to an event."""

from collections.abc import Iterator

from markupsafe import Markup

from causecast.reports.charts import BLUE, ORANGE, Series, plot
from causecast.reports.page import Section, Summary
from causecast.reports.study import BALANCE
from causecast.reports.study_result import LIMITS, UNCONFOUNDED, labelled, summary_of
from causecast.reports.tables import Columns, Table
from causecast.results.survival_study import CENSORING, SurvivalStudy
from causecast.wording import percent, points

FOLLOW_UP: Columns = {
    "arm": "Group",
    "rows": "Rows",
    "events": "Had the event",
    "censored": "Left early",
    "effective_rows": ("Worth, once weighted", "{:,.0f}".format),
}
CURVE: Columns = {
    "control_risk": ("Risk without", percent),
    "treated_risk": ("Risk with", percent),
    ("estimate", *LIMITS): ("Difference, in percentage points", points),
    "control_at_risk": "Controls followed",
    "treated_at_risk": "Treated followed",
}


def summarise(study: SurvivalStudy) -> Summary:
    follow_up = study.to_dict()["follow_up"]
    at_random = "It is causal if the treatment was assigned at random."
    trust = at_random if study.randomized else UNCONFOUNDED
    if study.trials:
        trust += " Those who started are compared with those who were still waiting at that time."
    if censored := sum(arm["censored"] for arm in follow_up):
        count = "Some" if study.trials else f"{censored:,}"
        trust += (
            f" {count} rows left before {study.horizon_name}. They are taken to have fared "
            f"like those that stayed and were alike in {CENSORING[study.censoring]}."
        )
    return summary_of(study, trust, _follow_up(study))


def _follow_up(study: SurvivalStudy) -> Table:
    competing = {"competing": "Had a competing event"} if study.competing else {}
    return Table(study.to_dict()["follow_up"], {**FOLLOW_UP, **competing})


def compose(study: SurvivalStudy) -> tuple[Summary, list[Section]]:
    return summarise(study), list(_sections(study))


def _sections(study: SurvivalStudy) -> Iterator[Section]:
    record = study.to_dict()
    yield Section(
        "Risk over time",
        f"The share that would have had {study.label(study.outcome)} by each time, with "
        f"{study.label(study.treatment)} and without. Shading is the {study.interval_name}.",
        _charts(study),
        Table(record["curve"], {"time": study.caption(study.time), **CURVE}, folded="The figures"),
    )
    yield Section(
        "Follow-up",
        f"What became of each group by {study.horizon_name}."
        + " A unit counts as a control in each of the emulated trials that it waited through, and "
        "leaves when it starts the treatment." * bool(study.trials),
        table=_follow_up(study),
    )
    if balance := labelled(study, "balance"):
        yield Section("Balance", "", table=Table(balance, BALANCE))


def _charts(study: SurvivalStudy) -> list[Markup]:
    curve, time = study.to_dict()["curve"], study.caption(study.time)
    time += ", since the start" * bool(study.trials)
    origin = dict.fromkeys(curve[0], 0.0) | {"time": study.start_time}
    rows, treatment = [origin, *curve], study.label(study.treatment)
    risks = [
        Series(
            f"{words} {treatment}",
            rows,
            "time",
            f"{arm}_risk",
            (f"{arm}_low", f"{arm}_high"),
            colour,
        )
        for arm, colour, words in (("control", ORANGE, "Without"), ("treated", BLUE, "With"))
    ]
    difference = Series("With, less without", rows, "time", "estimate", LIMITS)
    return [
        plot(risks, time, f"Risk of {study.label(study.outcome)}", y_form=percent),
        plot([difference], time, "Percentage points", y_form=points, zero=True, height=160),
    ]
