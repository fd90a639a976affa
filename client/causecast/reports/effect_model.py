"""The report of a model of individual effects."""

from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from causecast.exports import Rows
from causecast.reports.charts import GREY, Series, bars, intervals, plot
from causecast.reports.page import Section, Summary
from causecast.reports.tables import Columns, Table
from causecast.results.effect_model import EffectModel
from causecast.wording import contrast, percent, rounded

MAX_DRIVERS = 10
GROUPS: Columns = {
    "quantile": "Fifth",
    "predicted": "Predicted",
    "observed": "Observed",
    ("ci_low", "ci_high"): "95% interval",
}


def summarise(model: EffectModel) -> Summary:
    record = model.to_dict()
    effect, groups = (
        f"effect of {contrast(record)} on {record['outcome']}",
        record["heterogeneity"]["groups"],
    )
    answer = f"There is no clear sign that the {effect} differs from row to row."
    if groups and model.is_varied:
        answer = (
            f"The {effect} differs from row to row: from about {groups[0]['observed']:,.4g} in the "
            f"fifth that the model ranks lowest to {groups[-1]['observed']:,.4g} in the highest."
        )
    return Summary(
        title=f"Who gains from {contrast(record)}",
        answer=f"{answer} {_average(record['heterogeneity'])}",
        trust="These figures come from rows that the model did not see. A prediction is an average "
        "among similar rows, and is causal only if what was adjusted for includes everything that "
        "drives both the treatment and the outcome.",
        warnings=model.warnings,
        source=f"{model.name}@{model.version}, trained on {record['rows']:,} rows",
        table=Table(groups, GROUPS),
    )


def _average(report: dict[str, Any]) -> str:
    value, error = report["average"], report["average_std_error"]
    mean, low, high = (rounded(value + z * error, error) for z in (0, -1.96, 1.96))
    return f"On average it is {mean} (95% interval {low} to {high})."


def compose(model: EffectModel) -> tuple[Summary, list[Section]]:
    return summarise(model), list(_sections(model))


def _sections(model: EffectModel) -> Iterator[Section]:
    record = model.to_dict()
    groups, uplift = (record["heterogeneity"][name] for name in ("groups", "uplift"))
    rows = [(f"Fifth {g['quantile']}", g["observed"], g["ci_low"], g["ci_high"]) for g in groups]
    yield Section(
        "Are the differences real?",
        "Rows are sorted into fifths by their predicted effect. If the differences are real, the "
        "observed effect rises from each fifth to the next (p = "
        f"{model.heterogeneity_p_value:.3f}).",
        [
            intervals(
                rows,
                f"Change in {record['outcome']}",
                ("Predicted", [g["predicted"] for g in groups]),
            )
        ],
        Table(groups, GROUPS, folded="The figures"),
    )
    if not model.is_varied:
        return
    if clear := [one for one in record["drivers"][:MAX_DRIVERS] if one["p_value"] < 0.05]:
        names, shares = ([one[key] for one in clear] for key in ("covariate", "importance"))
        yield Section(
            "What the effect varies with",
            "These tell who gains more. Changing one of them need not change the effect.",
            [bars(names, shares, "Share of the variation in the predicted effect", percent)],
        )
    yield Section(
        "What targeting gains",
        "How much the mean outcome of the whole population would change if a given share of it "
        "were treated.",
        [_uplift(uplift)],
    )


def _uplift(points: Rows) -> Markup:
    rows = [dict.fromkeys(points[0], 0.0), *points]
    series = [
        Series("Highest predicted effects first", rows, "share", "targeted"),
        Series("At random", rows, "share", "random", colour=GREY),
    ]
    return plot(series, "Share treated", "Gain", x_form=percent, zero=True)
