"""A stored causal graph, and the result of testing one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from causecast.arguments import File, Names, settings, text, texts
from causecast.errors import Error, to_notes, warn
from causecast.exports import save, save_rows
from causecast.results.result import Reportable, Result
from causecast.transport.connection import Connection, build
from causecast.transport.generated.graphs import (
    CHECK_GRAPH,
    FIT_GRAPH,
    CheckGraphOptions,
    FitGraphOptions,
)
from causecast.transport.graph_options import GraphLike, graph_source
from causecast.transport.jobs import run_on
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

    def fit(self, table: TableLike, **options: Unpack[FitGraphOptions]) -> Self:
        """Fit its parameters to a table, in place of any that it has."""
        method, which = self._connection.graphs.FitGraph, {"name": self.resource_name}
        return self._update(run_on(self._connection, method, FIT_GRAPH, which, table, options))

    def check(self, table: TableLike, **options: Unpack[CheckGraphOptions]) -> GraphCheck:
        """Test the independences that it implies. `alpha` is the chance of any false alarm."""
        method, which = self._connection.graphs.CheckGraph, {"graph": graph_source(self)}
        reply = run_on(self._connection, method, CHECK_GRAPH, which, table, options)
        return GraphCheck(self._connection, reply)

    def query(
        self,
        target: str,
        *,
        given: Settings | None = None,
        do: Settings | None = None,
        versus: Settings | None = None,
    ) -> "pd.DataFrame":
        """variable, state, estimate, ci_low, ci_high: each state's probability, or the mean.

        `versus` sets the variables of `do` otherwise, and the answer is then the difference.
        """
        request = pb.QueryGraphRequest(
            name=self.resource_name,
            target=text(target),
            given=settings(given, "given"),
            do=settings(do, "do"),
            versus=settings(versus, "versus"),
        )
        return to_answer(
            pb.GraphEstimate, self._connection.call(self._connection.graphs.QueryGraph, request)
        ).drop(columns="factual")

    def counterfactual(
        self, row: Settings, *, do: Settings, targets: Names | None = None
    ) -> "pd.DataFrame":
        """variable, estimate, ci_low, ci_high, factual: what this row's values would have been.

        A category has a row for each `state`, with its probability.
        """
        request = pb.QueryCounterfactualRequest(
            name=self.resource_name,
            row={name: value for name, value in settings(row, "row").items() if value},
            do=settings(do, "do"),
            targets=texts(targets),
        )
        reply = self._connection.call(self._connection.graphs.QueryCounterfactual, request)
        frame = to_answer(pb.GraphEstimate, reply)
        return frame if any(frame.state) else frame.drop(columns="state")

    def diagnose(
        self, observed: Settings, *, causes: Settings, given: Settings | None = None
    ) -> "pd.DataFrame":
        """cause, posterior, necessity, lower_bound, upper_bound: what explains `observed`.

        `causes` gives each candidate's normal state, and `given` any other evidence. Necessity is
        the chance that `observed` would not have happened, had that cause been normal.
        """
        request = pb.DiagnoseRequest(
            name=self.resource_name,
            observed=settings(observed, "observed"),
            causes=settings(causes, "causes"),
            given=settings(given, "given"),
        )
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

    def sample(
        self,
        rows: int,
        *,
        seed: int = 0,
        missing: float = 0,
        wrong: float = 0,
        merged: float = 0,
        hidden: float = 0,
    ) -> "pd.DataFrame":
        """Draw rows, with shares of the values lost or wrong, and of variables merged or hidden."""
        from causecast.transport.frames import from_arrow_chunks

        noise = build(pb.SampleNoise, missing=missing, wrong=wrong, merged=merged, hidden=hidden)
        request = build(
            pb.SampleGraphRequest, name=self.resource_name, rows=rows, seed=seed, noise=noise
        )
        chunks = self._connection.stream(self._connection.graphs.SampleGraph, request)
        return from_arrow_chunks(chunk.data for chunk in chunks)

    def export(self, path: File) -> None:
        """Write .bif, .dot or .gv, or an edge list as .csv or .parquet."""
        suffix, record = Path(path).suffix.lower(), self.to_dict()
        if suffix in (".csv", ".parquet"):
            joined = {edge[end] for edge in record["edges"] for end in ("source", "target")}
            blank = dict.fromkeys(pb.Edge.DESCRIPTOR.fields_by_name)
            rows = [
                *record["edges"],
                *(blank | {"source": n} for n in self.nodes if n not in joined),
            ]
            if hidden := [node["name"] for node in record["nodes"] if node["hidden"]]:
                rows += [blank | {"source": name, "origin": "hidden"} for name in hidden]
            return save_rows(Path(path), record, [row | {"kind": self.kind} for row in rows])
        if suffix not in (".bif", ".dot", ".gv"):
            message = "The name must end in .bif, .dot, .csv or .parquet."
            raise Error.invalid("INVALID_OPTION", message, "path")
        request = pb.ExportGraphRequest(
            name=self.resource_name, format="bif" if suffix == ".bif" else "dot"
        )
        chunks = self._connection.stream(self._connection.graphs.ExportGraph, request)
        save(path, b"".join(chunk.data for chunk in chunks))
        if suffix == ".bif" and any(e["arrow"] == "--" or e["tentative"] for e in record["edges"]):
            message = (
                "Some directions are not known. The file says so in comments, which causecast "
                "reads and other programs do not: ask those no causal questions."
            )
            warn(
                to_notes([common_pb2.Warning(reason="UNDIRECTED_EDGE", message=message)]),
                stacklevel=3,
            )
        return None
