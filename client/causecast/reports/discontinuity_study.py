"""The report of a study of a discontinuity."""

from collections.abc import Iterator

from markupsafe import Markup

from causecast.reports.charts import BLUE, GREY, ORANGE, Series, intervals, plot
from causecast.reports.page import Section, Summary
from causecast.reports.study_result import LIMITS, estimates, labelled, summary_of
from causecast.reports.tables import Table
from causecast.results.discontinuity_study import DiscontinuityStudy
from causecast.wording import capital, percent

SIDES = {
    "side": "Side",
    "rows_within": "Rows used",
    "bandwidth": "Within",
    "at_cutoff": "Outcome at the cutoff",
}


def summarise(study: DiscontinuityStudy) -> Summary:
    trust = (
        "It is causal if nothing else changes at the cutoff, and nobody could choose precisely "
        "which side of it to be on. Far from the cutoff, the effect may differ."
    )
    return summary_of(study, trust, Table(study.to_dict()["sides"], SIDES))


def compose(study: DiscontinuityStudy) -> tuple[Summary, list[Section]]:
    return summarise(study), list(_sections(study))


def _sections(study: DiscontinuityStudy) -> Iterator[Section]:
    record, running = study.to_dict(), study.caption(study.running)
    figures = [_picture(study, "outcome", is_chance=study.has_binary_outcome)]
    effect = "The gap between the lines at the cutoff is the effect."
    if study.method == "fuzzy":
        figures.append(_picture(study, "treatment", is_chance=study.has_binary_treatment))
        effect = "The effect is the first chart's gap at the cutoff over the second's."
    yield Section(
        "The jump",
        f"Each dot is an average of rows with about the same {study.label(study.running)}. The "
        f"lines are fitted to the rows near the cutoff. {effect}"
        + " The estimate also allows for the covariates."
        * bool(record["balance"]),
        figures,
        Table(record["sides"], SIDES),
    )
    is_heaped = any(note.reason == "HEAPING" for note in study.warnings)
    counts = Series("", record["bins"], "running", "rows", colour=GREY, style="area")
    yield Section(
        "Could rows choose their side?",
        "If they could, they would pile up just beyond the cutoff. A test finds "
        f"{'a' if is_heaped else 'no clear'} sign of that.",
        [plot([counts], running, "Rows", zero=True, rules={"Cutoff": study.cutoff}, height=120)],
    )
    rows = [record | {"label": "the bandwidth used"}, *record["sensitivity"]]
    lines = [(capital(row["label"]), row["estimate"], *map(row.get, LIMITS)) for row in rows]
    yield Section(
        "Nearer and farther rows",
        "The bandwidth is how far from the cutoff rows are used. These should roughly agree.",
        [intervals(lines, f"Change in {study.caption(study.outcome)}", None, study.interval_name)],
    )
    if jumps := labelled(study, "balance", "label"):
        text = "What was settled before the treatment should not jump at the cutoff."
        table = Table(jumps, {"label": "Covariate", **estimates(study, "Jump")})
        yield Section("Balance", text, table=table)


def _picture(study: DiscontinuityStudy, field: str, *, is_chance: bool) -> Markup:
    record = study.to_dict()
    series = [Series("Averages", record["bins"], "running", field, colour=GREY, style="dots")]
    for side, name, colour in (("below", "Below", ORANGE), ("above", "At or above", BLUE)):
        points = [row for row in record["fitted"] if row["side"] == side]
        series.append(Series(name, points, "running", field, colour=colour))
    titles = study.caption(study.running), study.caption(record[field])
    form = percent if is_chance else None
    return plot(series, *titles, y_form=form, rules={"Cutoff": study.cutoff})
