"""Networks that obey a graph, and causal direction."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack

from causecast.arguments import text, texts
from causecast.calls.base import Calls
from causecast.results.network import Direction, Network
from causecast.results.result import RESULTS
from causecast.transport.connection import build, resource
from causecast.transport.generated.networks import RANK_PREDICTORS, RankPredictorsOptions
from causecast.transport.graph_options import GraphLike
from causecast.transport.jobs import Job
from causecast.transport.records import to_answer
from causecast.transport.uploads import Dataset, Inputs, TableLike
from causecast.v1 import networks_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

RESULTS[pb.PredictorRanking] = lambda _, message: to_answer(pb.RankedPredictor, message)


class NetworkCalls(Calls):
    def network(self, name: str) -> Network:
        request = pb.GetNetworkRequest(name=resource("models", name))
        message = self._connection.call(self._connection.networks.GetNetwork, request)
        return Network(self._connection, message, request.name)

    def rank_predictors(
        self,
        table: TableLike,
        *,
        target: str,
        graph: GraphLike,
        candidates: Iterable[str | Network],
        **options: Unpack[RankPredictorsOptions],
    ) -> "pd.DataFrame":
        """name, score, loss, misfit, best first. Each is a network or a column of predictions."""
        several = [candidates] if isinstance(candidates, str | Network) else candidates
        names = [one.resource_name if isinstance(one, Network) else one for one in several]
        named = {"dataset": table, "graph": graph, "target": target, "candidates": names}
        method = self._connection.networks.RankPredictors
        job: Job[pd.DataFrame] = self._submit(method, RANK_PREDICTORS, options, **named)
        return job.wait_or_cancel()

    def causal_direction(
        self,
        x: Any,
        y: Any,
        table: TableLike | None = None,
        *,
        expected: str | None = None,
        subsets: int | None = None,
    ) -> Direction:
        """Whether x causes y, y causes x or neither.

        Each is an array, a series or a table; or, given `table`, names of its columns. Rows pair
        by position, or by label if two pandas objects have the same labels.
        """
        request = build(pb.JudgeDirectionRequest, expected=text(expected), subsets=subsets)
        are_labelled = hasattr(x, "iloc") and hasattr(y, "iloc") and x.index.is_unique
        if are_labelled and set(x.index) == set(y.index):
            y = y.loc[x.index]
        with Inputs(self._connection) as inputs:
            shared = inputs.name(table)
            for block, given in ((request.x, x), (request.y, y)):
                if shared:
                    block.MergeFrom(pb.Block(dataset=shared, columns=texts(given)))
                elif isinstance(given, str | os.PathLike | Dataset):
                    block.dataset = inputs.name(given)
                else:
                    from causecast.transport.frames import as_table

                    block.dataset = inputs.name(as_table(given))
            job: Job[Direction] = self._start(self._connection.networks.JudgeDirection, request)
        return job.wait_or_cancel()
