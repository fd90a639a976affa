"""Training a network."""

from causecast.v1.networks_pb2 import TrainNetworkRequest
from causecast_models.networks.options import NetworkOptions
from causecast_models.networks.train import train_network
from causecast_server.graphs.messages import read_source
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options
from causecast_server.networks import KIND, describe


def run(job: Job) -> None:
    request, store = TrainNetworkRequest.FromString(job.request), job.store
    options = to_options(NetworkOptions, request.options, request.table_options)
    graph = read_source(store, request.graph) if request.HasField("graph") else None
    prior = read_source(store, request.prior) if request.HasField("prior") else None
    table = store.datasets.open(request.dataset, "table")
    model = train_network(table, options, graph, job.progress, job.spread, prior)
    job.publish_model(request.model_id, KIND, model, describe)
