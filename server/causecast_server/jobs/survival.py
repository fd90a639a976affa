"""Estimating a treatment's effect on the time to an event."""

from dataclasses import asdict

from causecast.v1.survival_pb2 import EstimateSurvivalRequest, SurvivalStudy
from causecast_models.effects.survival import SurvivalOptions, estimate_survival
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options
from causecast_server.studies import store_study


def run(job: Job) -> None:
    request = EstimateSurvivalRequest.FromString(job.request)
    options = to_options(SurvivalOptions, request.design, request.options, request.table_options)
    table = job.store.datasets.open(request.dataset, "table")
    study = estimate_survival(table, options, job.progress)
    store_study(job, request, SurvivalStudy(**asdict(study)))
