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
CARE = (
    "It forecasts what is recorded, which also reflects where people look, and acting on it "
    "changes the next log."
)


def standing(scores: Rows) -> str:
    brier = {name: fmean(row["brier"] for row in scores if row["model"] == name) for name in NAMES}
    ours, rival = brier.pop("causecast"), min(brier, key=brier.__getitem__)
    gain = 1 - ours / brier[rival] if brier[rival] else 0
    return (
        f"its error (Brier) was {abs(gain):.1%} {'below' if gain > 0 else 'above'} that of "
        f"{NAMES[rival]}"
    )


def score_table(scores: Rows) -> Table:
    return Table([{**row, "model": NAMES[row["model"]].capitalize()} for row in scores], SCORES, 4)


def summarise(result: Backtest) -> Summary:
    scores = result.to_dict()["scores"]
    return Summary(
        title="A backtest",
        answer=f"From {result.cuts[0]} on, {standing(scores)}, the best simple rule.",
        trust=f"Every forecast used only earlier events. {CARE}",
        warnings=result.warnings,
        source=f"Over {len(result.cuts)} fit(s)",
        table=score_table(scores),
    )


def compose(result: Backtest) -> tuple[Summary, list[Section]]:
    return summarise(result), list(_sections(result))


def _sections(result: Backtest) -> Iterator[Section]:
    record = result.to_dict()
    return accuracy(record["scores"], record["calibration"])


def accuracy(scores: Rows, bins: Rows) -> Iterator[Section]:
    yield Section(
        "Against simple rules",
        "Lower is better, but for AUC. Judge by Brier: AUC mostly rewards knowing which places "
        "are busy.",
        table=score_table(scores),
    )
    yield Section(
        "Calibration",
        "Forecasts in ten groups, from the lowest chances to the highest. On the line, things "
        "happened as often as was forecast.",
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
