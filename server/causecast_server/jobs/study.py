"""Estimating a treatment's effect."""

from dataclasses import asdict

from causecast.v1.effects_pb2 import EstimateEffectRequest, Study
from causecast_models.effects import StudyOptions, estimate_effect
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options
from causecast_server.store.tables import encode_table


def run(job: Job) -> None:
    request = EstimateEffectRequest.FromString(job.request)
    options = to_options(StudyOptions, request.columns, request.options, request.table_options)
    table, graph = job.store.datasets.open(request.dataset, "table"), None
    if request.HasField("graph"):
        from causecast_server.graphs.messages import read_source

        graph = read_source(job.store, request.graph)
    findings = estimate_effect(table, options, job.progress, graph)

    parts = {"rows": findings.rows} | (
        {} if findings.matches is None else {"matches": findings.matches}
    )
    with job.store.database.transaction(*map(encode_table, parts.values())) as transaction:
        files = dict(zip(parts, transaction.written, strict=True))
        study = job.store.studies.add(transaction, Study(**asdict(findings.study)), files)
        job.publish(transaction, study, made=study.name)
