"""Stored networks: describing them, and answering with them."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import torch

from causecast.v1 import networks_pb2 as pb
from causecast.v1.common_pb2 import PredictionChunk
from causecast.v1.graphs_pb2 import Graph
from causecast_models.errors import TooLarge
from causecast_models.graphs.stored import StoredGraph
from causecast_models.networks.model import Network
from causecast_models.networks.refinement import refined_graph
from causecast_models.networks.what_if import what_if
from causecast_models.tables import Table
from causecast_server.graphs import messages
from causecast_server.messages import MAX_MESSAGE_BYTES, as_messages
from causecast_server.predictors import Predictors, heading, in_bulk, to_table
from causecast_server.store import Store
from causecast_server.store.models import Version

KIND = "network"
MAX_STRENGTHS = 5_000


def describe(version: Version, model: Network) -> pb.Network:
    column = model.column
    names, pairs = model.layout.names, np.argwhere(model.permitted)
    order = np.lexsort([-model.strengths[model.permitted], pairs[:, 1] != model.target])
    return pb.Network(
        **heading(version, model.notes),
        **asdict(model.scores),
        target=column.name,
        classes=column.states,
        positive=column.states[column.positive] if len(column.states) == 2 else "",
        inputs=[names[node] for node in model.inputs],
        variables=names,
        guidance=model.guidance,
        rows=model.rows,
        held_out_rows=model.held_out_rows,
        strengths=[
            pb.EdgeStrength(source=names[a], target=names[b], strength=model.strengths[a, b])
            for a, b in pairs[order[:MAX_STRENGTHS]]
        ],
        violations=as_messages(model.violations),
        refinement=as_messages(model.refinement),
        augmented=model.augmented,
    )


class Networks(Predictors[Network]):
    def __init__(self, store: Store, cache_bytes: int) -> None:
        super().__init__(store, KIND, Network, cache_bytes)
        # Calls already run in parallel, and one thread makes answers independent of the core count.
        torch.set_num_threads(1)

    def GetNetwork(self, request: pb.GetNetworkRequest) -> pb.Network:
        return describe(*self.open(request.name))

    def GetRefinedGraph(self, request: pb.GetRefinedGraphRequest) -> Graph:
        model = self.open(request.name)[1]
        graph = refined_graph(model.layout.names, model.strengths, model.target, request.threshold)
        message = messages.describe("", StoredGraph(graph, method="refinement", rows=model.rows))
        message.ClearField("name")
        return message

    def PredictTarget(self, request: pb.PredictTargetRequest) -> pb.PredictTargetResponse:
        version, model = self.open(request.name)
        rows = _answer(model, to_table(request.rows), request.do, request.extrapolate)
        response = pb.PredictTargetResponse(
            **heading(version, model.notes), columns=rows.column_names, rows=rows.to_pylist()
        )
        if response.ByteSize() > MAX_MESSAGE_BYTES:
            message = "The answer is too large for one message. Predict in bulk."
            raise TooLarge("TOO_MANY_ROWS", message)
        return response

    def PredictTargetInBulk(
        self, request: pb.PredictTargetInBulkRequest
    ) -> Iterator[PredictionChunk]:
        version, model = self.open(request.name)
        table = self._store.datasets.open(request.dataset, "rows")
        return in_bulk(version, model.notes, _answer(model, table, request.do, request.extrapolate))


def _answer(model: Network, table: Table, do: Mapping[str, str], extrapolate: bool) -> pa.Table:
    return what_if(model, table, do, extrapolate=extrapolate) if do else model.predict(table)
