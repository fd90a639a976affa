"""The commands on networks, and on causal direction."""

from typing import Annotated, Any

from typer import Argument, Option

from causecast.cli.flags import Flags
from causecast.cli.groups import resource_group
from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import DO, Extrapolate, File, ModelName, Text, assignments, split
from causecast.cli.output import note_records, say, show_table, show_tables
from causecast.client import Client
from causecast.exports import Rows
from causecast.results.network import Network
from causecast.transport.generated.networks import RANK_PREDICTORS, TRAIN_NETWORK
from causecast.transport.records import to_rows

Columns = Annotated[list[str], Option(metavar="COLUMNS", help="As in a,b or, for many, 'emb_*'.")]


def _rows(client: Client) -> Rows:
    return [{"name": m.name, "version": m.version} for m in client.models() if m.kind == "network"]


network = resource_group("network", "Train and ask predictors that obey a causal graph.", _rows)


@network.command()
@command(Flags(TRAIN_NETWORK), FILES, ANSWER, REPORT)
def train(run: Invocation, table: File, **options: Any) -> None:
    """Train a network that uses only the inputs that a graph permits."""
    show_network(run.client.train_network(table, **options), run)


@network.command()
@command(FILES, ANSWER)
def predict(run: Invocation, model: ModelName, rows: File) -> None:
    """Predict the target, in the order of the rows."""
    opened = run.client.network(model)
    run.deliver_predictions(opened.predict(rows), f"Predictions of {opened.subject}")


@network.command()
@command(FILES, ANSWER)
def what_if(
    run: Invocation,
    model: ModelName,
    rows: File,
    do: Annotated[list[str], DO],
    extrapolate: Extrapolate = False,
) -> None:
    """Predict each row again, with some variables set and their descendants following."""
    opened = run.client.network(model)
    frame = opened.what_if(rows, assignments(do, "--do"), extrapolate)
    run.deliver_predictions(frame, f"Predictions of {opened.subject}, had {', '.join(do)}")


@network.command()
@command(ANSWER)
def edges(
    run: Invocation,
    model: ModelName,
    threshold: Annotated[float, Option(help="Keep the edges stronger than this.")],
) -> None:
    """Give an acyclic graph of a network's strongest edges, to edit and train with."""
    run.deliver_rows(to_rows(run.client.network(model).refined_edges(threshold)))


@network.command()
@command(Flags(RANK_PREDICTORS), FILES, ANSWER)
def rank(run: Invocation, table: File, **options: Any) -> None:
    """Rank predictors by their loss, and by how well they keep to a graph."""
    frame = run.client.rank_predictors(table, **options)
    rows, notes = to_rows(frame), frame.attrs["warnings"]
    if run.deliver({"warnings": note_records(notes), "rows": rows}, rows, notes):
        run.show_rows(rows)


@command(FILES, ANSWER)
def direction(
    run: Invocation,
    table: Annotated[str, Argument(metavar="FILE", help="A table that holds both.")],
    x: Columns,
    y: Columns,
    expected: Annotated[Text, Option(help="What consistency counts: x->y, y->x or none.")] = None,
    subsets: Annotated[int | None, Option(help="How many disjoint parts to judge.")] = None,
) -> None:
    """Say which of two columns, or two blocks of columns, causes the other."""
    found = run.client.causal_direction(
        split(x), split(y), table, expected=expected, subsets=subsets
    )
    record = found.to_dict()
    rows = [{"label": label, "probability": p} for label, p in found.probabilities.items()]
    if run.deliver(record, rows, found.warnings):
        a, b = ",".join(x), ",".join(y)
        words = {"x->y": f"{a} -> {b}", "y->x": f"{b} -> {a}", "none": "no direct link"}
        say(f"{found.label}: {words[found.label]}", "bold")
        show_table(rows)
        if found.consistency is not None:
            share = f"{found.consistency:.0%} of {record['subsets']} disjoint subsets"
            say(f"{share} say {expected or found.label}.")


def show_network(model: Network, run: Invocation) -> None:
    record = {"name": model.name, **model.to_dict()}
    if run.deliver(record, record["strengths"], model.warnings):
        say(f"{model.name}@{model.version}", "bold")
        say(model.headline)
        if model.augmented:
            say("Rows made from the graph lowered that, and were kept.")
        inputs = [edge for edge in record["strengths"] if edge["target"] == model.target]
        tables = {
            "Inputs": [{"input": edge["source"], "strength": edge["strength"]} for edge in inputs],
            "Held-out rows that break what was stated": record["violations"],
            "Refinement; `causecast network edges` gives each graph": record["refinement"],
        }
        show_tables(tables, places=4)
    run.write_report(model)
