"""Learning a graph."""

from causecast.v1.graphs_pb2 import LearnGraphRequest
from causecast_models import archive
from causecast_models.graphs.knowledge import Knowledge
from causecast_models.graphs.learning.learn import learn_graph
from causecast_models.graphs.learning.options import LearningOptions
from causecast_models.progress import in_threads, in_turn
from causecast_server.graphs.messages import describe, read_edges
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options


def run(job: Job) -> None:
    request, store = LearnGraphRequest.FromString(job.request), job.store
    store.graphs.check_name(request.graph_id, replace=request.replace)
    known = request.knowledge
    knowledge = to_options(
        Knowledge,
        known,
        store=None,
        **{name: read_edges(getattr(known, name)) for name in ("required", "forbidden", "initial")},
        tiers=[tuple(tier.names) for tier in known.tiers],
    )
    stored = learn_graph(
        store.datasets.open(request.dataset, "table"),
        knowledge,
        to_options(LearningOptions, request.options, request.table_options),
        job.progress,
        # Counting releases the interpreter's lock, so without a cluster threads share resamples.
        in_threads if job.spread is in_turn else job.spread,
    )
    graph = describe(request.graph_id or job.attempt.job, stored)
    with store.database.transaction(archive.dump(stored)) as transaction:
        store.graphs.put(transaction, graph, replace=request.replace)
        job.publish(transaction, graph, made=graph.name)
