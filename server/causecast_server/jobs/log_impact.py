"""Estimating what a treatment in a forecaster's log did. The answer is deleted with the model."""

from dataclasses import asdict

from causecast.v1.impacts_pb2 import EstimateLogImpactRequest, Impact
from causecast_models.forecasting.serving.impact import LogImpactOptions, log_impact
from causecast_server.forecasters.library import Library
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options


def run(job: Job) -> None:
    request = EstimateLogImpactRequest.FromString(job.request)
    version, model, log = Library(job.store, 0).open(request.name)
    options = to_options(LogImpactOptions, request.options)
    found = log_impact(model.task, log, options, job.progress)
    impact = Impact(
        **asdict(found),
        model=f"models/{version.model}",
        version=version.version,
        revision=version.revision,
    )
    impact.create_time.GetCurrentTime()
    job.finish(impact, about=impact.model)
