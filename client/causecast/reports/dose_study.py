"""The report of a dose-response study."""

from markupsafe import Markup

from causecast.reports.charts import GREY, Series, plot
from causecast.reports.page import Section, Summary
from causecast.reports.study_result import assumption, estimates, imbalance_sections, summary_of
from causecast.reports.tables import Table
from causecast.results.dose_study import DoseStudy
from causecast.wording import percent


def summarise(study: DoseStudy) -> Summary:
    return summary_of(study, assumption(study), _table(study))


def compose(study: DoseStudy) -> tuple[Summary, list[Section]]:
    return summarise(study), [
        Section(
            "The curve",
            f"The mean of {study.caption(study.outcome)} if every row had each dose. The band "
            "holds for all of the doses together, and the grey bars show which doses rows had. A "
            "dose that many rows like these hardly ever get has no number.",
            _charts(study),
            _table(study, "Every dose's figures"),
        ),
        *imbalance_sections(
            study,
            "How closely each covariate goes with the dose. Weighting should bring it into the "
            "band, below 0.1."
            + " The model of the outcome allows for the rest."
            * bool(study.knots),
            "Correlation with the dose",
        ),
    ]


def _table(study: DoseStudy, folded: str = "") -> Table:
    change = {("change", "change_low", "change_high"): f"Change ({study.interval_name})"}
    columns = {"dose": "Dose", **estimates(study, "Mean"), **change}
    return Table(study.to_dict()["curve"], columns, folded)


def _charts(study: DoseStudy) -> list[Markup]:
    record, dose = study.to_dict(), study.caption(study.treatment)
    points = sorted(record["curve"], key=lambda point: point["dose"])
    band = f"{100 * record['level']:g}% band"
    curve = Series("Estimate", points, "dose", "estimate", ("band_low", "band_high"), band=band)
    bins = [one | {"dose": (one["low"] + one["high"]) / 2} for one in record["histogram"]]
    had = Series("", bins, "dose", "rows", colour=GREY, style="area")
    form = percent if record["binary_outcome"] else None
    return [
        plot([curve], dose, study.caption(study.outcome), y_form=form),
        plot([had], dose, "Rows", zero=True, height=70),
    ]
