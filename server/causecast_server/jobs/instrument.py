"""Estimating a treatment's effect from instruments."""

from dataclasses import asdict

from causecast.v1.instruments_pb2 import EstimateWithInstrumentRequest, InstrumentStudy
from causecast_models.effects.instruments import InstrumentOptions, estimate_with_instrument
from causecast_models.progress import Progress
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options
from causecast_server.studies import publish_study


def run(job: Job) -> None:
    request = EstimateWithInstrumentRequest.FromString(job.request)
    table, graph = job.store.datasets.open(request.dataset, "table"), None
    if request.HasField("graph"):
        from causecast_server.graphs.messages import read_source

        graph = read_source(job.store, request.graph)

    def analyse(outcome: str, progress: Progress) -> InstrumentStudy:
        parts = request.design, request.options, request.table_options
        options = to_options(InstrumentOptions, *parts, outcome=outcome)
        return InstrumentStudy(**asdict(estimate_with_instrument(table, options, progress, graph)))

    publish_study(job, request, request.design.outcome, analyse)
