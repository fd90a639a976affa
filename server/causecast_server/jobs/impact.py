"""Estimating what an intervention did, from a table of units by periods."""

from dataclasses import asdict

from causecast.v1.impacts_pb2 import EstimateImpactRequest, Impact
from causecast_models.effects.panel import ImpactOptions, estimate_impact
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options


def run(job: Job) -> None:
    request = EstimateImpactRequest.FromString(job.request)
    options = to_options(ImpactOptions, request.options, request.table_options)
    table = job.store.datasets.open(request.dataset, "table")
    impact = Impact(**asdict(estimate_impact(table, options, job.progress)))
    with job.store.database.transaction() as transaction:
        job.store.studies.add(transaction, impact, {})
        job.publish(transaction, impact, made=impact.name)
