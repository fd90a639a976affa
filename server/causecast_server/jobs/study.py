"""Estimating a treatment's effect."""

from dataclasses import asdict, replace

from causecast.v1.effects_pb2 import EstimateEffectRequest, Study
from causecast_models.effects import StudyOptions, estimate_effect
from causecast_models.progress import Progress
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options
from causecast_server.studies import publish_study, store_study


def run(job: Job) -> None:
    request = EstimateEffectRequest.FromString(job.request)
    messages = request.columns, request.options, request.table_options
    first = request.outcomes[0] if request.outcomes else request.columns.outcome
    options = to_options(StudyOptions, *messages, outcome=first)
    table, graph = job.store.datasets.open(request.dataset, "table"), None
    if request.HasField("graph"):
        from causecast_server.graphs.messages import read_source

        graph = read_source(job.store, request.graph)

    def analyse(outcome: str, progress: Progress) -> Study:
        found = estimate_effect(table, replace(options, outcome=outcome), progress, graph)
        return Study(**asdict(found.study))

    if request.outcomes:
        return publish_study(job, request, request.columns.outcome, analyse)
    findings = estimate_effect(table, options, job.progress, graph)
    parts = {"rows": findings.rows} | (
        {} if findings.matches is None else {"matches": findings.matches}
    )
    return store_study(job, request, Study(**asdict(findings.study)), parts)
