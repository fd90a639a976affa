"""Training a forecaster again. The new version shares the old one's log."""

from dataclasses import replace

from causecast.v1.forecasts_pb2 import RetrainForecasterRequest
from causecast_models import archive
from causecast_models.errors import quote
from causecast_models.forecasting.serving.comparison import NO_WORSE, compare, holdout_cut
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import train_forecaster
from causecast_models.progress import portion
from causecast_server.errors import Aborted, NotFound
from causecast_server.forecasters import KIND
from causecast_server.forecasters.descriptions import describe
from causecast_server.forecasters.library import Library
from causecast_server.forecasters.versions import as_message
from causecast_server.jobs.job import Job, promotes


def run(job: Job) -> None:
    request, store = RetrainForecasterRequest.FromString(job.request), job.store
    library, cut, found = Library(store, capacity=0), request.train_until, None
    old, previous, log = library.open(request.name)
    current, current_model, current_log = library.open(name := f"models/{old.model}")
    if request.if_no_worse and not cut:
        cut = log.calendar.label(holdout_cut(current_model.task, current_log))
    timing = previous.task.options.timing | dict(request.timing)
    options = replace(previous.task.options, train_until=cut, timing=timing)
    model = train_forecaster(log, previous.task.graph, options, job.progress, job.spread)
    if request.if_no_worse:
        progress = portion(job.progress, 1, 1)
        candidate = LiveForecaster(model, log).watched_by(progress)
        found = compare(candidate, LiveForecaster(current_model, current_log).watched_by(progress))

    with store.database.transaction(archive.dump(model)) as transaction:
        if not store.event_logs.exists(transaction, old.event_log):
            raise NotFound("model", old.model)
        now = store.models.resolve(name)
        promote = promotes(request) and (not found or found.verdict in NO_WORSE)
        if promote and (now.event_log != current.event_log or (found and now.file != current.file)):
            message = f"{quote(old.model)} was given another version meanwhile, which stays."
            raise Aborted("MODEL_CHANGED", f"{message} Retrain again.")
        version = store.models.reserve(transaction, old.model, KIND, promote=promote)
        version = replace(version, event_log=old.event_log, revision=old.revision)
        store.models.add(transaction, version)
        reply = describe(version, model, log)
        if found:
            reply.comparison.CopyFrom(as_message(found, version, current.version))
            reply.comparison.source.CopyFrom(reply.source)
            if promotes(request) and not promote:
                message = f"{reply.comparison.summary} Version {now.version} stays current."
                reply.warnings.add(reason="NOT_PROMOTED", message=message)
        job.publish(transaction, reply, made=version.name)
