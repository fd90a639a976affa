"""A stored causal graph, and the result of testing one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from causecast.arguments import File, Names, settings, text, texts
from causecast.errors import Error, to_notes, warn
from causecast.exports import save, save_rows
from causecast.results.result import Reportable, Result
from causecast.transport.connection import Connection
from causecast.transport.generated import graphs as calls
from causecast.transport.graph_options import GraphLike, graph_source
from causecast.transport.jobs import run_on
from causecast.transport.options import RequestOptions
from causecast.transport.records import to_answer, to_frame, to_record
from causecast.transport.uploads import TableLike
from causecast.v1 import common_pb2
from causecast.v1 import graphs_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

Settings = Mapping[str, object]


@dataclass(frozen=True)
class Adjustment:
    covariates: dict[str, str]
    """Each variable, with why it is there."""
    explanation: str


class GraphCheck(Result, message=pb.GraphCheck):
    def __init__(self, connection: Connection, message: pb.GraphCheck) -> None:
        super().__init__(connection, message)
        self.tests: int = message.tests
        self.failed: int = message.failed

    @property
    def headline(self) -> str:
        if not self.tests:
            return "The graph implies no independence that this table can test."
        share = f"{self.failed:,}" if self.failed else "None"
        return f"{share} of the {self.tests:,} independences that the graph implies failed."

    @property
    def failures(self) -> "pd.DataFrame":
        """x, y, given, p_value, strength, with the strongest first."""
        frame = to_frame(pb.Independence, self._message.failures)
        frame.insert(2, "given", [", ".join(one.given) for one in self._message.failures])
        return frame


class Graph(Reportable, message=pb.Graph):
    def __init__(self, connection: Connection, message: pb.Graph) -> None:
        self._connection = connection
        self._update(message)

    def _update(self, message: pb.Graph) -> Self:
        self._message, self.resource_name = message, message.name
        self.name: str = message.name.removeprefix("graphs/")
        self.kind: str = message.kind
        self.fitted: bool = message.fitted
        self.nodes: list[str] = [node.name for node in message.nodes]
        self.warnings = to_notes(message.warnings)
        return self

    def __repr__(self) -> str:
        return f"<Graph {self.name}: {self.headline}>"

    @property
    def headline(self) -> str:
        message = self._message
        open_edges = sum(edge.arrow in ("--", "o-o") for edge in message.edges)
        doubt = f", {open_edges:,} with no known direction" if open_edges else ""
        if tentative := sum(edge.tentative for edge in message.edges):
            doubt += f", {tentative:,} with a tentative direction"
        return f"{message.node_count:,} variables and {message.edge_count:,} edges{doubt}"

    @property
    def edges(self) -> "pd.DataFrame":
        """source, target, directed, arrow, origin, confidence, direction_confidence, tentative"""
        return to_frame(pb.Edge, self._message.edges)

    def fit(self, table: TableLike, **options: Unpack[calls.FitGraphOptions]) -> Self:
        """Fit its parameters to a table, in place of any that it has."""
        method, which = self._connection.graphs.FitGraph, {"name": self.resource_name}
        fitted = run_on(self._connection, method, calls.FIT_GRAPH, which, table, options)
        return self._update(fitted)

    def check(self, table: TableLike, **options: Unpack[calls.CheckGraphOptions]) -> GraphCheck:
        """Test the independences that it implies. `alpha` is the chance of any false alarm."""
        method, which = self._connection.graphs.CheckGraph, {"graph": graph_source(self)}
        reply = run_on(self._connection, method, calls.CHECK_GRAPH, which, table, options)
        return GraphCheck(self._connection, reply)

    def query(self, target: str, **options: Unpack[calls.QueryGraphOptions]) -> "pd.DataFrame":
        """variable, state, estimate, ci_low, ci_high: each state's probability, or the mean.

        `given` is what is seen, and `do` what is forced. `versus` sets the variables of `do`
        otherwise, and the answer is then the difference.
        """
        request = self._request(calls.QUERY_GRAPH, options, target=target)
        reply = self._connection.call(self._connection.graphs.QueryGraph, request)
        return to_answer(pb.GraphEstimate, reply).drop(columns="factual")

    def counterfactual(
        self, row: Settings, *, do: Settings, **options: Unpack[calls.QueryCounterfactualOptions]
    ) -> "pd.DataFrame":
        """variable, estimate, ci_low, ci_high, factual: what this row's values would have been.

        A category has a row for each `state`, with its probability.
        """
        known = {name: value for name, value in settings(row, "row").items() if value}
        request = self._request(calls.QUERY_COUNTERFACTUAL, options, row=known, do=do)
        reply = self._connection.call(self._connection.graphs.QueryCounterfactual, request)
        frame = to_answer(pb.GraphEstimate, reply)
        return frame if any(frame.state) else frame.drop(columns="state")

    def diagnose(
        self, observed: Settings, *, causes: Settings, **options: Unpack[calls.DiagnoseOptions]
    ) -> "pd.DataFrame":
        """cause, posterior, necessity, lower_bound, upper_bound: what explains `observed`.

        `causes` gives each candidate's normal state, and `given` any other evidence. Necessity is
        the chance that `observed` would not have happened, had that cause been normal.
        """
        request = self._request(calls.DIAGNOSE, options, observed=observed, causes=causes)
        reply = self._connection.call(self._connection.graphs.Diagnose, request)
        return to_answer(pb.CandidateCause, reply)

    def adjustment(self, treatment: str, outcome: str, covariates: Names = ()) -> Adjustment:
        """What to adjust for, besides `covariates`, to estimate this effect."""
        request = pb.QueryAdjustmentRequest(
            graph=graph_source(self),
            treatment=text(treatment),
            outcome=text(outcome),
            covariates=texts(covariates),
        )
        reply = self._connection.call(self._connection.graphs.QueryAdjustment, request)
        return Adjustment({one.variable: one.why for one in reply.covariates}, reply.explanation)

    def compare(self, truth: GraphLike) -> dict[str, Any]:
        """shd, weighted_shd, precision, recall, f1, bsf, missing, extra, misdirected"""
        request = pb.CompareGraphsRequest(graph=graph_source(self), truth=graph_source(truth))
        return to_record(self._connection.call(self._connection.graphs.CompareGraphs, request))

    def sample(self, rows: int, **options: Unpack[calls.SampleGraphOptions]) -> "pd.DataFrame":
        """Draw rows, with shares of the values lost or wrong, and of variables merged or hidden."""
        from causecast.transport.frames import from_arrow_chunks

        request = self._request(calls.SAMPLE_GRAPH, options, rows=rows)
        chunks = self._connection.stream(self._connection.graphs.SampleGraph, request)
        return from_arrow_chunks(chunk.data for chunk in chunks)

    def export(self, path: File) -> None:
        """Write .bif, .dot or .gv, or an edge list as .csv or .parquet."""
        suffix, record = Path(path).suffix.lower(), self.to_dict()
        if suffix in (".csv", ".parquet"):
            save_rows(Path(path), record, _edge_list(record))
            return
        if suffix not in (".bif", ".dot", ".gv"):
            message = "The name must end in .bif, .dot, .csv or .parquet."
            raise Error.invalid("INVALID_OPTION", message, "path")
        form = "bif" if suffix == ".bif" else "dot"
        request = pb.ExportGraphRequest(name=self.resource_name, format=form)
        chunks = self._connection.stream(self._connection.graphs.ExportGraph, request)
        save(path, b"".join(chunk.data for chunk in chunks))
        if form == "bif" and any(e["arrow"] == "--" or e["tentative"] for e in record["edges"]):
            message = (
                "Some directions are not known. The file says so in comments, which causecast "
                "reads and other programs do not: ask those no causal questions."
            )
            warning = common_pb2.Warning(reason="UNDIRECTED_EDGE", message=message)
            warn(to_notes([warning]), stacklevel=3)

    def _request(self, kind: RequestOptions, options: Mapping[str, Any], **named: object) -> Any:
        with kind.asking(self._connection, options, **named) as request:
            request.name = self.resource_name
            return request


def _edge_list(graph: dict[str, Any]) -> list[dict[str, Any]]:
    """A node that is alone, or hidden, has a row with no target."""
    joined = {edge[end] for edge in graph["edges"] for end in ("source", "target")}
    others = [{"source": n["name"]} for n in graph["nodes"] if n["name"] not in joined]
    others += [{"source": n["name"], "origin": "hidden"} for n in graph["nodes"] if n["hidden"]]
    blank = dict.fromkeys(pb.Edge.DESCRIPTOR.fields_by_name)
    return [blank | row | {"kind": graph["kind"]} for row in (*graph["edges"], *others)]
