"""Fitting a stored graph's parameters."""

from dataclasses import replace

from causecast.v1.graphs_pb2 import FitGraphRequest
from causecast_models import archive
from causecast_models.graphs.mechanisms.fitting import fit_mechanisms, gap_notes
from causecast_server.graphs.messages import describe, load_graph, table_options
from causecast_server.jobs.job import Job


def run(job: Job) -> None:
    request, store = FitGraphRequest.FromString(job.request), job.store
    stored = load_graph(store, file := store.graphs.file(request.name))
    table = store.datasets.open(request.dataset, "table")
    reading = stored.read(table, table_options(request), allow_absent=False)
    mechanisms = fit_mechanisms(
        stored.graph, reading.by_name, job.progress, stored.fitted_dag, reading.clusters
    )
    notes, rows = (*reading.notes, *gap_notes(reading.variables)), len(reading.variables[0].values)
    stored = replace(stored, mechanisms=mechanisms, rows=rows, notes=notes)

    graph = describe(request.name.removeprefix("graphs/"), stored)
    with store.database.transaction(archive.dump(stored)) as transaction:
        store.graphs.put(transaction, graph, replace=True, was=file)
        job.publish(transaction, graph, made=graph.name)
