"""Estimating a dose-response curve."""

from causecast.v1.doses_pb2 import DoseStudy, EstimateDoseResponseRequest
from causecast_models.effects.dose import DoseOptions, estimate_dose_response
from causecast_server.jobs.job import Job
from causecast_server.studies import run_design


def run(job: Job) -> None:
    run_design(
        job,
        EstimateDoseResponseRequest.FromString(job.request),
        DoseOptions,
        estimate_dose_response,
        DoseStudy,
    )
