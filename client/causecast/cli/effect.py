"""The commands that work on a table with one row for each unit."""

from typing import Annotated, Any

from typer import Argument, Option

from causecast.cli.flags import Flags
from causecast.cli.graph import show_adjustment
from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import Extrapolate, File, ModelName, Text
from causecast.cli.output import say, show_table, show_tables
from causecast.cli.studies import show
from causecast.effect_model import EffectModel
from causecast.study import Study
from causecast.v1.effects_options import ESTIMATE_EFFECT, EVALUATE_EFFECT_MODEL, TRAIN_EFFECT_MODEL
from causecast.wording import contrast


@command(Flags(ESTIMATE_EFFECT, optional=["outcome", "covariates"]), FILES, ANSWER, REPORT)
def effect(run: Invocation, table: File, **options: Any) -> None:
    """Estimate what a treatment did, from a table."""
    show(run.client.estimate_effect(table, **options), run)


@command(Flags(TRAIN_EFFECT_MODEL), FILES, ANSWER, REPORT)
def train_effect_model(run: Invocation, table: File, **options: Any) -> None:
    """Train a model of how the effect varies from row to row."""
    show_effect_model(run.client.train_effect_model(table, **options), run)


@command(FILES, ANSWER)
def predict(
    run: Invocation,
    model: ModelName,
    rows: File,
    extrapolate: Extrapolate = False,
) -> None:
    """Predict each row's effect, in the order of the rows."""
    run.deliver_predictions(
        run.client.effect_model(model).predict(rows, extrapolate), "Predicted effects"
    )


@command(FILES, ANSWER)
def policy(
    run: Invocation,
    model: ModelName,
    rows: Annotated[Text, Argument(metavar="[ROWS]", help="Say which of these to treat.")] = None,
    cost: Annotated[float, Option(help="Of treating one row, in the outcome's units.")] = 0,
    budget: Annotated[float, Option(help="The largest share of rows to treat.")] = 1,
    goal: Annotated[str, Option(help="increase or reduce the outcome.")] = "increase",
) -> None:
    """Say whom to treat, and what that gains."""
    rule = run.client.effect_model(model).policy(cost, budget, goal)
    if rows:
        run.deliver_predictions(rule.assign(rows), rule.headline)
    elif run.deliver(
        record := rule.to_dict(), [record | {"warnings": " ".join(rule.warnings)}], rule.warnings
    ):
        say(rule.headline)


@command(Flags(EVALUATE_EFFECT_MODEL), FILES, ANSWER)
def evaluate(run: Invocation, model: ModelName, table: File, **options: Any) -> None:
    """Judge an effect model on rows that it has not seen."""
    result = run.client.effect_model(model).evaluate(table, **options)
    report = (record := result.to_dict())["heterogeneity"]
    if run.deliver(record, report["groups"], result.warnings):
        _show_groups(report)
        say()
        say(result.policy.headline)


def _show_groups(report: dict[str, Any]) -> None:
    say(f"Held-out effects, by fifths of the predicted effect (p = {report['p_value']:.3f})")
    show_table(report["groups"])


@show.register
def _show_study(study: Study, run: Invocation) -> None:
    record = study.to_dict()
    summary = {name: value for name, value in record.items() if not isinstance(value, list | dict)}
    summary["warnings"] = " ".join(study.warnings)
    if run.deliver(record, [summary], study.warnings):
        _describe(study, record)
    run.write_report(study)


def _describe(study: Study, record: dict[str, Any]) -> None:
    say(study.headline, "bold")
    for line in study.details:
        say(line)
    say()
    if adjustment := record["adjustment"]:
        show_adjustment(adjustment)
        say()
    if record["balance"]:
        show_table(record["balance"])
    _show_checks(record)
    say()
    say(f"Stored as {study.name}.")


def _show_checks(record: dict[str, Any]) -> None:
    p_value = record["subgroup_p_value"]
    tables = {
        "Subgroups" + ("" if p_value is None else f" (equal effects: p = {p_value:.3f})"): record[
            "subgroups"
        ],
        "All methods": record["methods"],
        Study.TABLES["dropped"]: record["dropped"],
        "A treatment with no effect": [record["placebo"]] if record["placebo"] else [],
    }
    show_tables(tables)
    if record["e_value"] is not None:
        say()
        say("E-value: {e_value:.2f}, and {e_value_ci:.2f} for the interval.".format_map(record))
    if bounds := record["rosenbaum"]:
        say()
        say(
            "Rosenbaum bounds on {pairs:,} pairs: critical gamma {critical_gamma:.2f}".format_map(
                bounds
            ),
            "bold",
        )
        show_table(bounds["bounds"])


def show_effect_model(model: EffectModel, run: Invocation) -> None:
    record = {"name": model.name, **model.to_dict()}
    report = record["heterogeneity"]
    if run.deliver(record, report["groups"], model.warnings):
        say(
            f"{model.name}@{model.version} predicts the effect of {contrast(record)} on "
            f"{record['outcome']}",
            "bold",
        )
        _show_groups(report)
        if model.is_varied:
            tables = {
                "What the effect varies with": record["drivers"][:10],
                "Gain for each row from treating a share of them": report["uplift"],
            }
            show_tables(tables)
    run.write_report(model)
