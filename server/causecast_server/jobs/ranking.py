"""Ranking predictors by their fit to a graph."""

from causecast.v1.networks_pb2 import PredictorRanking, RankPredictorsRequest
from causecast_models.networks.selection import rank_predictors
from causecast_models.progress import checked_by
from causecast_server.graphs.messages import read_source, table_options
from causecast_server.jobs.job import Job
from causecast_server.messages import as_messages


def run(job: Job) -> None:
    request, store = RankPredictorsRequest.FromString(job.request), job.store
    table, predictions = store.datasets.open(request.dataset, "table"), {}
    for name in request.candidates:
        if name.startswith("models/") and not table.has(name):
            from causecast_server.networks import Networks

            network = Networks(store, 0).open(name)[1]
            with checked_by(lambda *_: job.progress("Predicting", 0)):
                predictions[name] = network.point_predictions(table, request.target)
        else:
            predictions[name] = table.numbers(name)
    graph = read_source(store, request.graph)
    rows, notes = rank_predictors(
        table, graph, request.target, predictions, table_options(request), job.progress
    )
    job.finish(PredictorRanking(rows=as_messages(rows), warnings=as_messages(notes)))
