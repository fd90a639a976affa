"""Testing a graph against a table."""

from causecast.v1.graphs_pb2 import CheckGraphRequest, GraphCheck
from causecast_models.graphs.evaluation.implications import check_graph
from causecast_models.graphs.mechanisms.fitting import gap_notes
from causecast_server.graphs.messages import read_source, table_options
from causecast_server.jobs.job import Job
from causecast_server.messages import MAX_MESSAGE_BYTES, as_messages

MAX_FAILURES = 1_000


def run(job: Job) -> None:
    request, store = CheckGraphRequest.FromString(job.request), job.store
    stored = read_source(store, request.graph)
    table = store.datasets.open(request.dataset, "table")
    reading = stored.read(table, table_options(request), allow_absent=True)
    alpha = request.alpha if request.HasField("alpha") else 0.05
    verdict = check_graph(stored.graph, reading.by_name, alpha, job.progress, reading.clusters)
    check = GraphCheck(
        tests=verdict.tests,
        failed=len(verdict.failures),
        failures=as_messages(verdict.failures[:MAX_FAILURES]),
        warnings=as_messages([*reading.notes, *gap_notes(reading.variables)]),
    )
    while check.ByteSize() > MAX_MESSAGE_BYTES:
        del check.failures[len(check.failures) // 2 :]
    job.finish(check)
