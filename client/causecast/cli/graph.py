"""The commands on causal graphs."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from causecast.cli.flags import Flags
from causecast.cli.groups import add_deletion, resource_group
from causecast.cli.invocation import ANSWER, FILES, REPORT, Invocation, command
from causecast.cli.options import File, Several, Text, split
from causecast.cli.output import say, show_table
from causecast.client import Client
from causecast.exports import ByColumn, Rows
from causecast.results.graph import Graph
from causecast.transport.generated import graphs as calls
from causecast.transport.records import to_columns, to_rows

GraphName = Annotated[str, Argument(metavar="GRAPH", help="A stored graph's name.")]
_FILE = Argument(metavar="FILE", help="BIF, DOT, dagitty, edges, or 'a->b,b->c'.")
_KNOWLEDGE = Option(metavar="FILE", help="Required edges, tiers and the like, in TOML.")
NewName = Annotated[Text, Option(help="The name to store it under.")]
Replace = Annotated[bool, Option("--replace", help="Take the place of a graph of that name.")]


def _rows(client: Client) -> Rows:
    fields = ("kind", "node_count", "edge_count", "method", "fitted", "create_time")
    return [{"name": g.name} | {f: g.to_dict()[f] for f in fields} for g in client.graphs()]


graph = resource_group("graph", "Learn, import, test and question causal graphs.", _rows)
add_deletion(graph, "Delete a graph.", Client.delete_graph)


@graph.command()
@command(Flags(calls.LEARN_GRAPH), FILES, ANSWER, REPORT)
def learn(
    run: Invocation, table: File, knowledge: Annotated[Text, _KNOWLEDGE] = None, **options: Any
) -> None:
    """Learn a graph from a table."""
    _show(run, run.client.learn_graph(table, knowledge=knowledge, **options))


@graph.command("import")
@command(ANSWER, REPORT)
def import_graph(
    run: Invocation,
    file: Annotated[str, _FILE],
    name: NewName = None,
    hidden: Annotated[Several, Option(help="Nodes that no table holds.")] = None,
    replace: Replace = False,
) -> None:
    """Store a graph of your own."""
    _show(run, run.client.import_graph(file, name, hidden=split(hidden), replace=replace))


@graph.command()
@command(ANSWER, REPORT)
def show(run: Invocation, name: GraphName) -> None:
    """List a graph's edges."""
    _show(run, run.client.graph(name))


@graph.command()
@command()
def export(
    run: Invocation,
    name: GraphName,
    file: Annotated[Path, Argument(metavar="FILE", help=".bif, .dot, .csv or .parquet.")],
) -> None:
    """Write a graph as a file."""
    run.client.graph(name).export(file)
    say(f"Wrote {file}.")


@graph.command()
@command(Flags(calls.FIT_GRAPH), FILES, ANSWER)
def fit(run: Invocation, name: GraphName, table: File, **options: Any) -> None:
    """Fit a graph's parameters, so that it can answer queries."""
    fitted = run.client.graph(name).fit(table, **options)
    record = fitted.to_dict()
    if run.deliver(record, record["edges"], fitted.warnings):
        say(f"Fitted {fitted.name} to {record['rows']:,} rows.")


@graph.command()
@command(Flags(calls.CHECK_GRAPH), FILES, ANSWER)
def check(run: Invocation, name: GraphName, table: File, **options: Any) -> None:
    """Test a graph against a table, and list the independences that fail."""
    result = run.client.graph(name).check(table, **options)
    rows = to_rows(result.failures)
    if run.deliver(result.to_dict(), rows, result.warnings):
        say(result.headline, "bold")
        if rows:
            run.show_rows(rows)


@graph.command()
@command(Flags(calls.QUERY_GRAPH), ANSWER)
def query(run: Invocation, name: GraphName, **options: Any) -> None:
    """Give a variable's distribution, given what is seen or forced."""
    frame = run.client.graph(name).query(**options)
    seen, forced, other = (_typed(options[key]) for key in ("given", "do", "versus"))
    is_number = not frame.state.any()
    title = f"{'Mean' if is_number else 'Chances'} of {options['target']}"
    if terms := [term for term in (forced and f"do({forced})", seen) if term]:
        title += f" given {', '.join(terms)}"
    title += f", less that under do({other})" if other else ""
    columns = frame.drop(columns=["variable", *["state"] * is_number]).dropna(axis=1).columns
    run.deliver_frame(frame, title, list(columns))


@graph.command()
@command(Flags(calls.QUERY_COUNTERFACTUAL), ANSWER)
def counterfactual(run: Invocation, name: GraphName, **options: Any) -> None:
    """Give what one row's values would have been."""
    frame = run.client.graph(name).counterfactual(**options)
    columns = [*frame.columns.intersection(["variable", "state"]), "factual", "estimate"]
    title = f"The row, had {_typed(options['do'])}"
    run.deliver_frame(frame, title, [*columns, "ci_low", "ci_high"])


@graph.command()
@command(Flags(calls.DIAGNOSE), ANSWER)
def diagnose(run: Invocation, name: GraphName, **options: Any) -> None:
    """Rank the causes of what was observed."""
    frame = run.client.graph(name).diagnose(**options)
    title = f"What explains {_typed(options['observed'])}"
    run.deliver_frame(frame, title, list(frame.dropna(axis=1).columns))
    if not run.as_json:
        say(frame.attrs["assumption"])


@graph.command()
@command(ANSWER)
def adjustment(
    run: Invocation,
    name: GraphName,
    treatment: Annotated[str, Option(help="The cause.")],
    outcome: Annotated[str, Option(help="The effect.")],
    covariates: Annotated[Several, Option(help="Variables that the set must hold.")] = None,
) -> None:
    """Say what to adjust for, and why."""
    found = run.client.graph(name).adjustment(treatment, outcome, split(covariates) or ())
    rows = [{"variable": variable, "why": why} for variable, why in found.covariates.items()]
    if run.deliver({"covariates": rows, "explanation": found.explanation}, rows):
        say(found.explanation)
        if rows:
            show_table(rows)


@graph.command()
@command(Flags(calls.SAMPLE_GRAPH), ANSWER)
def sample(
    run: Invocation,
    name: GraphName,
    rows: Annotated[int, Option(help="How many.")] = 10,
    **options: Any,
) -> None:
    """Draw rows, with values missing or wrong, and variables merged or hidden."""
    run.deliver_rows(ByColumn(to_columns(run.client.graph(name).sample(rows, **options))))


@graph.command()
@command(ANSWER)
def compare(
    run: Invocation,
    name: GraphName,
    truth: Annotated[str, Argument(metavar="TRUTH", help="A stored graph, or a file.")],
) -> None:
    """Score a graph against the true one."""
    scores = run.client.graph(name).compare(truth)
    if run.deliver(scores, [scores]):
        show_table([scores])


def _typed(settings: dict[str, str] | None) -> str:
    return ", ".join(f"{name}={value}" for name, value in (settings or {}).items())


def _show(run: Invocation, stored: Graph) -> None:
    record = stored.to_dict()
    if run.deliver(record, edges := record["edges"], stored.warnings):
        learned = record["method"] and " (from {rows:,} rows, by {method})".format_map(record)
        say(f"{stored.name}: {stored.headline}{learned}", "bold")
        columns = ["source", "arrow", "target"]
        if any(edge["confidence"] is not None for edge in edges):
            columns += ["confidence", "direction_confidence"]
        if any(edge["origin"] not in ("", "data") for edge in edges):
            columns.append("origin")
        if any(edge["tentative"] for edge in edges):
            columns.append("tentative")
        run.show_rows(edges, columns)
    run.write_report(stored)
