"""Training a forecaster again. The new version shares the old one's log."""

from dataclasses import replace

from causecast.v1.forecasts_pb2 import RetrainForecasterRequest
from causecast_models import archive
from causecast_models.errors import quote
from causecast_models.forecasting.train import train_forecaster
from causecast_server.errors import Aborted, NotFound
from causecast_server.forecasters import KIND
from causecast_server.forecasters.descriptions import describe
from causecast_server.forecasters.library import Library
from causecast_server.jobs.job import Job


def run(job: Job) -> None:
    request, store = RetrainForecasterRequest.FromString(job.request), job.store
    old, previous, log = Library(store, capacity=0).open(request.name)
    serving = store.models.resolve(name := f"models/{old.model}").event_log
    options = replace(previous.task.options, train_until=request.train_until)
    model = train_forecaster(log, previous.task.graph, options, job.progress, job.spread)

    with store.database.transaction(archive.dump(model)) as transaction:
        if not store.event_logs.exists(transaction, old.event_log):
            raise NotFound("model", old.model)
        if store.models.resolve(name).event_log != serving:
            raise Aborted(
                "MODEL_CHANGED",
                f"{quote(old.model)} was given another log meanwhile, which stays. Retrain again.",
            )
        number = store.models.reserve(transaction, old.model, KIND)
        version = replace(old, version=number, file=transaction.written[0])
        store.models.add(transaction, version)
        job.publish(transaction, describe(version, model, log), made=version.name)
