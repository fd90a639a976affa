"""A backtest's report, and the sections on accuracy that a forecaster's shares."""

from collections.abc import Iterator
from statistics import fmean

from matplotlib.axes import Axes

from causecast.exports import Rows
from causecast.reports.charts import BLUE, GREY, canvas, chart
from causecast.reports.page import Section, Summary, Table
from causecast.results.forecaster import Backtest, some_leads
from causecast.wording import event, period_name

NAMES = {
    "causecast": "this model",
    "place_rate": "each place's usual rate",
    "moving_average": "a moving average",
    "last_value": "the last value",
    "seasonal": "the same time last season",
}
HEADINGS = {
    "brier": {"brier": "Brier score"},
    "pinball": {"pinball": "Pinball loss", "coverage": "Coverage"},
}
EXPLAINED = {
    "brier": "The Brier score is the error in the chances: the mean squared gap between the chance "
    "given and what happened, 1 or 0. Always saying 50% scores 0.25.",
    "pinball": "The pinball loss is the error in the counts or amounts. It punishes a range that "
    "misses or is too wide. Coverage is the share of counts inside the 90% range.",
}
CERTAIN_BRIER = 0.02
CAVEAT = (
    "It forecasts recorded events, which also depend on where people look for them. Acting on a "
    "forecast changes what is recorded next."
)


def comparison(scores: Rows) -> str:
    """A clause that compares the model with the best baseline, on what there is to judge by."""
    clauses = []
    for column, what in _judged(scores).items():
        losses = {
            name: fmean(row[column] for row in scores if row["model"] == name)
            for name in dict.fromkeys(row["model"] for row in scores)
        }
        ours, baseline = losses.pop("causecast"), min(losses, key=losses.__getitem__)
        gain = 1 - ours / losses[baseline] if losses[baseline] else 0
        side = "below" if gain > 0 else "above"
        clauses.append(f"its error in {what} was {abs(gain):.1%} {side} that of {NAMES[baseline]}")
    return ", and ".join(clauses)


def _judged(scores: Rows) -> dict[str, str]:
    """Chances say nothing where the outcome is all but certain."""
    ours = [row for row in scores if row["model"] == "causecast"]
    counts = {} if ours[0]["pinball"] is None else {"pinball": "the counts"}
    is_certain = all(
        row["brier"] < CERTAIN_BRIER and row["pinball"] and row["pinball"] > 1 for row in ours
    )
    return counts if is_certain else {"brier": "the chances"} | counts


def score_table(scores: Rows) -> Table:
    columns = {"model": "Forecast", "lead": "Periods ahead"}
    for column in _judged(scores):
        columns |= HEADINGS[column]
    rows = [{**row, "model": NAMES[row["model"]].capitalize()} for row in some_leads(scores)]
    return Table(rows, columns, 4)


def summarise(result: Backtest) -> Summary:
    record = result.to_dict()
    return Summary(
        title=f"A backtest of {event(record)}, by {period_name(record['period'])}",
        answer=f"From {result.cuts[0]} on, {comparison(record['scores'])}.",
        trust=f"Every forecast used only earlier events. {CAVEAT}",
        warnings=result.warnings,
        source=f"Over {len(result.cuts)} fit(s)",
        table=score_table(record["scores"]),
    )


def compose(result: Backtest) -> tuple[Summary, list[Section]]:
    record = result.to_dict()
    return summarise(result), list(accuracy(record["scores"], record["calibration"]))


def accuracy(scores: Rows, bins: Rows) -> Iterator[Section]:
    judged = _judged(scores)
    points = [EXPLAINED[column] for column in judged]
    yield Section(
        "Against simple rules",
        "Lower errors are better. The model should beat each of these rules.",
        table=score_table(scores),
        points=points,
    )
    if "brier" in judged and bins:
        yield Section(
            "Calibration",
            "The forecasts are sorted into ten groups, from the lowest chances to the highest. "
            "Where a group lies on the diagonal, events happened as often as was forecast.",
            [_calibration(bins)],
        )


@chart
def _calibration(bins: Rows) -> Axes:
    axes = canvas(3.1, 4.4)
    forecast, observed = ([row[name] for row in bins] for name in ("forecast", "observed"))
    top = 1.08 * max(*forecast, *observed, 1e-3)
    axes.plot([0, top], [0, top], color=GREY, linewidth=0.8)
    axes.plot(forecast, observed, "o-", color=BLUE)
    axes.set(xlabel="Forecast chance", ylabel="How often it happened", xlim=(0, top), ylim=(0, top))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:.0%}" if top > 0.1 else "{x:.1%}")
    return axes
