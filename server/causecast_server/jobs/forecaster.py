"""Training a forecaster on uploaded tables."""

from dataclasses import replace

from causecast.v1.forecasts_pb2 import TrainForecasterRequest
from causecast_models import archive
from causecast_models.forecasting.train import train_forecaster
from causecast_server.forecasters import KIND
from causecast_server.forecasters.descriptions import describe
from causecast_server.forecasters.requests import read_options, read_sources
from causecast_server.jobs.job import Job, promotes


def run(job: Job) -> None:
    request, store = TrainForecasterRequest.FromString(job.request), job.store
    log, graph, notes = read_sources(store, request.source, request.options)
    options = read_options(store, request.options)
    model = train_forecaster(log, graph, options, job.progress, job.spread)
    model = replace(model, notes=(*model.notes, *notes))

    model_id = request.model_id or job.attempt.job
    with store.database.transaction(archive.dump(model), archive.dump(log)) as transaction:
        version = store.models.reserve(transaction, model_id, KIND, promote=promotes(request))
        log_id = store.event_logs.create(transaction, model_id, transaction.written[1])
        store.models.add(transaction, replace(version, event_log=log_id))
        job.publish(transaction, describe(version, model, log), made=version.name)
