"""The report of a study of the time to an event."""

from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from causecast.reports.charts import BLUE, GREY, ORANGE, canvas, chart, label, legend
from causecast.reports.page import Section, Summary, Table
from causecast.reports.study import BALANCE
from causecast.reports.study_result import UNCONFOUNDED, for_analyst, summary_of
from causecast.results.survival_study import CENSORING, SurvivalStudy

FOLLOW_UP = {
    "arm": "Group",
    "rows": "Rows",
    "events": "Had the event",
    "censored": "Left early",
    "effective_rows": "Worth, once weighted",
}
CURVE = {
    "control_risk": "Risk without",
    "treated_risk": "Risk with",
    "estimate": "Difference",
    "ci_low": "Low",
    "ci_high": "High",
    "control_at_risk": "Controls followed",
    "treated_at_risk": "Treated followed",
}


def summarise(study: SurvivalStudy) -> Summary:
    follow_up = study.to_dict()["follow_up"]
    trust = (
        "It is causal if the treatment was assigned at random."
        if study.randomized
        else UNCONFOUNDED
    )
    if censored := sum(arm["censored"] for arm in follow_up):
        trust += (
            f" {censored:,} rows left before {study.horizon_name}. They are taken to have fared "
            f"like those that stayed and were alike in {CENSORING[study.censoring]}."
        )
    return summary_of(study, trust, Table(follow_up, FOLLOW_UP, places=0))


def compose(study: SurvivalStudy) -> tuple[Summary, list[Section]]:
    return summarise(study), list(_sections(study))


def _sections(study: SurvivalStudy) -> Iterator[Section]:
    record = study.to_dict()
    yield Section(
        "Risk over time",
        f"The share that would have had {study.label(study.outcome)} by each time, with "
        f"{study.label(study.treatment)} and without. Shading is the {study.interval_name}.",
        [_risks(study), _difference(study)],
        Table(record["curve"], {"time": study.caption(study.time)} | CURVE, folded="The figures"),
    )
    yield Section(
        "Follow-up",
        f"What became of each group by {study.horizon_name}.",
        table=Table(record["follow_up"], FOLLOW_UP, places=0),
    )
    if record["balance"]:
        yield Section("Balance", "", table=Table(record["balance"], BALANCE))
    yield for_analyst(study)


@chart
def _risks(study: SurvivalStudy) -> Axes:
    axes, treatment = _canvas(study, 3.2, f"Risk of {study.label(study.outcome)}"), study.treatment
    for arm, colour, words in (("control", ORANGE, "Without"), ("treated", BLUE, "With")):
        names = f"{arm}_risk", f"{arm}_low", f"{arm}_high"
        _draw(axes, study, names, colour, f"{words} {label(study.label(treatment))}")
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return legend(axes)


@chart
def _difference(study: SurvivalStudy) -> Axes:
    axes = _canvas(study, 2.4, "Percentage points")
    axes.axhline(0, color=GREY, linewidth=0.8)
    _draw(axes, study, ("estimate", "ci_low", "ci_high"), BLUE, "With, less without")
    axes.yaxis.set_major_formatter(PercentFormatter(1, symbol=None))
    return legend(axes)


def _canvas(study: SurvivalStudy, height: float, quantity: str) -> Axes:
    axes = canvas(height)
    axes.set(xlim=(0, study.horizon), xlabel=label(study.caption(study.time), 100))
    axes.set_ylabel(label(quantity, 40))
    return axes


def _draw(
    axes: Axes, study: SurvivalStudy, names: tuple[str, ...], colour: str, words: str
) -> None:
    rows = study.to_dict()["curve"]
    times, values, lows, highs = ([0, *(row[name] for row in rows)] for name in ("time", *names))
    axes.fill_between(times, lows, highs, color=colour, alpha=0.18, linewidth=0)
    axes.plot(times, values, color=colour, label=words)
