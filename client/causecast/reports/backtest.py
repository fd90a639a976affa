"""A backtest's report, and the sections on accuracy that a forecaster's shares."""

from collections.abc import Iterator
from statistics import fmean

from matplotlib.axes import Axes

from causecast.exports import Rows
from causecast.forecaster import Backtest
from causecast.reports.charts import BLUE, GREY, canvas, chart
from causecast.reports.page import Section, Summary, Table

NAMES = {
    "causecast": "this model",
    "place_rate": "each place's usual rate",
    "moving_average": "a moving average",
}
SCORES = {
    "model": "Forecast",
    "lead": "Periods ahead",
    "brier": "Brier",
    "log_loss": "Log loss",
    "auc": "AUC",
    "calibration_error": "Calibration error",
}
CAVEAT = (
    "It forecasts recorded events, which also depend on where people look for them. Acting on a "
    "forecast changes what is recorded next."
)


def comparison(scores: Rows) -> str:
    """A clause that compares the model with the better baseline."""
    brier = {name: fmean(row["brier"] for row in scores if row["model"] == name) for name in NAMES}
    ours, baseline = brier.pop("causecast"), min(brier, key=brier.__getitem__)
    gain = 1 - ours / brier[baseline] if brier[baseline] else 0
    side = "below" if gain > 0 else "above"
    return f"its error (the Brier score) was {abs(gain):.1%} {side} that of {NAMES[baseline]}"


def score_table(scores: Rows) -> Table:
    return Table([{**row, "model": NAMES[row["model"]].capitalize()} for row in scores], SCORES, 4)


def summarise(result: Backtest) -> Summary:
    scores = result.to_dict()["scores"]
    return Summary(
        title="A backtest",
        answer=f"From {result.cuts[0]} on, {comparison(scores)}, the best simple rule.",
        trust=f"Every forecast used only earlier events. {CAVEAT}",
        warnings=result.warnings,
        source=f"Over {len(result.cuts)} fit(s)",
        table=score_table(scores),
    )


def compose(result: Backtest) -> tuple[Summary, list[Section]]:
    record = result.to_dict()
    return summarise(result), list(accuracy(record["scores"], record["calibration"]))


def accuracy(scores: Rows, bins: Rows) -> Iterator[Section]:
    yield Section(
        "Against simple rules",
        "The Brier score is the mean squared error of the forecast chances, and is the one to "
        "judge by. A lower Brier score, log loss or calibration error is better. A higher AUC is "
        "better, but AUC mostly rewards knowing which places are usually busy.",
        table=score_table(scores),
    )
    yield Section(
        "Calibration",
        "The forecasts are sorted into ten groups, from the lowest chances to the highest. Where "
        "a group lies on the diagonal, events happened as often as was forecast.",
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
