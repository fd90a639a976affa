"""The report of a dose-response study."""

import numpy as np
from matplotlib.axes import Axes

from causecast.reports.charts import BLUE, GREY, PALE, canvas, chart, label, legend
from causecast.reports.page import Section, Summary, Table
from causecast.reports.study_result import assumption, for_analyst, imbalance_sections, summary_of
from causecast.results.dose_study import DoseStudy

CURVE = {
    "dose": "Dose",
    "estimate": "Mean",
    "ci_low": "Low",
    "ci_high": "High",
    "change": "Change",
    "change_low": "Low",
    "change_high": "High",
}


def summarise(study: DoseStudy) -> Summary:
    return summary_of(study, assumption(study), Table(study.to_dict()["curve"], CURVE))


def compose(study: DoseStudy) -> tuple[Summary, list[Section]]:
    return summarise(study), [
        Section(
            "The curve",
            f"The mean of {study.caption(study.outcome)} if every row had each dose. The band "
            "holds for all of the doses together, and the grey bars show which doses rows had. A "
            "dose that many rows like these hardly ever get has no number.",
            [_curve(study)],
            Table(study.to_dict()["curve"], CURVE, folded="Every dose's figures"),
        ),
        *imbalance_sections(
            study,
            "How closely each covariate goes with the dose. Weighting should bring it into the "
            "band, below 0.1."
            + " The model of the outcome allows for the rest."
            * bool(study.knots),
            "Correlation with the dose",
        ),
        for_analyst(study),
    ]


@chart
def _curve(study: DoseStudy) -> Axes:
    record, axes = study.to_dict(), canvas(3.8)
    points = sorted(record["curve"], key=lambda point: point["dose"])
    doses, values, lows, highs = (
        np.array([point[name] for point in points], float)
        for name in ("dose", "estimate", "band_low", "band_high")
    )
    band = f"{100 * record['level']:g}% band"
    axes.fill_between(doses, lows, highs, color=BLUE, alpha=0.15, linewidth=0, label=band)
    axes.vlines(doses, lows, highs, BLUE, alpha=0.2, linewidth=1)
    axes.plot(doses, values, "o-", color=BLUE, markersize=3.5, label="Estimate")
    axes.set(xlabel=label(study.caption(study.treatment), 100))
    axes.set(ylabel=label(study.caption(study.outcome), 45))
    if record["binary_outcome"]:
        axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%" if value >= 0 else "")

    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom - (top - bottom) / 5, top)
    bins = record["histogram"]
    counts = np.array([one["rows"] for one in bins])
    axes.stairs(
        counts / counts.max() / 7,
        [bins[0]["low"], *(one["high"] for one in bins)],
        fill=True,
        facecolor=PALE,
        edgecolor=GREY,
        transform=axes.get_xaxis_transform(),
        label="Rows",
    )
    return legend(axes)
