"""The commands on models of individual effects."""

from typing import Annotated, Any

from typer import Argument, Option

from causecast.cli.flags import Flags
from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import Extrapolate, File, ModelName, Text
from causecast.cli.output import say, show_table, show_tables
from causecast.results.effect_model import EffectModel
from causecast.transport.generated.effects import EVALUATE_EFFECT_MODEL, TRAIN_EFFECT_MODEL
from causecast.wording import contrast


@command(Flags(TRAIN_EFFECT_MODEL), FILES, ANSWER, REPORT)
def train_effect_model(run: Invocation, table: File, **options: Any) -> None:
    """Train a model of how the effect varies from row to row."""
    show_effect_model(run.client.train_effect_model(table, **options), run)


@command(FILES, ANSWER)
def predict(
    run: Invocation, model: ModelName, rows: File, extrapolate: Extrapolate = False
) -> None:
    """Predict each row's effect, in the order of the rows."""
    frame = run.client.effect_model(model).predict(rows, extrapolate)
    run.deliver_predictions(frame, "Predicted effects")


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
    record = rule.to_dict()
    if rows:
        run.deliver_predictions(rule.assign(rows), rule.headline)
    elif run.deliver(record, [record | {"warnings": " ".join(rule.warnings)}], rule.warnings):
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


def show_effect_model(model: EffectModel, run: Invocation) -> None:
    record = {"name": model.name, **model.to_dict()}
    report = record["heterogeneity"]
    if run.deliver(record, report["groups"], model.warnings):
        effect = f"the effect of {contrast(record)} on {record['outcome']}"
        say(f"{model.name}@{model.version} predicts {effect}", "bold")
        _show_groups(report)
        if model.is_varied:
            show_tables({"What the effect varies with": record["drivers"][:10]})
            show_tables({"Gain for each row from treating a share of them": report["uplift"]})
    run.write_report(model)
