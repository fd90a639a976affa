"""The report of an experiment's plan."""

from causecast.reports.charts import Series, plot
from causecast.reports.page import Section, Summary
from causecast.reports.tables import Columns, Table
from causecast.results.experiment_plan import ExperimentPlan
from causecast.wording import capital


def summarise(plan: ExperimentPlan) -> Summary:
    return Summary(
        title=f"What an experiment on {plan.label(plan.outcome)} could detect",
        answer=plan.verdict,
        trust="It holds if the experiment's data varies as much as this past data did.",
        warnings=plan.warnings,
        source=plan.name,
        table=_table(plan),
        details=plan.details,
    )


def compose(plan: ExperimentPlan) -> tuple[Summary, list[Section]]:
    chart = plot(
        [Series("", plan.to_dict()["sizes"], "size", "detectable_effect")],
        capital(plan.size_unit),
        "Percentage points" if plan.yes_or_no else f"Change in {plan.caption(plan.outcome)}",
        y_form=(lambda change: f"{100 * change:g}") if plan.yes_or_no else None,
        zero=True,
        rules={"Planned": plan.size},
    )
    text = "The smallest change that an experiment of each size could reliably detect."
    return summarise(plan), [Section("Other sizes", text, [chart], _table(plan))]


def _table(plan: ExperimentPlan) -> Table:
    effect = ("Smallest detectable change", plan.with_share)
    columns: Columns = {"size": capital(plan.size_unit), "detectable_effect": effect}
    return Table(plan.to_dict()["sizes"], columns)
