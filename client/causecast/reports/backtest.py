"""A backtest's report, and the sections on accuracy that a forecaster's shares."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from causecast.exports import Rows
from causecast.reports.charts import GREY, Series, plot
from causecast.reports.page import Section, Summary
from causecast.reports.tables import Columns, Table
from causecast.results.forecaster import Backtest, some_leads
from causecast.wording import day, event, listed, percent, period_name, plural, rounded, span

NAMES = {
    "causecast": "this model",
    "place_rate": "each place's usual rate",
    "moving_average": "a moving average",
    "last_value": "the last value",
    "seasonal": "the same time last season",
}
LOSSES = {"brier": "Brier score, of the chances", "pinball": "Pinball loss, of the numbers"}
CERTAIN_BRIER = 0.02
"""Below this the outcome is all but certain, and its chance says nothing."""
MIN_GAIN, MIN_COVERAGE = 0.01, 0.8
"""Judgements: a smaller gain is a tie, and a 90% range that holds fewer counts is too narrow."""
MAX_OPEN_LEADS = 14
CAVEAT = (
    "It forecasts recorded events, which also depend on where people look for them. Acting on a "
    "forecast changes what is recorded next."
)


def summarise(result: Backtest) -> Summary:
    record = result.to_dict()
    return Summary(
        title=f"A backtest of {event(record)}, by {period_name(record['period'])}",
        answer=f"From {day(result.cuts[0], record['period'])} on, {comparison(record['scores'])}.",
        trust=f"Every forecast used only earlier events. {CAVEAT}",
        warnings=result.warnings,
        source=f"Over {plural(len(result.cuts), 'fit')}",
        table=verdicts(some_leads(record["scores"]), record["period"]),
        details=losses(record["scores"]),
        period=record["period"],
    )


def compose(result: Backtest) -> tuple[Summary, list[Section]]:
    record = result.to_dict()
    sections = accuracy(record["scores"], record["calibration"], record["period"])
    return summarise(result), list(sections)


def comparison(scores: Rows) -> str:
    """A clause that compares the model with the best baseline, on what there is to judge by."""
    clauses: dict[str, list[str]] = {}
    for loss, what in _judged(scores).items():
        gain, baseline = _gain(scores, loss)
        verb = "beat" if gain >= MIN_GAIN else "trailed" if gain <= -MIN_GAIN else "tied with"
        margin = f"by {abs(gain):.1%} " * (abs(gain) >= MIN_GAIN)
        clauses.setdefault(f"{verb} {baseline}", []).append(f"{margin}on {what}")
    return "it " + ", and ".join(f"{how} {listed(margins)}" for how, margins in clauses.items())


def accuracy(
    scores: Rows, bins: Rows, period: str, title: str = "Against simple rules"
) -> Iterator[Section]:
    table = verdicts(scores, period)
    yield Section(
        title,
        "Each forecast is compared with the best of a few simple rules, such as a moving average. "
        "Its 90% range should hold what happened about nine times in ten, or more for rare events.",
        table=table,
    )
    if "brier" in _judged(scores) and bins:
        top = max(row[name] for row in bins for name in ("forecast", "observed"))
        series = [
            Series("Perfect", [{"x": 0.0}, {"x": top}], "x", "x", colour=GREY, style="dashed"),
            Series("This model", bins, "forecast", "observed", style="dots"),
        ]
        titles = "Forecast chance", "How often it happened"
        yield Section(
            "Do its chances come true?",
            "The forecasts are sorted into ten groups, from the lowest chances to the highest. "
            "Where a group lies on the diagonal, events happened as often as was forecast.",
            [plot(series, *titles, x_form=percent, y_form=percent)],
        )


def losses(scores: Rows) -> list[str]:
    """The mean losses themselves, for the analyst."""
    return [
        f"{LOSSES[loss]} (lower is better): "
        + ", ".join(
            f"{rounded(value, value / 100)} for {NAMES[name]}"
            for name, value in _means(scores, loss).items()
        )
        + "."
        for loss in _judged(scores)
    ]


def verdicts(scores: Rows, period: str) -> Table:
    """A row for each lead."""
    judged, rows = _judged(scores), []
    for lead in sorted({row["lead"] for row in scores}):
        own = [row for row in scores if row["lead"] == lead]
        gains = {loss: _gain(own, loss)[0] for loss in judged}
        held = next(row["coverage"] for row in own if row["model"] == "causecast")
        verdict = _verdict(fmean(gains.values()), held)
        rows.append({"lead": span(lead, period), "verdict": verdict, "held": held, **gains})
    columns: Columns = {
        "lead": "Ahead",
        "verdict": "Verdict",
        **{loss: (f"Errors in {what}", _smaller) for loss, what in judged.items()},
        **({"held": ("Range held", percent)} if "pinball" in judged else {}),
    }
    return Table(rows, columns, "A verdict for each step ahead" * (len(rows) > MAX_OPEN_LEADS))


def _verdict(gain: float, held: float | None) -> str:
    rank = "Better than" if gain >= MIN_GAIN else "Worse than" if gain <= -MIN_GAIN else "Ties"
    narrow = ", but too sure of itself" if gain > -MIN_GAIN else ", and too sure of itself"
    return f"{rank} the best rule{narrow * (held is not None and held < MIN_COVERAGE)}"


def _smaller(gain: float) -> str:
    return f"{abs(gain):.1%} {'smaller' if gain >= 0 else 'larger'}"


def _means(scores: Rows, loss: str) -> dict[str, Any]:
    names = dict.fromkeys(row["model"] for row in scores)
    return {name: fmean(row[loss] for row in scores if row["model"] == name) for name in names}


def _gain(scores: Rows, loss: str) -> tuple[float, str]:
    """The share of the best baseline's loss that the model saves, and that baseline in words."""
    means = _means(scores, loss)
    ours, best = means.pop("causecast"), min(means, key=means.__getitem__)
    return 1 - ours / means[best] if means[best] else 0, NAMES[best]


def _judged(scores: Rows) -> dict[str, str]:
    """The losses that say something, each with what it judges."""
    ours = [row for row in scores if row["model"] == "causecast"]
    counts = {} if ours[0]["pinball"] is None else {"pinball": "the numbers"}
    is_certain = all(
        row["brier"] < CERTAIN_BRIER and row["pinball"] and row["pinball"] > 1 for row in ours
    )
    return counts if is_certain else {"brier": "the chances"} | counts
