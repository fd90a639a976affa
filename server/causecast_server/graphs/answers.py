"""The questions that a graph answers at once, with no job."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict

from causecast.v1 import graphs_pb2 as pb
from causecast.v1.common_pb2 import Chunk
from causecast_models import archive
from causecast_models.graphs.adjustment import choose_adjustment
from causecast_models.graphs.evaluation.comparison import compare_graphs
from causecast_models.graphs.formats import write_graph
from causecast_models.graphs.inference.coupling import ASSUMPTION
from causecast_models.graphs.inference.queries import Answer, FittedGraph
from causecast_models.graphs.inference.sampling import Noise, sample
from causecast_models.graphs.stored import StoredGraph
from causecast_models.notes import Note
from causecast_server.cache import SMALL_SHARE, SizedCache
from causecast_server.errors import NotFound
from causecast_server.graphs.messages import describe, load_graph, read_source
from causecast_server.messages import as_messages, in_chunks, to_options
from causecast_server.store import Store
from causecast_server.store.names import check_id, new_id
from causecast_server.store.tables import encode_table


class Answers:
    def __init__(self, store: Store, cache_bytes: int) -> None:
        self._store, self._graphs = store, SizedCache[StoredGraph](cache_bytes // SMALL_SHARE)

    def ImportGraph(self, request: pb.ImportGraphRequest) -> pb.Graph:
        stored, graphs = self._read(request.graph), self._store.graphs
        graph = describe(check_id(request.graph_id or new_id(), "name"), stored)
        content = archive.dump(stored)
        with suppress(NotFound):
            if self._store.files.read(graphs.file(graph.name)).to_pybytes() == content:
                return graphs.describe(graph.name)
        with self._store.database.transaction(content) as transaction:
            return graphs.put(transaction, graph, replace=request.replace)

    def ExportGraph(self, request: pb.ExportGraphRequest) -> Iterator[Chunk]:
        stored = self._open(request.name)
        file = write_graph(stored.graph, stored.mechanisms, request.format)
        return (Chunk(data=data) for data in in_chunks(file))

    def QueryGraph(self, request: pb.QueryGraphRequest) -> pb.GraphAnswer:
        fitted, caveats = self._fitted(request.name)
        answer = fitted.query(request.target, request.given, request.do, versus=request.versus)
        return _message(request.name, answer, caveats if request.do else ())

    def QueryCounterfactual(self, request: pb.QueryCounterfactualRequest) -> pb.GraphAnswer:
        fitted, caveats = self._fitted(request.name)
        answer = fitted.counterfactual(request.row, request.do, request.targets)
        return _message(request.name, answer, caveats)

    def Diagnose(self, request: pb.DiagnoseRequest) -> pb.Diagnosis:
        fitted, caveats = self._fitted(request.name)
        candidates, notes = fitted.diagnose(request.observed, request.causes, request.given)
        return pb.Diagnosis(
            graph=request.name,
            rows=as_messages(candidates),
            assumption=f"{ASSUMPTION} The bounds do not.",
            warnings=as_messages((*caveats, *notes)),
        )

    def QueryAdjustment(self, request: pb.QueryAdjustmentRequest) -> pb.Adjustment:
        graph = self._read(request.graph).graph
        found = choose_adjustment(graph, request.treatment, request.outcome, request.covariates)
        return pb.Adjustment(**asdict(found))

    def CompareGraphs(self, request: pb.CompareGraphsRequest) -> pb.GraphComparison:
        graph, truth = (self._read(source).graph for source in (request.graph, request.truth))
        return pb.GraphComparison(**asdict(compare_graphs(graph, truth)))

    def SampleGraph(self, request: pb.SampleGraphRequest) -> Iterator[Chunk]:
        mechanisms = self._fitted(request.name)[0].mechanisms
        rows = sample(mechanisms, request.rows, request.seed, to_options(Noise, request.noise))
        return (Chunk(data=data) for data in in_chunks(encode_table(rows)))

    def _fitted(self, name: str) -> tuple[FittedGraph, tuple[Note, ...]]:
        """With the warnings that its causal answers carry."""
        stored = self._open(name)
        return FittedGraph(stored.graph, stored.require_mechanisms()), stored.caveats

    def _load(self, store: Store, file: str) -> StoredGraph:
        return self._graphs.load(file, lambda: load_graph(store, file))

    def _open(self, name: str) -> StoredGraph:
        return self._load(self._store, self._store.graphs.file(name))

    def _read(self, source: pb.GraphSource) -> StoredGraph:
        return read_source(self._store, source, self._load)


def _message(name: str, answer: Answer, caveats: tuple[Note, ...]) -> pb.GraphAnswer:
    notes = as_messages((*caveats, *answer.notes))
    return pb.GraphAnswer(
        graph=name, rows=as_messages(answer.rows), exact=answer.exact, warnings=notes
    )
