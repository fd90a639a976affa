"""Comparing several treatments with a control."""

from causecast.v1.arms_pb2 import ArmsStudy, EstimateArmsRequest
from causecast_models.effects.arms import ArmsOptions, estimate_arms
from causecast_server.jobs.job import Job
from causecast_server.studies import run_design


def run(job: Job) -> None:
    run_design(
        job, EstimateArmsRequest.FromString(job.request), ArmsOptions, estimate_arms, ArmsStudy
    )
