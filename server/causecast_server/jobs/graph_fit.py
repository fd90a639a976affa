"""Fitting a stored graph's parameters."""

from dataclasses import replace

from causecast.v1.graphs_pb2 import FitGraphRequest
from causecast_models import archive
from causecast_models.graphs.mechanisms.fitting import fit_mechanisms, gap_notes
from causecast_server.graphs.messages import describe, load_graph
from causecast_server.jobs.job import Job


def run(job: Job) -> None:
    request, store = FitGraphRequest.FromString(job.request), job.store
    stored = load_graph(store, file := store.graphs.file(request.name))
    table = store.datasets.open(request.dataset, "table")
    variables, notes = stored.read(table, request.categorical, allow_absent=False)
    mechanisms = fit_mechanisms(stored.graph, variables, job.progress, stored.fitted_dag)
    notes = (*notes, *gap_notes(variables.values()))
    stored = replace(stored, mechanisms=mechanisms, rows=len(table), notes=notes)

    graph = describe(request.name.removeprefix("graphs/"), stored)
    with store.database.transaction(archive.dump(stored)) as transaction:
        store.graphs.put(transaction, graph, replace=True, was=file)
        job.publish(transaction, graph, made=graph.name)
